// Package planner decides what happens next. It is a pure function of a snapshot: no clients, clocks or goroutines.
//
// Make lists the stages of a pass, and machine.go takes one node through its phases.
package planner

import (
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/version"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
	"zoneroller/internal/history"
	"zoneroller/internal/orders"
	"zoneroller/internal/reason"
	"zoneroller/internal/settings"
	"zoneroller/roller/old/eviction"
	"zoneroller/roller/old/journal"
	"zoneroller/roller/timers"
)

// Snapshot is all that a plan depends on. Make changes none of it.
type Snapshot struct {
	Now      time.Time
	Settings settings.Settings
	Cluster  *cluster.State
	Groups   []cloud.Group
	// Fresh holds the groups that were read just now. Whatever cannot be taken back waits for that.
	Fresh map[cloud.GroupID]bool
	// Busy holds the groups whose last plan is still being carried out. They get no new one.
	Busy map[cloud.GroupID]bool
	// Outage is when the API server last failed to answer. It may be zero.
	Outage time.Time
	// Watched is since when each group has been planned without a gap.
	Watched map[cloud.GroupID]time.Time
	// Failures holds the groups whose last read or write failed.
	Failures map[cloud.GroupID]timers.Failure
	Journals map[cloud.GroupID]journal.Entry
	// Halts holds, for a group that has no journal, the entry of the history in which its last roll halted.
	Halts map[cloud.GroupID]history.Entry
	// Answers holds, by pod, the evictions whose outcome no saved journal has yet.
	Answers map[types.UID]eviction.Answer
	Orders  orders.Orders
	// OrdersTrouble pauses every group, since one of the orders that cannot be read may be a pause.
	OrdersTrouble error
	// Gate is nil when no health gate is set.
	Gate *Gate
	// APIServer is nil when its version is unknown.
	APIServer *version.Version
	// Self is the name of the roller's own pod.
	Self string

	// Thorough examines and forecasts every outdated node, where a pass looks only a little ahead.
	Thorough bool
	// AssumeOutdated treats every instance as outdated.
	AssumeOutdated bool
	// OnlyTrial starts no step.
	OnlyTrial bool
}

// Gate is the last check of the health gates. Its times are zero before the first.
type Gate struct {
	Closed       reason.Reason
	Began, Ended time.Time
}

// Make plans one pass.
func Make(snapshot Snapshot) *Plan {
	p := newPass(&snapshot)

	// First bring the journals into line with what is.
	p.each((*group).openRoll)
	p.each((*group).observeSteps)
	p.each((*group).reconcileExtras)
	p.each((*group).judgeExtras)
	p.followMoves()
	p.each((*group).obeyHold)
	p.each((*group).fillQueue)

	// Then go forward. Drains under way claim room before those that are about to begin.
	p.each((*group).advanceCordoned)
	p.each((*group).advanceRecovering)
	p.each((*group).takeBack)
	p.each((*group).returnExcess)
	p.each((*group).startSteps)
	p.each((*group).shareRoom)
	p.each((*group).advanceLaunching)
	p.rescueStranded()
	p.each((*group).followTrial)
	p.each((*group).returnSpares)
	p.each((*group).sendLaunches)
	p.each((*group).guard)
	p.each((*group).tally)
	p.each((*group).finishUneven)
	p.each((*group).closeRoll)
	p.planMarks()
	p.restoreReleased()
	return p.finish()
}
