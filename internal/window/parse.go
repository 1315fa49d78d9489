package window

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
	"unicode"
)

// always lets one group opt out of the windows that the others have.
const always = "always"

var (
	dash = regexp.MustCompile(`\s*[-–]\s*`)
	// A plus sign needs its spaces, because zones such as Etc/GMT+5 contain one.
	separator = regexp.MustCompile(`;|\s\+\s`)
)

// UnmarshalText reads windows of the form "Mon-Fri 22:00-06:00 Europe/Berlin", separated by ";" or " + ".
//
// Days are those on which the window opens, and default to all. Hours default to the whole day.
// A time zone also covers earlier windows that name none, and with no zone at all it is UTC.
func (s *Set) UnmarshalText(text []byte) error {
	if trimmed := strings.TrimSpace(string(text)); trimmed == "" || strings.EqualFold(trimmed, always) {
		*s = Set{}
		return nil
	}
	var p parser
	for _, part := range separator.Split(dash.ReplaceAllString(string(text), "-"), -1) {
		for line := range strings.Lines(part) {
			for word := range strings.FieldsFuncSeq(line, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
				if err := p.read(word); err != nil {
					return err
				}
			}
			// The end of a line does not part days from their hours, which would open them all day.
			if p.daily = ""; p.hasHours {
				p.endDays()
			}
		}
		p.endDays()
	}
	switch {
	case len(p.zoned) > 0 && len(p.unzoned) > 0:
		return errors.New("the last window has no time zone, although an earlier one has")
	case len(p.zoned)+len(p.unzoned) == 0:
		return errors.New("it names no days and no hours")
	}
	p.setZone(time.UTC)
	s.windows = p.zoned
	return nil
}

type parser struct {
	zoned, unzoned []window
	// days apply to the hours that follow them. Once some have, another day begins a new window.
	days     []dayRange
	hasHours bool
	// daily are hours that no days came before, until their window ends.
	daily string
}

func (p *parser) read(word string) error {
	if days, ok := parseDays(word); ok {
		if p.daily != "" {
			return fmt.Errorf("the days must come before their hours, as in \"%s %s\"; to add whole days to daily hours, put a ; between them", word, p.daily)
		}
		if p.hasHours {
			p.endDays()
		}
		p.days = append(p.days, days)
		return nil
	}
	if unicode.IsDigit(rune(word[0])) {
		start, length, err := parseHours(word)
		if err != nil {
			return err
		}
		p.unzoned = append(p.unzoned, window{days: p.days, start: start, length: length})
		if p.hasHours = true; len(p.days) == 0 {
			p.daily = word
		}
		return nil
	}
	// "Local" would mean one thing on a laptop and another in the pod.
	zone, err := time.LoadLocation(word)
	if err != nil || word == "Local" {
		return fmt.Errorf("%q is neither days such as Mon-Fri nor a time zone such as Europe/Berlin", word)
	}
	if p.endDays(); len(p.unzoned) == 0 {
		return fmt.Errorf("the time zone %q must come after its days and hours", word)
	}
	p.setZone(zone)
	return nil
}

func (p *parser) endDays() {
	if len(p.days) > 0 && !p.hasHours {
		p.unzoned = append(p.unzoned, window{days: p.days, length: day})
	}
	p.days, p.hasHours = nil, false
}

func (p *parser) setZone(zone *time.Location) {
	for _, w := range p.unzoned {
		w.zone = zone
		p.zoned = append(p.zoned, w)
	}
	p.unzoned = nil
}

func parseDays(word string) (dayRange, bool) {
	from, to, isRange := strings.Cut(word, "-")
	if !isRange {
		to = from
	}
	first, okFirst := parseWeekday(from)
	last, okLast := parseWeekday(to)
	return dayRange{first, last}, okFirst && okLast
}

// parseWeekday accepts three or more letters of the English name, in any case.
func parseWeekday(word string) (time.Weekday, bool) {
	for weekday := time.Sunday; weekday <= time.Saturday; weekday++ {
		if len(word) >= 3 && strings.HasPrefix(strings.ToLower(weekday.String()), strings.ToLower(word)) {
			return weekday, true
		}
	}
	return 0, false
}

func parseHours(word string) (start, length time.Duration, err error) {
	from, to, _ := strings.Cut(word, "-")
	endOfDay := to == "24:00"
	if endOfDay {
		to = "00:00"
	}
	opens, errOpens := time.Parse("15:04", from)
	closes, errCloses := time.Parse("15:04", to)
	if errOpens != nil || errCloses != nil {
		return 0, 0, fmt.Errorf("%q is not a range of hours such as 22:00-06:00", word)
	}
	length = (closes.Sub(opens) + day) % day
	if length == 0 && !endOfDay {
		return 0, 0, fmt.Errorf("%q ends when it starts: a whole day is 00:00-24:00", word)
	}
	return sinceMidnight(opens), cmp.Or(length, day), nil
}
