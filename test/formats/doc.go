// Package formats checks that what any release has stored opens whole, and that what a later one stores is refused.
//
// testdata has a file with every field for each version of each format, written by that version's own types, and
// journals of a NodePool that release 0.2.0 recorded. A file of a released version never changes.
package formats
