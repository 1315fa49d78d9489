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
	// Demand is the most that an autoscaler would add for the pods that are Pending.
	Demand cloud.Units
	// Occupied is the capacity whose nodes have pods.
	Occupied cloud.Units
	// Extras are the instances that the roller has added, and Unneeded those that an autoscaler has marked for removal.
	Extras, Unneeded []cloud.InstanceID
}

func (r Reading) mustShow(happened time.Time) bool { return !r.At.Before(happened.Add(r.Lag)) }

// News is what others have done since the last current reading.
type News struct {
	Arrived []cloud.InstanceID
	Resize  Resize
}

// Observe books what others have done. It books nothing from a reading that is not current: one that may be older
// than something the ledger knows, or that it cannot make sense of yet.
func (l *Ledger) Observe(r Reading) (news News, current bool) {
	listed, live := map[cloud.InstanceID]bool{}, map[cloud.InstanceID]cloud.Units{}
	for _, instance := range r.Instances {
		listed[instance.ID] = true
		if instance.Live() {
			live[instance.ID] = instance.Weight
		}
	}
	size := sum(slices.Collect(maps.Values(live)))
	if l.contradicts(r, listed, live) || !l.settleWrites(r, live, size) ||
		l.missesRise(r, size) || l.missesFall(r) || l.missesDecrement(r) || l.awaitsPods(r) {
		return News{}, false
	}

	if l.Open {
		news = News{Resize: l.bookChange(r, live), Arrived: l.noteMembers(r, live)}
	} else {
		l.open(r, live, size)
	}
	if len(news.Arrived) > 0 && size >= r.Desired || r.mustShow(l.Rose) {
		l.Rose = time.Time{}
	}
	l.Open, l.Expected, l.Members, l.Repaid, l.Unexplained = true, r.Desired, live, 0, time.Time{}
	// Nothing can be returned below the minimum, or added above the maximum.
	l.Borrowed = max(min(l.Borrowed, r.Desired-r.Min), min(r.Desired-r.Max, 0))
	l.Recalled = min(l.Recalled, max(l.Surplus(), 0))
	l.Undercut = max(min(l.Undercut, l.Surplus(), r.Max-r.Desired), 0)
	maps.DeleteFunc(l.Recent, func(_ cloud.InstanceID, c Change) bool { return r.mustShow(c.At) })
	maps.DeleteFunc(l.Had, func(_ cloud.Units, until time.Time) bool { return r.mustShow(until) })
	return news, true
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

// missesDecrement reports whether a reading may be from between someone else's termination and the roller's decrement.
func (l *Ledger) missesDecrement(r Reading) bool {
	return r.Desired > l.Expected && r.Desired <= l.Expected+l.Repaid && l.justShrank(r) && !l.podsExplain(r)
}

func (l *Ledger) justShrank(r Reading) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(l.Recent)), func(c Change) bool { return c.Gone && !r.mustShow(c.At) })
}

// settleWrites finds out what became of the writes that were never answered, and reports whether none is left in doubt.
func (l *Ledger) settleWrites(r Reading, live map[cloud.InstanceID]cloud.Units, size cloud.Units) bool {
	for id, asked := range l.Terminations {
		if live[id] == 0 {
			// If nothing shows the decrement, someone else may have taken the instance, and no write came before it.
			repaid, unchanged := l.Repaid, r.Desired == l.Expected
			if l.Terminated(id, r.At); unchanged {
				l.Repaid = repaid
			}
		} else if r.mustShow(asked.At) {
			l.TerminationRefused(id)
		}
	}
	if l.Raise != (Write{}) {
		// Any other value may be an autoscaler's alone. Taking it for that leaves the group too large at worst.
		switch to := l.Expected + l.Raise.Units; {
		case r.Desired == to || r.Desired < to && size == to:
			l.Raised()
		case r.Desired > to:
			put(&l.Had, to, r.At) // for all that is known
			l.Raise = Write{}
		case r.mustShow(l.Raise.At):
			l.Raise = Write{}
		}
	}
	return l.Raise == Write{} && len(l.Terminations) == 0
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
	l.Borrowed, l.Had = max(l.Borrowed, 0), nil
	l.Recalled = min(max(size-r.Desired, 0), l.Borrowed)
	l.Borrowed -= l.Recalled
}
