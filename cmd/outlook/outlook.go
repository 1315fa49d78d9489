// Package outlook judges from their status whether rolls have ended, and how.
package outlook

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"

	"zoneroller/cmd/exit"
	"zoneroller/internal/reason"
	"zoneroller/internal/status"
)

// outlook is what more can be expected of a group's roll. That of several groups is their greatest.
type outlook int

const (
	finished outlook = iota
	// stuck needs a person.
	stuck
	// retrying is held up by something that may pass, and owing has no step left, but something to return.
	retrying
	owing
	going
)

// leastToReturn is longer than the reads of AWS lag behind its writes.
const leastToReturn = 2 * time.Minute

var (
	// failures leave it unknown whether anything is outdated.
	failures = []reason.Code{reason.GroupMissing, reason.GroupUnreadable, reason.CallFailed, reason.JournalTooNew, reason.JournalLost}
	// scheduled holds end by themselves, however long they take.
	scheduled = []reason.Code{
		reason.OutsideWindow, reason.GateClosed, reason.Soaking, reason.Queued, reason.InstanceRefresh, reason.StackUpdate, reason.ZonalShift,
		reason.OwnerHold,
	}
	// lasting holds and blockers do not. Any other may.
	lasting = []reason.Code{
		reason.Paused, reason.Aborted, reason.NeedsApproval, reason.MisspeltSetting, reason.BadOverride, reason.BadOrder,
		reason.GroupMissing, reason.JournalTooNew, reason.ManagedElsewhere, reason.ProcessSuspended, reason.DriftBudgetOpen,
		reason.StaticPool, reason.WindowTooShort, reason.ForeignGroup, reason.OtherInstallation,
		reason.LocalData, reason.LocalVolume, reason.NoController, reason.DaemonSetPod, reason.DoNotDisrupt, reason.TwoBudgets,
		reason.NoDestination, reason.AtMaximum, reason.AtMinimum, reason.ZoneNotAllowed, reason.DrainTimeout, reason.Standby, reason.BadMarks,
	}
)

// Settled reports whether it is known that no node of the group has to go. Every exit code of 0 rests on it.
func Settled(g status.Group) bool {
	return g.Outdated == 0 && g.State != status.Halted && !g.Updating && !g.Doubt.Holds() && !Unknown(g)
}

func outlookOf(g status.Group, all []status.Group) outlook {
	return max(outlookOfNodes(g, all), lo.Ternary(g.Owes, owing, finished))
}

func outlookOfNodes(g status.Group, all []status.Group) outlook {
	mayPass := func(why reason.Reason) bool { return !slices.Contains(lasting, why.Code) }
	switch code := g.Reason.Code; {
	case g.Leaving, slices.ContainsFunc(g.Nodes, inFlight), g.State == status.Rolling && (g.Outdated > 0 || len(g.Nodes) == 0):
		return going
	case Settled(g):
		return finished
	case g.State == status.Halted, g.Doubt.Holds():
		return stuck
	case code == reason.LowerPriority:
		ahead := lo.Filter(all, func(other status.Group, _ int) bool { return other.Controls.Priority > g.Controls.Priority })
		return cmp.Or(outlookOfAll(ahead, all), going)
	case g.State == status.Blocked && slices.ContainsFunc(g.Nodes, status.Node.HeldByOwner):
		return going
	case slices.Contains(scheduled, code), g.Updating && (code == reason.ManagedElsewhere || g.Outdated == 0):
		return going
	case mayPass(g.Reason), g.State == status.Blocked && slices.ContainsFunc(g.Nodes, func(n status.Node) bool { return mayPass(n.Reason) }):
		return retrying
	}
	return stuck
}

func outlookOfAll(groups, all []status.Group) outlook {
	return lo.Max(lo.Map(groups, func(g status.Group, _ int) outlook { return outlookOf(g, all) }))
}

func inFlight(node status.Node) bool {
	return node.State != status.NodeQueued && node.State != status.NodeBlocked
}

// Ending decides when a command has waited long enough for some rolls.
type Ending struct {
	// RetryFor is how long retries are given.
	RetryFor time.Duration
	// Patient waits for a paused group to be resumed, and after a halt gives the pods that went back the time to start.
	Patient bool

	progress, busy            time.Time
	retryingSince, owingSince time.Time
}

// Reached reports whether nothing more can be expected of the groups, which are some of all.
func (e *Ending) Reached(groups, all []status.Group, now time.Time) bool {
	// Retries come and go, so only progress restarts their clock.
	if progress := lo.Latest(lo.Map(all, func(g status.Group, _ int) time.Time { return g.LastProgress })...); progress.After(e.progress) {
		e.progress, e.retryingSince = progress, time.Time{}
	}
	outlook := outlookOfAll(groups, all)
	if e.Patient && slices.ContainsFunc(groups, func(g status.Group) bool { return paused(g) && !Finished(g, all) }) {
		outlook, e.retryingSince = going, time.Time{}
	}
	if outlook >= owing {
		e.busy = now
	}
	if outlook != owing {
		e.owingSince = time.Time{}
	}
	switch outlook {
	case retrying:
		e.retryingSince = cmp.Or(e.retryingSince, now)
		return now.Sub(e.retryingSince) >= e.RetryFor
	case owing:
		e.owingSince = cmp.Or(e.owingSince, now)
		return now.Sub(e.owingSince) >= max(e.RetryFor, leastToReturn)
	case stuck:
		halted := slices.ContainsFunc(groups, func(g status.Group) bool { return g.State == status.Halted })
		return !e.Patient || !halted || now.Sub(e.busy) >= min(e.RetryFor, leastToReturn)
	default:
		return outlook != going
	}
}

// Verdict is nil when every group has finished, and otherwise has a line for each that has not.
func Verdict(groups []status.Group) error {
	var lines []error
	code := exit.Blocked
	for _, g := range groups {
		switch {
		case outlookOf(g, groups) == finished:
		case g.Doubt.Holds() && g.State != status.Halted:
			lines = append(lines, fmt.Errorf("%s cannot be rolled as it is set up: %s", g.Title(), g.Doubt))
		case g.Reason.Holds():
			lines = append(lines, fmt.Errorf("%s is %s: %s", g.Title(), g.State.Words(), g.Reason))
		default:
			lines = append(lines, fmt.Errorf("%s has not got back all that was borrowed or changed", g.Title()))
		}
		if Unknown(g) {
			code = exit.Failed
		}
	}
	if len(lines) == 0 {
		return nil
	}
	return code.Wrap(errors.Join(lines...))
}

// Finished reports whether a group, which is one of all, has nothing left to replace or to return.
func Finished(g status.Group, all []status.Group) bool { return outlookOf(g, all) == finished }

// Unknown reports whether a failure hides what is outdated in a group.
func Unknown(g status.Group) bool { return slices.Contains(failures, g.Reason.Code) }

// paused is false for a group that stands still because its orders cannot be read.
func paused(g status.Group) bool { return g.Reason.Code == reason.Paused && !g.Doubt.Holds() }
