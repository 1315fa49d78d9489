package cli

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/xhit/go-str2duration/v2"

	"zoneroller/cmd/exit"
	"zoneroller/cmd/show"
)

// parseSince gives the zero time for no text. It takes times as the table and the CSV write them.
func parseSince(text string, now time.Time) (time.Time, error) {
	if text = strings.TrimSpace(text); text == "" {
		return time.Time{}, nil
	}
	if ago, err := str2duration.ParseDuration(text); err == nil && ago > 0 {
		return now.Add(-ago), nil
	}
	if from, ok := parseAny([]string{time.RFC3339, time.DateTime, "2006-01-02T15:04:05", "2006-01-02 15:04", "2006-01-02T15:04", time.DateOnly}, text); ok {
		return from, nil
	}
	return time.Time{}, exit.Usage.Errorf("--since %q: expected a duration such as 36h or 7d, or a date such as 2026-01-31, with or without a time", text)
}

const deadlineForms = "a duration such as 6h or 2d, a time such as 18:00, or a date such as 2026-01-31 or tomorrow, with or without a time; " +
	"in UTC unless a zone follows, such as +01:00 or Europe/Berlin"

var (
	// dayAndClock takes a text apart into its day, its time of day and its zone. Each may be missing.
	dayAndClock = regexp.MustCompile(`(?i)^(\d{4}-\d\d?-\d\d?|today|tomorrow)?(?:T|,? ?(?:at )?)` +
		`(\d\d?(?::\d\d){0,2} ?[ap]m\b|\d\d?:\d\d(?::\d\d(?:\.\d+)?)?)? ?([+-]\d\d(?::?\d\d)?|[a-z][\w/+-]*)?$`)
	clockLayouts = []string{"15:04", "15:04:05", "3pm", "3:04pm", "3:04:05pm"}
	zoneLayouts  = []string{"-07:00", "-0700", "-07"}
)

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
	parts := dayAndClock.FindStringSubmatch(typed)
	if parts == nil || parts[1]+parts[2] == "" {
		return time.Time{}, false
	}
	zone, okZone := readZone(parts[3])
	clock, okClock := parseAny(clockLayouts, cmp.Or(strings.ToLower(strings.ReplaceAll(parts[2], " ", "")), "23:59:59"))
	if !okZone || !okClock {
		return time.Time{}, false
	}
	on := func(day time.Time) time.Time {
		return time.Date(day.Year(), day.Month(), day.Day(), clock.Hour(), clock.Minute(), clock.Second(), 0, zone)
	}
	today := now.In(zone)
	switch day := strings.ToLower(parts[1]); {
	case day == "today", day == "" && on(today).After(now):
		return on(today), true
	case day == "tomorrow", day == "":
		return on(today.AddDate(0, 0, 1)), true
	}
	date, err := time.Parse("2006-1-2", parts[1])
	return on(date), err == nil
}

// readZone takes no abbreviation but UTC's, since those stand for several zones, or for only half of a zone's year.
func readZone(typed string) (_ *time.Location, ok bool) {
	if slices.Contains([]string{"", "z", "utc", "gmt"}, strings.ToLower(typed)) {
		return time.UTC, true
	}
	if at, ok := parseAny(zoneLayouts, typed); ok {
		_, offset := at.Zone()
		return time.FixedZone("", offset), true
	}
	zone, err := time.LoadLocation(typed)
	return zone, err == nil && strings.Contains(typed, "/")
}

func parseAny(layouts []string, typed string) (_ time.Time, ok bool) {
	for _, layout := range layouts {
		if parsed, err := time.Parse(layout, typed); err == nil {
			return parsed, true
		}
	}
	return time.Time{}, false
}
