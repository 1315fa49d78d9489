package capacity

import (
	"maps"
	"slices"
	"time"

	"zoneroller/cloud"
)

// Ledger is stored in the journal. The zero value has borrowed nothing, and has seen no reading.
type Ledger struct {
	// Borrowed is the part of desired capacity that is the roller's to give back.
	// Below zero, the roller has to add that much: it has paid twice, or the group keeps a recalled instance.
	Borrowed cloud.Units `json:"borrowed,omitempty"`
	// Expected is desired capacity after the roller's last write, or the last current reading.
	Expected cloud.Units `json:"expected,omitempty"`
	// Repaid is what the roller has decremented since the last current reading.
	Repaid cloud.Units `json:"repaid,omitempty"`
	// Recalled is what a reset has taken back from instances that still run.
	Recalled cloud.Units `json:"recalled,omitempty"`
	// Undercut is how far below the nodes with pods a write has left it that may have been stale.
	Undercut cloud.Units `json:"undercut,omitempty"`
	// Kept is what the group has been left because its pods needed it, since anyone else last set its size.
	// KeptAt is when that need was last found.
	Kept   cloud.Units `json:"kept,omitempty"`
	KeptAt time.Time   `json:"keptAt,omitzero"`
	// Cause is that of the last change by someone else, unless the roller has added to the group since.
	Cause Cause `json:"cause,omitempty"`
	// Open is set by the first current reading. Before that, Expected means nothing.
	Open bool `json:"open,omitempty"`
	// Members are the live instances with their weights, as last known.
	Members map[cloud.InstanceID]cloud.Units `json:"members,omitempty"`

	// Recent holds the instances that have just come or gone. A reading that says otherwise is stale.
	Recent map[cloud.InstanceID]Change `json:"recent,omitempty"`
	// Had holds the desired capacities on which someone may still act, and until when the group had each.
	Had map[cloud.Units]time.Time `json:"had,omitempty"`
	// Added is when the roller last added to the group.
	Added time.Time `json:"added,omitzero"`
	// Unexplained is when a reading first showed a rise that has yet to be booked.
	Unexplained time.Time `json:"unexplained,omitzero"`
	// Rose is when desired capacity rose, while no new instance shows that yet.
	Rose time.Time `json:"rose,omitzero"`
	// Fell is when someone else was seen to have lowered it.
	Fell time.Time `json:"fell,omitzero"`

	// Doubted is when it seemed to rise just after an instance had gone. That reading may be from between someone
	// else's termination and the roller's decrement, and then hides a surplus.
	Doubted time.Time `json:"doubted,omitzero"`

	// Raise and Terminations have been journalled, and not answered.
	Raise        Write                      `json:"raise,omitzero"`
	Terminations map[cloud.InstanceID]Write `json:"terminations,omitempty"`
}

// Change is an instance's arrival or departure.
type Change struct {
	Gone bool      `json:"gone,omitempty"`
	At   time.Time `json:"at"`
}

// Write is a request that changes desired capacity by Units, if it takes effect.
type Write struct {
	Units cloud.Units `json:"units"`
	At    time.Time   `json:"at"`
	// Own means that the units are the group's own, which its owners give up, and not borrowed ones.
	Own bool `json:"own,omitempty"`
	// Repeated is set for a raise that has been sent again. No refusal then says what became of the first.
	// Refused is set after one, and ends the repeats.
	Repeated bool `json:"repeated,omitempty"`
	Refused  bool `json:"refused,omitempty"`
}

// Clone returns a copy that shares nothing.
func (l Ledger) Clone() Ledger {
	l.Members, l.Recent, l.Terminations = maps.Clone(l.Members), maps.Clone(l.Recent), maps.Clone(l.Terminations)
	l.Had = maps.Clone(l.Had)
	return l
}

// Balanced reports whether nothing is owed either way, and no write is in doubt.
func (l *Ledger) Balanced() bool {
	return l.Borrowed == 0 && l.Undercut == 0 && l.Raise == Write{} && len(l.Terminations) == 0
}

// Own is the size that the group's owners want.
func (l *Ledger) Own() cloud.Units { return l.Expected - l.Borrowed }

// Owed is how far desired capacity has to be raised, beyond a raise under way, for the instances that have to stay.
func (l *Ledger) Owed() cloud.Units { return max(max(-l.Borrowed, l.Undercut)-l.Raise.Units, 0) }

// Live is the capacity of the live instances.
func (l *Ledger) Live() cloud.Units { return sum(slices.Collect(maps.Values(l.Members))) }

// Surplus is what the group holds beyond its desired capacity. AWS scales it in unless it is protected.
// Below zero, it is what the group has yet to launch.
func (l *Ledger) Surplus() cloud.Units { return l.Live() - l.Expected }

// Extra is the capacity that has to go for the group to be at its owners' size, whether or not it has launched yet.
func (l *Ledger) Extra() cloud.Units { return max(l.Surplus(), 0) + l.Borrowed }

