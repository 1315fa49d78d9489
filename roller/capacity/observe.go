package capacity

import (
	"maps"
	"slices"
	"time"

	"zoneroller/cloud"
)

// Reading is a group as AWS described it.
type Reading struct {
	cloud.Scaling
	Instances []cloud.Instance
	// At is when the read began, and Lag how much older its answer may be.
	At  time.Time
	Lag time.Duration
	// Added are the instances that the roller has added and not yet put in another's place.
	Added []cloud.InstanceID
	// Protected are those that it has protected from scale-in.
	Protected []cloud.InstanceID
}

func (r Reading) mustShow(happened time.Time) bool { return !r.At.Before(happened.Add(r.Lag)) }

// Observe books what others have done, and returns the instances that are new.
// It books nothing from a reading that is not current: one that may be older than something the ledger knows.
func (l *Ledger) Observe(r Reading) (arrived []cloud.InstanceID, current bool) {
	listed, live := map[cloud.InstanceID]bool{}, map[cloud.InstanceID]cloud.Units{}
	for _, instance := range r.Instances {
		listed[instance.ID] = true
		if instance.Live() {
			live[instance.ID] = instance.Weight
		}
	}
	size := sum(slices.Collect(maps.Values(live)))
	l.noteUndone(r, listed)
	if l.contradicts(r, listed, live) || !l.settleWrites(r, live, size) || l.missesRise(r, size) || l.missesFall(r) {
		return nil, false
	}

	if l.Open {
		l.bookUndone()
		l.bookChange(r, live)
		arrived = l.noteMembers(r, live)
	} else {
		l.open(r, live, size)
	}
	if len(arrived) > 0 && size >= r.Desired || r.mustShow(l.Rose) {
		l.Rose = time.Time{}
	}
	l.Open, l.Expected, l.Members, l.Repaid = true, r.Desired, live, 0
	// Nothing can be returned below the minimum, or added above the maximum.
	l.Borrowed = max(min(l.Borrowed, r.Desired-r.Min), min(r.Desired-r.Max, 0))
	l.Recalled = min(l.Recalled, max(l.Surplus(), 0))
	maps.DeleteFunc(l.Recent, func(_ cloud.InstanceID, c Change) bool { return r.mustShow(c.At) })
	return arrived, true
}

// noteUndone marks the launches that a reading lacks together with their capacity. Either the reading is stale, or
// a reset has had the instance scaled in before it could be protected.
func (l *Ledger) noteUndone(r Reading, listed map[cloud.InstanceID]bool) {
	for id, change := range l.Recent {
		exposed := !change.Gone && !listed[id] && !r.ProtectsNew && !slices.Contains(r.Protected, id)
		lower := r.At.After(change.At) && r.Desired < l.Expected
		change.Undone = exposed && (change.Undone || lower && slices.Contains(r.Added, id))
		l.Recent[id] = change
	}
}

// bookUndone repays those that a current reading lacks too, since a later raise may hide the reset by now.
func (l *Ledger) bookUndone() {
	for _, id := range slices.Sorted(maps.Keys(l.Recent)) {
		if weight := l.Members[id]; l.Recent[id].Undone && weight <= l.Borrowed {
			l.borrow(-weight)
			delete(l.Members, id)
		}
	}
}

func (l *Ledger) contradicts(r Reading, listed map[cloud.InstanceID]bool, live map[cloud.InstanceID]cloud.Units) bool {
	for id, change := range l.Recent {
		if !r.mustShow(change.At) && (change.Gone && live[id] > 0 || !change.Gone && !listed[id]) {
			return true
		}
	}
	return false
}

// missesRise reports whether a lower desired capacity may be the one from before a rise.
// A group that has since filled up to the higher one shows that the reading is later.
func (l *Ledger) missesRise(r Reading, size cloud.Units) bool {
	return l.Open && !r.mustShow(l.Rose) && r.Desired < l.Expected && (size < l.Expected || l.Live() >= l.Expected)
}

// missesFall reports whether a higher desired capacity may be the one from before a fall.
func (l *Ledger) missesFall(r Reading) bool { return !r.mustShow(l.Fell) && r.Desired > l.Expected }

