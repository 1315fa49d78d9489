package window

import (
	"testing"
	"time"
)

func TestAStretchThatIsTooShortDoesNotCount(t *testing.T) {
	for _, c := range []struct{ set, now, next string }{
		{"", "Mon 2026-01-05 02:00 +0000", "Mon 2026-01-05 02:00 +0000"},
		{"02:00-02:05", "Mon 2026-01-05 01:00 +0000", "Mon 2026-01-05 02:00 +0000"},
		{"02:00-02:05", "Mon 2026-01-05 02:04 +0000", "Mon 2026-01-05 02:04 +0000"},
		{"02:00-02:05", "Mon 2026-01-05 02:05 +0000", "Tue 2026-01-06 02:00 +0000"},
		{"02:00-09:00", "Mon 2026-01-05 08:59 +0000", "Mon 2026-01-05 08:59 +0000"},
		{"02:00-02:04", "Mon 2026-01-05 02:00 +0000", ""},
		{"02:00-02:04; Sat 03:00-04:00", "Mon 2026-01-05 02:01 +0000", "Sat 2026-01-10 03:00 +0000"},
		{"Mon 23:57-24:00; Tue 00:00-00:02", "Mon 2026-01-05 12:00 +0000", "Mon 2026-01-05 23:57 +0000"},
	} {
		next, found := parse(t, c.set).NextLasting(at(t, c.now), 5*time.Minute)
		if found != (c.next != "") || found && !next.Equal(at(t, c.next)) {
			t.Errorf("%q at %s: got %v, want %q", c.set, c.now, next, c.next)
		}
	}
}
