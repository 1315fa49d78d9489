package window

import "time"

// Overrun records that a window closed on an instance that was still booting. It is stored in the journal.
type Overrun struct {
	// Had is how long the instance had been booting.
	Had time.Duration `json:"had"`
	// At is when the window closed.
	At time.Time `json:"at"`
}
