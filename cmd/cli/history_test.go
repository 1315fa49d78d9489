package cli

import (
	"testing"
	"time"
)

func TestSince(t *testing.T) {
	now := time.Date(2026, 2, 7, 0, 0, 0, 0, time.UTC)
	for _, text := range []string{"7d", " 168h\r", "2026-01-31", "2026-01-31 00:00", "2026-01-31 00:00:00", "2026-01-31T01:00:00+01:00"} {
		if from, err := parseSince(text, now); err != nil || !from.Equal(now.AddDate(0, 0, -7)) {
			t.Errorf("%q: got %v, %v", text, from, err)
		}
	}
	for _, text := range []string{"7", "-1h", "01/02/2026", "yesterday"} {
		if from, err := parseSince(text, now); err == nil {
			t.Errorf("%q: got %v", text, from)
		}
	}
}
