package roll

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/samber/lo"

	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/internal/status"
	"zoneroller/roller/fleet"
	"zoneroller/roller/news"
	"zoneroller/roller/recovery"
	"zoneroller/roller/supply"
)

// Outlook is what is left of a roll at the end of a pass.
type Outlook struct {
	Stock   *supply.Stock
	Verdict *recovery.Verdict
	// Owes means that something is in flight, borrowed, changed or waited for.
	Owes bool
	// RestsUneven means that all which is left to undo is a suspension of AZRebalance that has to stay.
	RestsUneven bool
	// Blocked is the first blocker, when no outdated node is without one.
	Blocked reason.Reason
}

// Close ends the roll once nothing is left to do or to undo, and says when only blocked nodes are.
func Close(s State, o Outlook, n *news.News) State {
	g, left := o.Stock.Group, o.Stock.Outdated()
	s = s.tallied(g)
	// A move or a removal is over, although its books stay open for that suspension.
	if s.Removed > 0 && !s.Started.IsZero() && left == 0 && o.RestsUneven && g.Selected {
		announce(n, s.summary(o), s.Started)
		s.Started = time.Time{}
	}
	harmed, stall := s.Halted(g).Reason.Code == reason.NotRecovered && g.Selected, g.Settings.StallTimeout
	switch {
	case !s.Open:
	case !o.Owes && left == 0 && !g.Receives() && !harmed:
		if !s.Started.IsZero() && g.Selected {
			announce(n, s.summary(o), s.Started)
		}
		return State{Halt: lo.Ternary(g.Selected, nil, s.Halt), Latest: s.Latest, LastProgress: s.LastProgress, Joined: s.Joined}
	case o.Blocked.Holds() && o.Blocked.Code != reason.OwnerHold && !s.BlockedTold:
		// Retries come and go, so only a replaced node restarts this clock.
		s.BlockedSince = cmp.Or(s.BlockedSince, g.Now)
		n.Await(o.Blocked.Till(s.BlockedSince.Add(stall)))
		if s.BlockedTold = g.Lasted(s.BlockedSince, stall); s.BlockedTold {
			t := news.RollBlocked.Say("%s stays blocked with %s: %s", g.ID, reason.Count(left, "outdated node"), o.Blocked.Message)
			n.Tell(t.For(o.Blocked))
		}
	}
	return s
}

// tallied keeps what the roll has done where its end does not erase it.
func (s State) tallied(g *fleet.Group) State {
	if s.Started.IsZero() {
		return s
	}
	if !s.Latest.Started.Equal(s.Started) {
		s.Latest = status.Tally{Started: s.Started}
	}
	if s.Latest.Replaced = s.Replaced; g.Receiver != nil {
		s.Latest.MovedTo = g.Receiver.ID
	}
	return s
}

func (s State) summary(o Outlook) news.Transition {
	g, kept, v := o.Stock.Group, o.Stock.Kept, o.Verdict
	t := s.finished(g)
	if g.Backfills() && g.Receiver == nil && o.Stock.Desired() != s.OriginalDesired {
		t.Message += fmt.Sprintf("; desired capacity was %d and is %d", s.OriginalDesired, o.Stock.Desired())
	}
	if kept > 0 {
		t.Message += fmt.Sprintf("; it keeps %s, which its pods need", reason.Count(kept, "more node"))
	}
	if len(v.Downtimes) > 0 {
		t.Message += "; downtime of stateful pods: " + strings.Join(lo.Map(v.Downtimes, func(d recovery.Downtime, _ int) string {
			return fmt.Sprintf("%s %s", d.Pod, d.Took.Round(100*time.Millisecond))
		}), ", ")
	}
	fallen := lo.Map(lo.Slice(v.Bystanders(), 0, 20), func(w cluster.Workload, _ int) string { return w.String() })
	if len(fallen) > 0 {
		t.Message += "; not moved, and much worse off than at the start: " + strings.Join(fallen, ", ")
	}
	switch {
	case len(v.Harmed) > 0:
		t.Message += "; still not recovered: " + v.Troubles()
		return t.For(reason.NotRecovered.Because("%s", t.Message).Fix("find out why those pods are not Ready"))
	case len(fallen) > 0:
		return t.For(reason.Bystander.Because("%s", t.Message).Fix("find out whether they depend on a pod that was moved"))
	case kept > 0:
		return t.For(reason.GroupGrew.Because("%s", t.Message))
	}
	return t
}

// finished words the end of a roll, a move or a removal.
func (s State) finished(g *fleet.Group) news.Transition {
	took, removed := g.Now.Sub(s.Started).Round(time.Second), reason.Count(s.Removed, "node")+" removed"
	done, has := reason.Count(s.Replaced-s.Removed, "node")+" replaced", reason.Count(len(g.Members), "node")
	switch to, standby := g.Receiver, len(g.OnStandby()); {
	case to == nil && s.Latest.MovedTo != "" && len(g.Members) > 0:
		return news.MoveCancelled.Say("the move of %s to %s was called off, and %[1]s still has %[3]s: %s in %s", g.ID, s.Latest.MovedTo, has, removed, took)
	case standby > 0:
		return news.RollFinished.Say("%s still has %s on standby: %s and %s in %s", g.ID, reason.Count(standby, "outdated instance"), done, removed, took)
	case to != nil:
		return news.RollFinished.Say("the pods of %s have moved to %s, which has %s: %s in %s", g.ID, to.ID, reason.Count(len(to.Members), "node"), removed, took)
	case s.Removed > 0 && s.Removed == s.Replaced:
		return news.RollFinished.Say("%s is left with %s: %s in %s", g.ID, has, removed, took)
	case s.Removed > 0:
		done += " and " + removed
	}
	return news.RollFinished.Say("%s is up to date at %s: %s in %s", g.ID, g.Revision, done, took)
}
