// Package manual holds the README and the docs to the code: it runs their commands, and checks their links, their
// length and the names that they use.
package manual
