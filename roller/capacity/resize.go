package capacity

import (
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"

	"zoneroller/cloud"
)

// Cause is who is taken to have changed desired capacity.
type Cause string

// The causes.
const (
	// Owner has set a size, whatever was borrowed.
	Owner Cause = "owner"
	// Reset has put back the size from before the roll, as Terraform does.
	Reset Cause = "reset"
	// Autoscaler has added what Pending pods need to a size that it read earlier.
	Autoscaler Cause = "autoscaler"
	// Removal has terminated an instance with a decrement.
	Removal Cause = "removal"
)

// Resize is someone else's change to desired capacity, as it has been booked. The zero value is none.
type Resize struct {
	From, To cloud.Units
	Cause    Cause
	// Size is what the owners are now taken to want, and Least what they would by the plainest other reading.
	Size, Least cloud.Units
}

// podsCatchUp is how much later than a rise the roller may see the Pending pods that caused it.
const podsCatchUp = 2 * time.Second

// awaitsPods reports whether it is too early to take a rise for an owner's, and so give up what is borrowed.
func (l *Ledger) awaitsPods(r Reading) bool {
	if !l.Open || l.Borrowed <= 0 || r.Desired <= l.Expected || l.podsExplain(r) {
		l.Unexplained = time.Time{}
		return false
	}
	if l.Unexplained.IsZero() {
		l.Unexplained = r.At
	}
	return r.At.Before(l.Unexplained.Add(min(podsCatchUp, r.Lag)))
}

// sizes are those that anyone may still take the group to have.
func (l *Ledger) sizes() []cloud.Units { return append(slices.Collect(maps.Keys(l.Had)), l.Expected) }

// podsExplain reports whether an autoscaler may have written the size, for the pods that are Pending.
func (l *Ledger) podsExplain(r Reading) bool {
	return r.Demand > 0 && r.Desired-slices.Max(l.sizes()) <= r.Demand
}

// readChange takes a change that can be read in two ways in the one that leaves the group larger.
func (l *Ledger) readChange(r Reading, from cloud.Units, live map[cloud.InstanceID]cloud.Units) Resize {
	own, change, gone := l.Own(), r.Desired-l.Expected, departuresSince(l, r, live)
	// The write may have come just before the decrements that no reading had shown.
	written := r.Desired + l.Repaid
	// An autoscaler adds no more than the pods need, to no less than the group has had.
	scaledUp := own + min(written-slices.Min(l.sizes()), r.Demand)

	resize := Resize{From: from, To: r.Desired, Cause: Owner, Size: written}
	switch {
	case change > 0 && l.podsExplain(r):
		resize.Cause, resize.Size = Autoscaler, max(own+change, min(scaledUp, written))
	case change >= 0:
	case -change <= gone.unneeded:
		resize.Cause, resize.Size = Removal, own+change
	case -change <= gone.unfilled && !gone.newborn:
		// It may as well be a reset beside a lost instance, so it repays what is borrowed first.
		resize.Cause, resize.Size = Removal, min(max(own, scaledUp)-gone.unneeded, written)
	case r.Desired == 0 && l.Repaid < own:
		resize.Size = 0
	case written == own || r.Desired == 0 || r.Desired == own && scaledUp <= own:
		resize.Cause, resize.Size = Reset, own
	case r.Demand > 0:
		resize.Cause = Autoscaler
	}
	resize.Least = min(own-min(-change, gone.own), r.Desired)
	switch {
	case change > 0:
		resize.Least = min(own+max(r.Desired-slices.Max(l.sizes()), 0), r.Desired)
	case resize.Cause == Reset && gone.own == 0:
		resize.Least = own
	}
	return resize
}

// mayBeStale reports whether a fall may have been written by someone who had yet to see the latest additions.
func (r Resize) mayBeStale(recent []cloud.Units) bool {
	return r.Cause != Removal && r.To > 0 && r.To < r.From && r.To >= slices.Min(recent)
}

// lastSize is desired capacity as it was before the reading. Where that seems unchanged, an instance that no known size
// accounts for shows that it has been higher in between.
func (l *Ledger) lastSize(r Reading, live map[cloud.InstanceID]cloud.Units) cloud.Units {
	weights := lo.Values(live)
	size := sum(weights)
	explained := r.LaunchesAhead || !r.mustShow(l.Fell) || size <= l.Live() || size-lo.Max(weights) < r.Desired
	if r.Desired == l.Expected && l.Borrowed > 0 && !explained {
		return size
	}
	return l.Expected
}

// bookChange books what someone else has done to desired capacity.
func (l *Ledger) bookChange(r Reading, live map[cloud.InstanceID]cloud.Units) Resize {
	from := l.lastSize(r, live)
	if r.Desired == from {
		return Resize{}
	}
	own, resize := l.Own(), l.readChange(r, from, live)
	l.Undercut, l.Kept = 0, 0
	if resize.mayBeStale(l.sizes()) {
		l.Undercut, resize.Size = r.Occupied-r.Desired, max(resize.Size, min(own, r.Occupied))
	}
	if resize.Size >= own {
		l.Recalled += max(l.Borrowed-(r.Desired-resize.Size), 0)
	} else if resize.Cause != Removal {
		l.Recalled = 0
	}
	l.Borrowed, l.Cause = r.Desired-resize.Size, resize.Cause
	l.expect(r.Desired, r.At)
	if resize.To < resize.From {
		l.Fell = r.At
		return resize
	}
	l.Rose = r.At
	if resize.Cause == Autoscaler {
		l.Had = nil // its next write builds on this one
	}
	if l.justShrank(r) {
		l.Doubted = r.At
	}
	return resize
}

// departures is the capacity that has gone since the last current reading, and not by the roller's hand.
type departures struct {
	// own leaves out the extras, and unneeded is the part of that which an autoscaler has chosen.
	own, unneeded cloud.Units
	// unfilled is what the group has not launched again.
	unfilled cloud.Units
	// newborn is set if an instance has gone that had only just come, which is what a lower size makes AWS scale in.
	newborn bool
}

func departuresSince(l *Ledger, r Reading, live map[cloud.InstanceID]cloud.Units) (gone departures) {
	for id, weight := range l.Members {
		if live[id] > 0 {
			continue
		}
		gone.unfilled, gone.newborn = gone.unfilled+weight, gone.newborn || lo.HasKey(l.Recent, id)
		if !slices.Contains(r.Extras, id) {
			gone.own += weight
			gone.unneeded += lo.Ternary(slices.Contains(r.Unneeded, id), weight, 0)
		}
	}
	came := sum(lo.Values(lo.OmitByKeys(live, lo.Keys(l.Members))))
	gone.unfilled -= max(came+min(l.Surplus(), 0), 0)
	return gone
}

// Remedy names what to do about whoever has taken borrowed capacity back from a group.
func (c Cause) Remedy(group cloud.GroupID) string {
	switch c {
	case Reset:
		return "something put the size back; if Terraform manages " + string(group) + ", add desired_capacity to ignore_changes"
	case Autoscaler:
		return "an autoscaler wrote the size while pods were Pending, which needs no action"
	case Owner:
		return "someone set a new size, which needs no action"
	case Removal:
		return "something terminated an instance and lowered the size, as cluster-autoscaler does with one that is slow to join; " +
			"see the activity history of " + string(group)
	}
	return "see the activity history of " + string(group)
}
