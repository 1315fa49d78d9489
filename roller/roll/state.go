// Package roll opens and closes a group's roll, halts it, and says whether the group may act.
package roll

import (
	"fmt"
	"time"

	"github.com/samber/lo"

	"zoneroller/cloud"
	"zoneroller/internal/history"
	"zoneroller/internal/reason"
	"zoneroller/internal/status"
	"zoneroller/internal/window"
	"zoneroller/roller/fleet"
	"zoneroller/roller/news"
	"zoneroller/roller/supply"
)

// State is a group's roll, and what outlasts one.
type State struct {
	Roll `json:"current,omitzero"`
	Halt *Halt `json:"halt,omitempty"`
	// Latest is what the open roll, or else the last, has done.
	Latest       status.Tally `json:"latest,omitzero"`
	LastProgress time.Time    `json:"lastProgress,omitzero"`
	LastCordon   time.Time    `json:"lastCordon,omitzero"`
	// Joined is set once a roll has seen a node of the group, which is then known to be this cluster's.
	Joined bool `json:"joined,omitempty"`
}

// Roll is the progress towards one revision.
type Roll struct {
	// Open is true for as long as anything is left to do or to undo.
	Open     bool           `json:"open,omitempty"`
	Revision cloud.Revision `json:"revision,omitempty"`
	// Started is when its first step began, and From the revision that most of its nodes had then, where that is known.
	Started time.Time      `json:"started,omitzero"`
	From    cloud.Revision `json:"from,omitempty"`
	// OriginalDesired is for reports. It is never written back.
	OriginalDesired cloud.Units `json:"originalDesired,omitempty"`
	Replaced        int         `json:"replaced,omitempty"`
	// Removed counts those of Replaced that left the group smaller.
	Removed int `json:"removed,omitempty"`
	// BlockedSince is when only blocked nodes were left, and BlockedTold whether that has been announced.
	BlockedSince time.Time `json:"blockedSince,omitzero"`
	BlockedTold  bool      `json:"blockedTold,omitempty"`
	// Overrun is the last time that a window closed on a booting instance.
	Overrun window.Overrun `json:"overrun,omitzero"`
}

// Halt stops a revision until the target changes or an operator resumes it.
type Halt struct {
	Revision cloud.Revision `json:"revision"`
	Reason   reason.Reason  `json:"reason"`
	// At is when it began, and Resumed the time of the latest order to resume that was known then.
	At      time.Time `json:"at,omitzero"`
	Resumed time.Time `json:"resumed,omitzero"`
	// Suspects are the instances on which moved pods did not become Ready, in a halt of format 1 or 2.
	Suspects []cloud.InstanceID `json:"suspects,omitempty"`
}

// Target is what a roll and its halt are about. For a move that is the receiver's revision, and not the group's own.
func (s State) Target(g *fleet.Group) cloud.Revision {
	switch to := g.Receiver; {
	case to != nil && !to.Unknown.Holds():
		return cloud.Revision(fmt.Sprintf("%s at %s", to.ID, to.Revision))
	case g.ReceiverName() != "" && s.Open:
		return s.Revision
	}
	return g.Revision
}

// Halted returns the halt of the current target, or zero.
func (s State) Halted(g *fleet.Group) Halt {
	if s.Halt != nil && s.Halt.Revision == s.Target(g) {
		return *s.Halt
	}
	return Halt{}
}

// Opened has a roll, so that what is borrowed is kept in the books.
func (s State) Opened(g *fleet.Group) State {
	if !s.Open {
		s.Roll = Roll{Open: true, Revision: s.Target(g)}
	}
	s.Joined = s.Joined || g.Has(func(m *fleet.Member) bool { return m.Node != nil })
	return s
}

// Cordoned notes that a drain begins.
func (s State) Cordoned(now time.Time) State {
	s.LastCordon = now
	return s
}

// Terminated counts an instance that has gone.
func (s State) Terminated(goal fleet.Goal, now time.Time) State {
	if s.LastProgress = now; goal.Undoes() {
		return s
	}
	s.Replaced, s.BlockedSince, s.BlockedTold = s.Replaced+1, time.Time{}, false
	if goal.Shrinks() {
		s.Removed++
	}
	return s
}

// LastGood returns a Ready instance of the revision that most outdated ones have, or nil.
func LastGood(stock *supply.Stock) *fleet.Member {
	good := stock.Group.Where(func(m *fleet.Member) bool {
		return m.Drift != "" && (m.Node == nil || m.Node.Ready) && stock.Extra(m.ID) == nil
	})
	counts := lo.CountValuesBy(good, func(m *fleet.Member) cloud.Revision { return m.Revision })
	return lo.MaxBy(good, func(a, b *fleet.Member) bool { return counts[a.Revision] > counts[b.Revision] })
}

// announce reports what happens to a whole roll, and enters it in the history.
func announce(n *news.News, t news.Transition, since time.Time) {
	n.Tell(t)
	n.Record(history.Entry{Event: history.Event(t.Event), Since: since, Reason: t.Reason.Code, Message: t.Message})
}
