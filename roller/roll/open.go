package roll

import (
	"fmt"
	"strings"
	"time"

	"github.com/samber/lo"

	"zoneroller/internal/history"
	"zoneroller/internal/reason"
	"zoneroller/internal/text"
	"zoneroller/roller/fleet"
	"zoneroller/roller/news"
	"zoneroller/roller/supply"
)

// Change is what the other parts have to follow.
type Change struct {
	// Resumed means that an operator has lifted the halt, and Retargeted that the revision has changed in mid-roll.
	Resumed, Retargeted bool
}

// Open opens a roll if there is anything to do, or turns it to a new revision. owes means that something is in flight,
// borrowed or changed. told is the halt that the history ends in, for a group that has lost its journal.
func Open(s State, stock *supply.Stock, owes bool, told history.Entry, n *news.News) (next State, change Change) {
	g := stock.Group
	if told.Reason != "" && told.Revision == g.Revision && stock.Outdated() > 0 && s.Halt == nil {
		_, cause, _ := strings.Cut(told.Message, isHalted)
		s.Halt = &Halt{
			Revision: s.Target(g), At: told.At, Resumed: told.At,
			Reason: told.Reason.Because("%s", cause).Fix("publish a new revision, or run zoneroller resume %s", text.Quote(g.ID)),
		}
	}
	// The orders may have been deleted or restored, so it takes a resume that is newer than the halt.
	if halt := s.Halt; halt != nil && g.Order.Resumed.After(lo.Latest(halt.Resumed, halt.At.Add(-fleet.ClockSkew))) {
		s.Halt, change.Resumed = nil, true
		n.Tell(news.RollResumed.Say("an operator lifted the halt"))
	}
	if target := s.Target(g); s.Open && s.Revision != target {
		n.Tell(news.RollRetargeted.Say("the revision changed from %s to %s", s.Revision, target))
		s.Revision, change.Retargeted = target, true
	}
	if owes || stock.Outdated() > 0 || g.Receives() {
		s = s.Opened(g)
	}
	return s, change
}

// Start announces the roll as its first step begins.
func Start(s State, stock *supply.Stock, n *news.News) State {
	g, left := stock.Group, stock.Outdated()
	if !s.Started.IsZero() {
		return s
	}
	s.Started, s.LastProgress, s.OriginalDesired, s.From = g.Now, g.Now, stock.OwnSize(), lo.FromPtr(LastGood(stock)).Revision
	t := news.RollStarted.Say("rolling %s to %s: %s", g.ID, g.Revision, reason.Count(left, "outdated node"))
	switch {
	case g.Receiver != nil:
		t.Message = fmt.Sprintf("moving the pods of %s to %s: %s to go", g.ID, g.Receiver.ID, reason.Count(left, "node"))
	case !g.Has(func(m *fleet.Member) bool { return m.Goal.Rolls() }):
		t.Message = fmt.Sprintf("removing %s from %s", reason.Count(left, "node"), g.ID)
	}
	announce(n, t, time.Time{})
	return s
}

const isHalted = " is halted: "

// Stop halts the target for a fault, which may be none. It keeps the first cause, but harm outranks any other, and
// brings its own words up to date.
func Stop(s State, stock *supply.Stock, fault reason.Reason, n *news.News) State {
	g := stock.Group
	halt := s.Halted(g)
	if !fault.Holds() || halt.Reason.Holds() && fault.Code != reason.NotRecovered {
		return s
	}
	what, cure := fmt.Sprintf("revision %s of %s", g.Revision, g.ID), "publish a new revision"
	if to := g.Receiver; to != nil {
		what, cure = fmt.Sprintf("the move of %s to %s", g.ID, to.ID), cure+" of "+string(to.ID)
	}
	fault = fault.Fix("%s; then %s, or run zoneroller resume %s", fault.Remedy, cure, text.Quote(g.ID))
	if good := LastGood(stock); good != nil && g.Receiver == nil {
		fault.Remedy += fmt.Sprintf(". Until then, any instance that the group launches gets revision %s", g.Revision)
		if good.Revision != "" {
			fault.Remedy += fmt.Sprintf("; the last good one is %s", good.Revision)
		}
		if good.Restore != "" {
			fault.Remedy += ", which this restores: " + good.Restore
		}
	}
	if halt.Reason.Code != reason.NotRecovered {
		halt = Halt{Revision: s.Target(g), At: g.Now, Resumed: g.Order.Resumed}
		announce(n, news.Transition{Event: news.RollHalted, Message: what + isHalted + fault.Message, Reason: fault}, time.Time{})
	}
	halt.Reason = fault
	s.Halt = &halt
	return s
}
