package window

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"time"
)

func parse(t *testing.T, text string) Set {
	t.Helper()
	var s Set
	if err := s.UnmarshalText([]byte(text)); err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	return s
}

func at(t *testing.T, text string) time.Time {
	t.Helper()
	moment, err := time.Parse("Mon 2006-01-02 15:04 -0700", text)
	if err != nil || moment.Format("Mon") != text[:3] {
		t.Fatalf("bad time %q: %v", text, err)
	}
	return moment
}

func TestSyntax(t *testing.T) {
	tagValue := regexp.MustCompile(`^[\w +\-=.:/@]+$`)
	for text, want := range map[string]string{
		"":                                      "always",
		" Always ":                              "always",
		"Mon-Fri 22:00-06:00 Europe/Berlin":     "Mon-Fri 22:00-06:00 Europe/Berlin",
		"monday - FRI  22:00 – 6:00 UTC;\r\n":   "Mon-Fri 22:00-06:00 UTC",
		"Tues, Thurs, 09:00-17:00,":             "Tue Thu 09:00-17:00 UTC",
		"Mon-Fri\n02:00-05:00":                  "Mon-Fri 02:00-05:00 UTC",
		"Mon,\r\nTue\r\n02:00-05:00":            "Mon Tue 02:00-05:00 UTC",
		"01:00-02:00\nSat":                      "01:00-02:00 UTC + Sat 00:00-24:00 UTC",
		"Sat-Sun":                               "Sat-Sun 00:00-24:00 UTC",
		"22:00-00:00 Etc/GMT+5":                 "22:00-24:00 Etc/GMT+5",
		"Sun + Mon 01:00-02:00 Etc/GMT-2":       "Sun 00:00-24:00 Etc/GMT-2 + Mon 01:00-02:00 Etc/GMT-2",
		"Mon 01:00-02:00, Sat Asia/Tokyo":       "Mon 01:00-02:00 Asia/Tokyo + Sat 00:00-24:00 Asia/Tokyo",
		"Mon 01:00-02:00 13:00-14:00":           "Mon 01:00-02:00 UTC + Mon 13:00-14:00 UTC",
		"Mon Asia/Tokyo\r\n03:00-04:00 UTC\r\n": "Mon 00:00-24:00 Asia/Tokyo + 03:00-04:00 UTC",
	} {
		got := parse(t, text).String()
		if got != want || parse(t, got).String() != want || !tagValue.MatchString(got) {
			t.Errorf("%q reads as %q, want %q, which must read back and fit a tag", text, got, want)
		}
	}
}

func TestBadTextNamesTheCauseAndChangesNothing(t *testing.T) {
	for text, want := range map[string]string{
		"Mon-Fry 22:00-06:00":   `"Mon-Fry"`,
		"Mon 22:00":             `"22:00" is not a range`,
		"Mon 9-17":              `"9-17" is not a range`,
		"25:00-26:00":           "not a range",
		"10:00-10:00":           "ends when it starts",
		"Mon Europe/Berlyn":     `"Europe/Berlyn"`,
		"02:00-05:00 Mon-Fri":   `"Mon-Fri 02:00-05:00"`,
		"2:00-5:00, Sat, Sun":   "before their hours",
		"2:00-5:00 UTC Sat UTC": "before their hours",
		"Mon Local":             `"Local"`,
		"Europe/Berlin Mon":     "must come after",
		"Mon Asia/Tokyo + Tue":  "no time zone",
		"0 22 * * 1-5":          "not a range",
		";,":                    "no days and no hours",
	} {
		s := parse(t, "Wed")
		err := s.UnmarshalText([]byte(text))
		if err == nil || !strings.Contains(err.Error(), want) || s.String() != "Wed 00:00-24:00 UTC" {
			t.Errorf("%q: got %v and %v, want an error with %q", text, err, s, want)
		}
	}
}

