// Package exit gives errors their exit codes.
package exit

import (
	"errors"
	"fmt"
)

// Code is an exit code other than 0.
type Code int

// The codes.
const (
	// Failed is a failed call or a timeout, and any error that has no code.
	Failed Code = 1
	// Usage is bad input, after which nothing has changed.
	Usage Code = 2
	// Blocked is whatever a person must see to.
	Blocked Code = 3
)

// Help ends the help of every command. One that can be Blocked adds a line.
const Help = `
Exit codes:
  0  done
  1  a call failed, or the time ran out
  2  bad arguments or settings; nothing was changed`

type codedError struct {
	error
	code Code
}

// Wrap gives an error the code.
func (c Code) Wrap(err error) error { return codedError{err, c} }

// Errorf is fmt.Errorf with the code.
func (c Code) Errorf(format string, args ...any) error { return c.Wrap(fmt.Errorf(format, args...)) }

// CodeOf is zero for an error that was given none.
func CodeOf(err error) Code {
	coded, _ := errors.AsType[codedError](err)
	return coded.code
}