// settleWrites finds out what became of the writes that were never answered, and reports whether none is left in doubt.
func (l *Ledger) settleWrites(r Reading, live map[cloud.InstanceID]cloud.Units, size cloud.Units) bool {
	for id, asked := range l.Terminations {
		if live[id] == 0 {
			l.Terminated(id, r.At)
		} else if r.mustShow(asked.At) {
			l.TerminationRefused(id)
		}
	}
	if l.Raise != (Write{}) {
		// Any other value may be an autoscaler's alone. Taking it for that leaves the group too large at worst.
		to := l.Expected + l.Raise.Units
		if r.Desired == to || r.Desired < to && size == to {
			l.Raised()
		} else if r.Desired > to || r.mustShow(l.Raise.At) {
			l.RaiseRefused()
		}
	}
	return l.Raise == Write{} && len(l.Terminations) == 0
}

// bookChange takes a rise for the owners' wish, and a fall for a reset that repays what is borrowed.
func (l *Ledger) bookChange(r Reading, live map[cloud.InstanceID]cloud.Units) {
	fall := l.Expected - r.Desired
	if fall < 0 {
		l.Rose = r.At
		if slices.ContainsFunc(slices.Collect(maps.Values(l.Recent)), func(c Change) bool { return c.Gone && !r.mustShow(c.At) }) {
			l.Doubted = r.At
		}
		return
	}
	if fall > 0 {
		l.Fell = r.At
	}
	// Where an added instance has gone beside one of the group's own, a reset is the reading on the large side.
	switch reset := max(fall-l.scaledDown(r, live), min(fall, l.addedAndGone(r, live))); {
	case reset <= 0:
	case reset <= l.Borrowed+l.Repaid:
		// If it came before a decrement that it was too late to stop, that decrement has to be made good.
		l.Borrowed -= reset
		l.Recalled += reset
	default:
		// More than was ever borrowed: the owners want a smaller group.
		l.Borrowed, l.Recalled = 0, 0
	}
}

// scaledDown is the capacity that an autoscaler has removed instance by instance: what went, and was not backfilled.
// An instance that the roller added, or that has only just come and is not protected, is what a reset makes AWS scale in.
func (l *Ledger) scaledDown(r Reading, live map[cloud.InstanceID]cloud.Units) cloud.Units {
	var removed, came cloud.Units
	for id, weight := range l.Members {
		_, recent := l.Recent[id]
		if live[id] == 0 && (!recent || slices.Contains(r.Protected, id)) && !slices.Contains(r.Added, id) {
			removed += weight
		}
	}
	for id, weight := range live {
		if l.Members[id] == 0 {
			came += weight
		}
	}
	backfilled := max(came+min(l.Surplus(), 0), 0)
	return max(removed-backfilled, 0)
}

func (l *Ledger) addedAndGone(r Reading, live map[cloud.InstanceID]cloud.Units) (gone cloud.Units) {
	for _, id := range r.Added {
		if live[id] == 0 {
			gone += l.Members[id]
		}
	}
	return gone
}

func (l *Ledger) noteMembers(r Reading, live map[cloud.InstanceID]cloud.Units) (arrived []cloud.InstanceID) {
	for id := range l.Members {
		if live[id] == 0 {
			put(&l.Recent, id, Change{Gone: true, At: r.At})
		}
	}
	for id := range live {
		if l.Members[id] == 0 {
			put(&l.Recent, id, Change{At: r.At})
			arrived = append(arrived, id)
		}
	}
	slices.Sort(arrived)
	return arrived
}

// open takes the first reading. What a migration or a rebuild has booked stands only as far as the group shows it.
func (l *Ledger) open(r Reading, live map[cloud.InstanceID]cloud.Units, size cloud.Units) {
	for id, units := range l.Members {
		if live[id] == 0 {
			l.Borrowed -= units
		}
	}
	l.Borrowed = max(l.Borrowed, 0)
	l.Recalled = min(max(size-r.Desired, 0), l.Borrowed)
	l.Borrowed -= l.Recalled
}
