package roll_test

import (
	"testing"
	"time"

	"zoneroller/cloud"
	"zoneroller/internal/orders"
	"zoneroller/internal/reason"
	"zoneroller/roller/fleet"
	ft "zoneroller/roller/fleet/fleettest"
	"zoneroller/roller/supply"
)

// due has AWS take the instance after so long.
func (s *scene) due(i *ft.Instance, after time.Duration) {
	i.Event = cloud.Event{Code: "instance-retirement", At: s.Now.Add(after)}
}

func atNight(s *scene) { s.blue.Overrides["windows"] = "22:00-06:00 UTC" }

func greenFirst(s *scene) {
	s.green.Overrides["priority"] = "1"
	s.green.Outdated("first", "a")
}

func TestSoftRulesYieldOnlyForTheNodeThatIsDue(t *testing.T) {
	for soft, given := range map[reason.Code]func(*scene){
		reason.OutsideWindow:  atNight,
		reason.WindowTooShort: func(s *scene) { s.blue.Overrides["windows"] = "22:00-22:02 UTC" },
		reason.LowerPriority:  greenFirst,
	} {
		for _, c := range []struct {
			rule string
			left time.Duration
			want reason.Code
		}{
			{"holds while the deadline is far", 3 * time.Hour, soft},
			{"yields once it is near", time.Hour, ""},
			{"yields once it is missed", -time.Hour, ""},
		} {
			t.Run(string(soft)+" "+c.rule, func(t *testing.T) {
				s := newScene()
				given(s)
				s.due(s.one, c.left)
				if d := s.decide(); s.keeps(d, "one") != c.want || s.keeps(d, "two") != soft {
					t.Errorf("the node that is due is kept by %q, want %q; the other by %q", s.keeps(d, "one"), c.want, s.keeps(d, "two"))
				}
			})
		}
	}
}

func TestDeadlineOfAnExtraOpensNoWindow(t *testing.T) {
	s := newScene()
	atNight(s)
	s.due(s.one, time.Hour)
	if d := s.decide(func() { s.fleet.Borrowed(s.blue, s.fleet.Extra("one", supply.Usable, "")) }); d.Hold.Code != reason.OutsideWindow {
		t.Errorf("the hold is %q", d.Hold.Reason)
	}
}

func TestClosedWindowWakesTheLoopWhenItOpens(t *testing.T) {
	s := newScene()
	atNight(s)
	s.decide()
	opening := s.fleet.News.Wake(s.Now, time.Time{})
	if want := ft.Noon.Add(10 * time.Hour); !opening.Equal(want) {
		t.Fatalf("it wakes at %s, want %s", opening, want)
	}
	if s.Now = opening; s.decide().Hold.Holds() {
		t.Errorf("then it is held, because %q", s.decide().Hold.Reason)
	}
}

// The window has closed at noon, on an instance that had been booting since it opened.
func TestWindowThatProvedTooShortForABoot(t *testing.T) {
	for _, c := range []struct {
		rule, windows string
		then          func(*scene)
		want          reason.Code
	}{
		{"is not tried again", "11:50-12:00 UTC", asItIs, reason.WindowTooShort},
		{"is passed over for a longer one", "11:50-12:00 UTC + Sun 01:00-05:00 UTC", asItIs, reason.OutsideWindow},
		{"is tried again after a resume", "11:50-12:00 UTC", func(s *scene) { s.order(s.blue, orders.Run) }, ""},
	} {
		t.Run(c.rule, func(t *testing.T) {
			s := newScene("ROLLER_WINDOWS=" + c.windows)
			s.blue.Launching("new", "a")
			s.decide(func() {
				extra := s.fleet.Extra("new", supply.Booting, s.fleet.Begin("one", fleet.Launching).Instance)
				extra.Since = s.Ago(10 * time.Minute)
				s.fleet.Borrowed(s.blue, extra)
			})
			c.then(s)
			s.Wait(24*time.Hour - 9*time.Minute)
			if got := s.decide().Hold; got.Code != c.want {
				t.Errorf("in the next day's window the hold is %s %q, want %q", got.Code, got.Reason, c.want)
			}
		})
	}
}

func TestHowLongAHigherPriorityIsWaitedFor(t *testing.T) {
	for _, c := range []struct {
		rule string
		then func(*scene)
		want reason.Code
	}{
		{"while it has an outdated node", asItIs, reason.LowerPriority},
		{"paused or not", func(s *scene) { s.order(s.green, orders.Pause) }, reason.LowerPriority},
		{"while it is halted, even with no node left", func(s *scene) { s.halt(s.green, reason.NotRecovered); s.green.Remove("first") }, reason.LowerPriority},
		{"not once it is done", func(s *scene) { s.green.Remove("first") }, ""},
		{"not once it is aborted", func(s *scene) { s.order(s.green, orders.Abort) }, ""},
		{"equals roll side by side", func(s *scene) { s.blue.Overrides["priority"] = "1" }, ""},
	} {
		t.Run(c.rule, func(t *testing.T) {
			s := newScene()
			greenFirst(s)
			c.then(s)
			if got := s.decide().Hold; got.Code != c.want {
				t.Errorf("the hold is %q, want %q", got.Reason, c.want)
			}
		})
	}
}