func TestOpenings(t *testing.T) {
	const nights = "Mon-Fri 22:00-06:00 Europe/Berlin"
	for _, c := range []struct{ name, set, now, next string }{
		{"always", "", "Mon 2026-01-05 12:00 +0100", ""},
		{"before", nights, "Mon 2026-01-05 21:59 +0100", "Mon 2026-01-05 22:00 +0100"},
		{"the start is inside", nights, "Mon 2026-01-05 22:00 +0100", ""},
		{"the end is outside", nights, "Tue 2026-01-06 06:00 +0100", "Tue 2026-01-06 22:00 +0100"},
		{"Friday's night reaches Saturday", nights, "Sat 2026-01-10 05:59 +0100", ""},
		{"Monday morning is Sunday's night", nights, "Mon 2026-01-05 03:00 +0100", "Mon 2026-01-05 22:00 +0100"},
		{"over the end of the week", "Sat 23:00-01:00", "Sun 2026-01-11 00:30 +0000", ""},
		{"days wrap", "Fri-Mon", "Tue 2026-01-06 00:00 +0000", "Fri 2026-01-09 00:00 +0000"},
		{"the earliest of several", "Fri UTC + Wed Asia/Tokyo", "Mon 2026-01-05 00:00 +0000", "Wed 2026-01-07 00:00 +0900"},
		{"across the spring change", nights, "Sat 2026-03-28 12:00 +0100", "Mon 2026-03-30 22:00 +0200"},
		{"a short night", "Sat 22:00-06:00 Europe/Berlin", "Sun 2026-03-29 06:00 +0200", "Sat 2026-04-04 22:00 +0200"},
		{"a long night", "Sat 22:00-06:00 Europe/Berlin", "Sun 2026-10-25 05:59 +0100", ""},
		{"a skipped start", "02:30-04:00 Europe/Berlin", "Sun 2026-03-29 01:00 +0100", "Sun 2026-03-29 03:00 +0200"},
		{"a skipped window", "Sun 02:00-03:00 Europe/Berlin", "Sun 2026-03-29 01:00 +0100", "Sun 2026-04-05 02:00 +0200"},
		{"a repeated hour", "02:00-02:30 Europe/Berlin", "Sun 2026-10-25 02:45 +0200", "Sun 2026-10-25 02:00 +0100"},
		{"the last day of a leap year", nights, "Mon 2040-12-31 12:00 +0100", "Mon 2040-12-31 22:00 +0100"},
	} {
		t.Run(c.name, func(t *testing.T) {
			s, now := parse(t, c.set), at(t, c.now)
			want := now
			if c.next != "" {
				want = at(t, c.next)
			}
			if open, next := s.Open(now), s.NextOpening(now); open != (c.next == "") || !next.Equal(want) {
				t.Errorf("open = %v, next = %v, want %v", open, next, want)
			}
		})
	}
}

func TestNextOpeningAgreesWithASearchAroundClockChanges(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	const quarter = 15 * time.Minute
	// Lord Howe changes by half an hour, and Santiago at midnight.
	for _, name := range []string{"Europe/Berlin", "America/Santiago", "Australia/Lord_Howe"} {
		for range 200 {
			start := time.Duration(92+random.IntN(20)) * quarter % day
			end := (start + time.Duration(1+random.IntN(8))*quarter) % day
			s := parse(t, "Sat-Sun "+clock(start)+"-"+clock(end)+" "+name)
			_, change := time.Date(2026, time.Month(1+random.IntN(12)), 1, 0, 0, 0, 0, s.windows[0].zone).ZoneBounds()
			now := change.Add(time.Duration(random.IntN(40)-30) * quarter)
			want := now
			for !s.Open(want) {
				want = want.Add(quarter)
			}
			if got := s.NextOpening(now); !got.Equal(want) {
				t.Fatalf("%v at %v: got %v, want %v", s, now, got, want)
			}
		}
	}
}
