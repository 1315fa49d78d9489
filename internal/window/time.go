package window

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"
)

var (
	// dayAndClock takes a text apart into its day, its time of day and its zone. Each may be missing.
	dayAndClock = regexp.MustCompile(`(?i)^(\d{4}-\d\d?-\d\d?|today|tomorrow)?(?:T|,? ?(?:at )?)` +
		`(\d\d?(?::\d\d){0,2} ?[ap]m\b|\d\d?:\d\d(?::\d\d(?:\.\d+)?)?)? ?([+-]\d\d(?::?\d\d)?|[a-z][\w/+-]*)?$`)
	clockLayouts = []string{"15:04", "15:04:05", "3pm", "3:04pm", "3:04:05pm"}
	zoneLayouts  = []string{"-07:00", "-0700", "-07"}
)

// ParseTime reads a date, with or without a time, as people write it. One without a zone is in UTC, and a date is its beginning.
func ParseTime(typed string) (_ time.Time, ok bool) { return parseTime(typed, "00:00", time.Time{}) }

// ParseEnd takes a day for its end. It also reads today, tomorrow, and a time of day alone, which is the next such time.
func ParseEnd(typed string, now time.Time) (_ time.Time, ok bool) {
	return parseTime(typed, "23:59:59", now)
}

// parseTime gives a day without a time that of wholeDay.
func parseTime(typed, wholeDay string, now time.Time) (_ time.Time, ok bool) {
	parts := dayAndClock.FindStringSubmatch(strings.Join(strings.Fields(typed), " "))
	if parts == nil || parts[1]+parts[2] == "" {
		return time.Time{}, false
	}
	zone, okZone := readZone(parts[3])
	clock, okClock := parseAny(clockLayouts, cmp.Or(strings.ToLower(strings.ReplaceAll(parts[2], " ", "")), wholeDay))
	if !okZone || !okClock {
		return time.Time{}, false
	}
	on := func(day time.Time) time.Time {
		return time.Date(day.Year(), day.Month(), day.Day(), clock.Hour(), clock.Minute(), clock.Second(), 0, zone)
	}
	today := now.In(zone)
	switch day := strings.ToLower(parts[1]); {
	case now.IsZero(): // only a date will do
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
