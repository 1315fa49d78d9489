package cli

import (
	"errors"
	"strings"
	"time"

	"github.com/samber/lo"
	"github.com/xhit/go-str2duration/v2"

	"zoneroller/cmd/exit"
	"zoneroller/cmd/show"
	"zoneroller/internal/window"
)

// span is a flag for a duration that may have days, as those of the settings may.
type span time.Duration

func newSpan(into *time.Duration, fallback time.Duration) *span {
	*into = fallback
	return (*span)(into)
}

func (s *span) Set(text string) error {
	long, err := str2duration.ParseDuration(strings.TrimSpace(text))
	if err != nil {
		return errors.New("expected a duration such as 90m, 4h or 1d")
	}
	*s = span(long)
	return nil
}

// String gives the "0" by which the help knows that there is no default.
func (s *span) String() string { return lo.Ternary(*s == 0, "0", time.Duration(*s).String()) }

func (*span) Type() string { return "duration" }

// parseSince gives the zero time for no text. It takes times as the table and the CSV write them.
func parseSince(text string, now time.Time) (time.Time, error) {
	if text = strings.TrimSpace(text); text == "" {
		return time.Time{}, nil
	}
	if ago, err := str2duration.ParseDuration(text); err == nil && ago > 0 {
		return now.Add(-ago), nil
	}
	if from, ok := window.ParseTime(text); ok {
		return from, nil
	}
	return time.Time{}, exit.Usage.Errorf("--since %q: expected a duration such as 36h or 7d, or a date such as 2026-01-31, with or without a time", text)
}

const deadlineForms = "a duration such as 6h or 2d, a time such as 18:00, or a date such as 2026-01-31 or tomorrow, with or without a time; " +
	"in UTC unless a zone follows, such as +01:00 or Europe/Berlin"

// parseDeadline gives the zero time for no text. A day alone means its end, and a time of day alone the next such time.
func parseDeadline(typed string, now time.Time) (time.Time, error) {
	if typed = strings.Join(strings.Fields(typed), " "); typed == "" {
		return time.Time{}, nil
	}
	deadline, ok := readDeadline(typed, now)
	deadline = deadline.UTC().Truncate(time.Second)
	switch {
	case !ok:
		return time.Time{}, exit.Usage.Errorf("--by %q: expected %s", typed, deadlineForms)
	case !deadline.After(now):
		return time.Time{}, exit.Usage.Errorf("--by %q is %s, which has passed: it is now %s", typed, show.Time(deadline), show.Time(now))
	}
	return deadline, nil
}

func readDeadline(typed string, now time.Time) (_ time.Time, ok bool) {
	if span, err := str2duration.ParseDuration(strings.ReplaceAll(strings.TrimPrefix(strings.ToLower(typed), "in "), " ", "")); err == nil {
		return now.Add(span), true
	}
	return window.ParseEnd(typed, now)
}
