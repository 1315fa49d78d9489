package limit_test

import (
	"strings"
	"testing"

	"zoneroller/cloud"
	"zoneroller/internal/reason"
	"zoneroller/roller/fleet"
	ft "zoneroller/roller/fleet/fleettest"
	"zoneroller/roller/limit"
	"zoneroller/roller/supply"
)

var unanswered = []*supply.Extra{{Stage: supply.Requested, Token: "token", For: "old-1", Zone: "b", Units: 1}}

// The group has one node in each of three zones, and one more is wanted.
func TestLaunchUnderAMaximumSize(t *testing.T) {
	raises := func(s *scene) { s.Set("ROLLER_LAUNCH_INSTANCES=false") }
	for _, c := range []struct {
		rule   string
		max    cloud.Units
		given  func(*scene)
		extras []*supply.Extra
		want   reason.Code
		says   string
	}{
		{"room for one is enough", 4, asItIs, nil, "", ""},
		{"a full group is told how far to raise it", 3, asItIs, nil, reason.AtMaximum, "raise the maximum to 4"},
		{"and that it can roll without a surge", 3, asItIs, nil, reason.AtMaximum, "ROLLER_MAX_SURGE=0"},
		{"a maximum that may be raised is no obstacle", 3, func(s *scene) { s.Set("ROLLER_CAN_INCREASE_MAX=true") }, nil, "", ""},
		{"a launch that has no answer has taken its room", 4, asItIs, unanswered, reason.AtMaximum, "may need 5"},
		{"raises need room to reach the zone", 5, raises, nil, reason.AtMaximum, "may need 6"},
		{"and no more than that", 6, raises, nil, "", ""},
		{"a receiver is given the command", 3, receives, nil, reason.AtMaximum, "--max-size 4"},
		{"nothing is launched for a group that is scaled to zero", 4, func(s *scene) { s.group.Scaling.Desired = 0 }, nil, reason.Surplus, "scaled to zero"},
	} {
		t.Run(c.rule, func(t *testing.T) {
			s := &scene{Builder: ft.New()}
			s.fill(s.ASG("general"), 3)
			s.group.Scaling.Max = c.max
			c.given(s)
			f := s.Join()
			got := limit.Over(f.Borrowed(s.group, c.extras...).Stock, supply.Want{Zone: "a", Count: 1, Like: f.Member("old-0")})
			if got.Code != c.want || !strings.Contains(got.String(), c.says) {
				t.Errorf("got %s %q, want %s with %q", got.Code, got, c.want, c.says)
			}
		})
	}
}

func TestReceiverIsToldTheMaximumForTheWholeMove(t *testing.T) {
	s := &scene{Builder: ft.New()}
	s.fill(s.ASG("blue"), 5)
	green := s.ASG("green")
	green.Current("new", "a")
	green.Scaling.Max = 1
	s.group.MoveTo(green)
	f := s.Join()
	if got := limit.Over(f.Borrowed(green).Stock, supply.Want{Zone: "a", Count: 1, Like: f.Member("old-0")}); !strings.HasSuffix(got.Remedy, "--max-size 6") {
		t.Errorf("for five nodes beside its own one, it says %q", got)
	}
}

// Each node has 4 CPUs and 16 GiB, and one more is wanted.
func TestLaunchUnderTheLimitsOfANodePool(t *testing.T) {
	for _, c := range []struct {
		rule   string
		limit  cloud.Limit
		extras []*supply.Extra
		says   string
	}{
		{"a limit may be reached", cloud.Limit{Resource: "cpu", Used: 12000, Max: 16000}, nil, ""},
		{"but not passed", cloud.Limit{Resource: "cpu", Used: 12000, Max: 15500}, nil, "a limit of 15.5 cpu, and one more node needs 16 cpu"},
		{"memory is told in GiB", cloud.Limit{Resource: "memory", Used: 48 << 30, Max: 50 << 30}, nil, "needs 64.0Gi memory"},
		{"nodes are counted", cloud.Limit{Resource: "nodes", Used: 3, Max: 3}, nil, "needs 4 nodes"},
		{"a claim that no reading shows yet counts", cloud.Limit{Resource: "nodes", Used: 3, Max: 4}, unanswered, "needs 5 nodes"},
		{"a limit on what the node lacks is no obstacle", cloud.Limit{Resource: "nvidia.com/gpu"}, nil, ""},
	} {
		t.Run(c.rule, func(t *testing.T) {
			s := &scene{Builder: ft.New("ROLLER_CAN_INCREASE_MAX=true")}
			s.fill(s.NodePool("general"), 3)
			s.group.Limits = []cloud.Limit{c.limit}
			f := s.Join()
			got := limit.Over(f.Borrowed(s.group, c.extras...).Stock, supply.Want{Zone: "a", Count: 1, Like: f.Member("old-0")})
			if (got.Code == reason.AtMaximum) != (c.says != "") || !strings.Contains(got.Message, c.says) {
				t.Errorf("got %q, want %q", got, c.says)
			}
		})
	}
}

// A step may wait only for a step that can end without a launch. Here old-0 asks.
func TestWhetherRoomWillComeFree(t *testing.T) {
	for _, c := range []struct {
		rule  string
		user  string
		waits reason.Code
		want  bool
	}{
		{"another step will give back what it has", "old-1", reason.Booting, true},
		{"unless it is at the maximum too", "old-1", reason.AtMaximum, false},
		{"no step waits for itself", "old-0", reason.Booting, false},
	} {
		t.Run(c.rule, func(t *testing.T) {
			s := &scene{Builder: ft.New()}
			s.fill(s.ASG("general"), 2)
			s.group.Launching("new", "a")
			f := s.Join()
			step := f.Begin(c.user, fleet.Launching, func(w *fleet.Work) { w.Waits.Code = c.waits })
			if limit.WillFree(f.Borrowed(s.group, f.Extra("new", supply.Booting, step.Instance)).Stock, f.Member("old-0")) != c.want {
				t.Errorf("want %t", c.want)
			}
		})
	}
}

func TestNodeThatIsLeavingWillFreeItsPartOfALimit(t *testing.T) {
	for state, want := range map[cloud.State]bool{cloud.InService: false, cloud.Leaving: true} {
		b := ft.New()
		pool := b.NodePool("general")
		pool.Outdated("old", "a").State = state
		if got := limit.WillFree(b.Join().Borrowed(pool).Stock, nil); got != want {
			t.Errorf("with a node that is %s, room will come free: %t", state, got)
		}
	}
}
