package window

import (
	"errors"
	"strings"
	"time"
)

// ParseTime reads a date or a time as people write it. One without a zone is in UTC, and a date is its beginning.
func ParseTime(text string) (time.Time, error) {
	text = strings.Replace(strings.ToUpper(strings.Join(strings.Fields(text), " ")), " ", "T", 1)
	text = strings.ReplaceAll(strings.Replace(text, "UTC", "Z", 1), " ", "")
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if t, err := time.Parse(layout, text); err == nil {
			return t, nil
		}
	}
	return time.Time{}, errors.New("expected a date or a time, such as 2027-03-01 or 2027-03-01T18:00:00Z")
}
