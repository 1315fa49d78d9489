// Package planner decides what happens next. It is a pure function of a snapshot: no clients, clocks or goroutines.
//
// It only wires the parts together: each gets values, and returns its next state and what it wants.
package planner

import (
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/version"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
	"zoneroller/internal/history"
	"zoneroller/internal/orders"
	"zoneroller/internal/settings"
	"zoneroller/roller/eviction"
	"zoneroller/roller/journal"
	"zoneroller/roller/rescue"
	"zoneroller/roller/timers"
	"zoneroller/roller/turn"
)

// Snapshot is all that a plan depends on. Make changes none of it.
type Snapshot struct {
	Now      time.Time
	Settings settings.Settings
	Cluster  *cluster.State
	Groups   []cloud.Group
	// Fresh holds the groups that were read just now, and Busy those whose last plan is still being carried out.
	Fresh, Busy map[cloud.GroupID]bool
	// Outage is when the API server last failed to answer, and Watched since when each group has been planned without a gap.
	Outage   time.Time
	Watched  map[cloud.GroupID]time.Time
	Failures map[cloud.GroupID]timers.Failure
	Journals map[cloud.GroupID]journal.Entry
	// Halts holds, for a group that has no journal, the entry of the history in which its last roll halted.
	Halts map[cloud.GroupID]history.Entry
	// Answers holds, by pod, the evictions whose outcome no saved journal has yet.
	Answers       map[types.UID]eviction.Answer
	Orders        orders.Orders
	OrdersTrouble error
	// Gate is nil when no health gate is set, and APIServer when its version is unknown.
	Gate      *turn.Gate
	APIServer *version.Version
	// Self is the name of the roller's own pod.
	Self string
	// Thorough and AssumeOutdated are those of fleet.Facts. OnlyTrial starts no step.
	Thorough, AssumeOutdated, OnlyTrial bool
}

// Make plans one pass.
func Make(in Snapshot) *Plan {
	// First bring the journals into line with what is.
	p := join(&in)
	p.each(p.open, p.observeSteps, p.observeSupply, p.takeAnswers)
	recovered := p.followRecovery()
	decisions := p.decide()
	for _, g := range p.planned {
		p.obey(g, recovered.Of(g.Group), decisions[g.Group])
	}

	// Then go forward. Drains under way claim room before those that are about to begin.
	p.turns = p.lineUp(recovered, decisions)
	p.each(p.advanceCordoned, p.advanceRecovering, p.takeBack, p.shedExcess, p.startSteps, p.shareRoom, p.advanceLaunching)
	found := rescue.Find(p.fleet)
	p.each(func(g *group) { p.rescue(g, found) }, p.followTrial, p.returnSpares, p.guard, p.close)
	return p.finish(found)
}