// MayDecrement reports whether what is borrowed covers an instance, beside the terminations under way.
func (l *Ledger) MayDecrement(weight cloud.Units) bool {
	for _, t := range l.Terminations {
		if !t.Own {
			weight += t.Units
		}
	}
	return l.Borrowed >= weight
}

// MayKeep reports whether the group may end larger by an instance. That takes capacity which the roller added,
// and not an owner's wish for a smaller group. What a reset has recalled must fit under the maximum again.
func (l *Ledger) MayKeep(weight, maximum cloud.Units) bool {
	return l.Borrowed+l.Recalled >= weight && l.Expected+weight-l.Borrowed <= maximum
}

// Borrow takes capacity that the group has already for the roller's to give back.
func (l *Ledger) Borrow(weight cloud.Units) { l.Borrowed += weight }

// Keep leaves capacity to the group for good.
func (l *Ledger) Keep(weight cloud.Units) { l.Borrowed -= weight }

// NoteKept remembers that capacity was kept only because pods needed it.
func (l *Ledger) NoteKept(weight cloud.Units, at time.Time) { l.Kept, l.KeptAt = l.Kept+weight, at }

// Reclaim borrows again what was kept, so that it can be returned.
func (l *Ledger) Reclaim(weight cloud.Units) { l.Borrowed, l.Kept = l.Borrowed+weight, l.Kept-weight }

// Launched books an instance whose launch has raised desired capacity by units.
func (l *Ledger) Launched(id cloud.InstanceID, units cloud.Units, at time.Time) {
	l.add(units, at)
	put(&l.Members, id, units)
	put(&l.Recent, id, Change{At: at})
	l.outdateChanges()
}

// outdateChanges follows a write that a current reading has to show. Such a reading is later than any rise or fall.
func (l *Ledger) outdateChanges() { l.Rose, l.Fell = time.Time{}, time.Time{} }

// AskRaise books the intent to raise desired capacity further. Raised or RaiseRefused takes the answer, if one comes.
func (l *Ledger) AskRaise(units cloud.Units, at time.Time) {
	l.Raise = Write{Units: l.Raise.Units + units, At: at}
}

// RepeatRaise books another try at a raise that has had no answer. Desired capacity is absolute, so it counts once.
func (l *Ledger) RepeatRaise(at time.Time) { l.Raise.At, l.Raise.Repeated = at, true }

// Raised books the raise.
func (l *Ledger) Raised() {
	l.add(l.Raise.Units, l.Raise.At)
	l.Undercut = max(l.Undercut-l.Raise.Units, 0)
	l.Rose, l.Raise = l.Raise.At, Write{}
}

// RaiseRefused books that the last try at a raise had no effect, and reports whether the raise certainly had none.
func (l *Ledger) RaiseRefused() (void bool) {
	if l.Raise.Refused = true; l.Raise.Repeated {
		return false
	}
	l.Raise = Write{}
	return true
}

// AskTermination books the intent to terminate an instance, and to decrement desired capacity by units, which may be none.
func (l *Ledger) AskTermination(id cloud.InstanceID, units cloud.Units, at time.Time) {
	put(&l.Terminations, id, Write{Units: units, At: at})
}

// AskRemoval books the intent to terminate an instance that the group's owners have given up, and reports whether
// that decrements desired capacity. It does not if they have lowered that already.
func (l *Ledger) AskRemoval(id cloud.InstanceID, weight cloud.Units, at time.Time) (decrement bool) {
	surplus := l.Surplus()
	for other, t := range l.Terminations {
		surplus -= l.Members[other] - t.Units
	}
	if surplus >= weight {
		weight = 0
	}
	put(&l.Terminations, id, Write{Units: weight, At: at, Own: true})
	return weight > 0
}

// Terminated books the termination.
func (l *Ledger) Terminated(id cloud.InstanceID, at time.Time) {
	t := l.Terminations[id]
	l.expect(l.Expected-t.Units, at)
	if !t.Own {
		l.Borrowed, l.Repaid = l.Borrowed-t.Units, l.Repaid+t.Units
	}
	// A reading may lack a new instance by being older than it.
	if _, recent := l.Recent[id]; !recent {
		l.outdateChanges()
	}
	delete(l.Terminations, id)
	delete(l.Members, id)
	put(&l.Recent, id, Change{Gone: true, At: at})
}

// TerminationRefused forgets a termination that certainly had no effect.
func (l *Ledger) TerminationRefused(id cloud.InstanceID) { delete(l.Terminations, id) }

func (l *Ledger) add(units cloud.Units, at time.Time) {
	l.Borrowed, l.Added, l.Cause = l.Borrowed+units, at, ""
	l.expect(l.Expected+units, at)
}

func (l *Ledger) expect(desired cloud.Units, at time.Time) {
	if desired != l.Expected {
		put(&l.Had, l.Expected, at)
		l.Expected = desired
	}
}

func put[K comparable, V Change | Write | cloud.Units | time.Time](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}

func sum(units []cloud.Units) (total cloud.Units) {
	for _, u := range units {
		total += u
	}
	return total
}
