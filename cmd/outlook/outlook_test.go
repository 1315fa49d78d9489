package outlook

import (
	"testing"
	"time"

	"zoneroller/internal/reason"
	"zoneroller/internal/status"
)

func held(code reason.Code, outdated int) status.Group {
	return status.Group{State: status.Waiting, Reason: code.Because("held"), Outdated: outdated}
}

func blocked(codes ...reason.Code) status.Group {
	g := status.Group{State: status.Blocked, Reason: codes[0].Because("blocked"), Outdated: len(codes)}
	for _, code := range codes {
		g.Nodes = append(g.Nodes, status.Node{State: status.NodeBlocked, Reason: code.Because("blocked")})
	}
	return g
}

func TestOutlook(t *testing.T) {
	first := func(g status.Group) status.Group { g.Controls.Priority = 1; return g }
	owes := func(g status.Group) status.Group { g.Owes = true; return g }
	for name, c := range map[string]struct {
		groups []status.Group
		want   outlook
	}{
		"paused, with nothing to do":  {[]status.Group{held(reason.Paused, 0)}, finished},
		"unreadable":                  {[]status.Group{held(reason.GroupUnreadable, 0)}, retrying},
		"outside its window":          {[]status.Group{held(reason.OutsideWindow, 1)}, going},
		"halted at its last node":     {[]status.Group{{State: status.Halted}}, stuck},
		"halted, with a loan":         {[]status.Group{{State: status.Halted, Owes: true}}, owing},
		"a loan outside its window":   {[]status.Group{owes(held(reason.OutsideWindow, 1))}, going},
		"a loan behind a hold":        {[]status.Group{owes(blocked(reason.LocalData, reason.OwnerHold))}, going},
		"a loan and a lasting block":  {[]status.Group{owes(blocked(reason.LocalData))}, owing},
		"only a loan is left":         {[]status.Group{owes(held(reason.OutsideWindow, 0))}, owing},
		"a node is still leaving":     {[]status.Group{{State: status.UpToDate, Leaving: true}}, going},
		"blocked for good":            {[]status.Group{blocked(reason.LocalData)}, stuck},
		"one blocker may pass":        {[]status.Group{blocked(reason.LocalData, reason.NoCapacity)}, retrying},
		"held by a workload's owners": {[]status.Group{held(reason.OwnerHold, 1)}, going},
		"one blocker is such a hold":  {[]status.Group{blocked(reason.LocalData, reason.OwnerHold)}, going},
		"behind a window":             {[]status.Group{held(reason.LowerPriority, 1), first(held(reason.OutsideWindow, 1))}, going},
		"behind an approval":          {[]status.Group{held(reason.LowerPriority, 1), first(held(reason.NeedsApproval, 1))}, stuck},
	} {
		if got := outlookOf(c.groups[0], c.groups); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}

func TestOnlyProgressBuysMoreRetries(t *testing.T) {
	e, start := Ending{RetryFor: 10 * time.Minute}, time.Unix(0, 0)
	progressed := blocked(reason.NoCapacity)
	progressed.LastProgress = start.Add(11 * time.Minute)
	for _, turn := range []struct {
		minute time.Duration
		group  status.Group
		want   bool
	}{
		{0, blocked(reason.NoCapacity), false},
		{9, status.Group{State: status.Rolling, Outdated: 1}, false},
		{10, blocked(reason.NoCapacity), true},
		{12, progressed, false},
		{22, progressed, true},
	} {
		groups := []status.Group{turn.group}
		if got := e.Reached(groups, groups, start.Add(turn.minute*time.Minute)); got != turn.want {
			t.Errorf("minute %d: got %t", turn.minute, got)
		}
	}
}
