package capacity_test

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"zoneroller/cloud"
)

const seeds = 200

// play makes moves in a seeded order. Each is followed by stale readings, and then by a current one.
func play(seed uint64, check func(*model), moves ...func(*model)) *model {
	m := newModel(seed)
	for range 25 {
		moves[m.random.IntN(len(moves))](m)
		for range m.random.IntN(4) {
			m.readStale()
		}
		m.settle()
		check(m)
	}
	return m
}

var everyMove = []func(*model){
	(*model).rollerLaunches, (*model).rollerRaises, (*model).rollerReturns, (*model).rollerReturns,
	(*model).autoscalerAdds, (*model).autoscalerRemoves, (*model).instanceDies, (*model).terraformResets,
}

func (m *model) fail(t *testing.T, seed uint64, what string) {
	t.Helper()
	t.Fatalf("seed %d: %s\n%s\nwanted %d, desired %d, %d instances; the ledger is %+v",
		seed, what, strings.Join(m.story, "\n"), m.wanted, m.desired, len(m.instances), m.ledger)
}

func TestTheLedgerKnowsTheOwnersSize(t *testing.T) {
	for seed := range uint64(seeds) {
		play(seed, func(m *model) {
			if m.ledger.Expected-m.ledger.Borrowed != m.wanted {
				m.fail(t, seed, "the ledger has lost the owners' size")
			}
		}, everyMove...)
	}
}

func TestReturningWhatIsExtraLeavesTheOwnersSize(t *testing.T) {
	for seed := range uint64(seeds) {
		m := play(seed, func(*model) {}, everyMove...)
		for range m.ledger.Extra() {
			m.terminate(answered)
			m.settle()
		}
		if m.desired != m.wanted || cloud.Units(len(m.instances)) != m.wanted || !m.ledger.Balanced() {
			m.fail(t, seed, "the group is not back at its owners' size")
		}
	}
}

// The roller's own writes come in bursts, with no current reading in between.
func TestStaleReadingsNeverUndoTheRollersWrites(t *testing.T) {
	for seed := range uint64(seeds) {
		m := newModel(seed)
		for range 15 {
			if m.ledger.MayDecrement(1) && m.random.IntN(2) == 0 {
				m.terminate(answered)
			} else {
				m.rollerLaunches()
			}
			m.readStale()
			if m.ledger.Expected != m.desired || m.ledger.Borrowed != m.desired-m.wanted {
				m.fail(t, seed, "a stale reading has changed the books")
			}
		}
	}
}

func TestTheSameReadingTwiceBooksNothing(t *testing.T) {
	for seed := range uint64(seeds) {
		play(seed, func(m *model) {
			m.ledger.Observe(m.reading())
			before := m.ledger.Clone()
			arrived, current := m.ledger.Observe(m.reading())
			if !current || len(arrived) > 0 || !reflect.DeepEqual(before, m.ledger) {
				m.fail(t, seed, "the second reading has changed the books")
			}
		}, everyMove...)
	}
}

func TestTerminationsUnderWayCountAgainstWhatIsBorrowed(t *testing.T) {
	m := newModel(1)
	m.rollerLaunches()
	if !m.ledger.MayDecrement(1) || m.ledger.MayDecrement(2) {
		t.Fatal("one borrowed unit should cover one unit, and no more")
	}
	m.ledger.AskTermination("i-1", 1, m.now)
	if m.ledger.MayDecrement(1) {
		t.Error("one borrowed unit covers two terminations")
	}
}

func TestAResetCannotHaveTakenAProtectedInstance(t *testing.T) {
	for protected, borrowed := range map[bool]cloud.Units{true: 1, false: 0} {
		m := newModel(1)
		m.rollerLaunches()
		m.settle()
		m.autoscalerAdds()
		m.ledger.Observe(m.reading())
		last := len(m.instances) - 1
		gone := m.instances[last:]
		m.instances, m.desired, m.now = m.instances[:last], m.desired-1, m.now.Add(lag)
		reading := m.reading()
		if protected {
			reading.Protected = gone
		}
		m.ledger.Observe(reading)
		if m.ledger.Borrowed != borrowed {
			t.Errorf("a new instance goes with a decrement, protected=%t: %d is borrowed, not %d", protected, m.ledger.Borrowed, borrowed)
		}
	}
}

func TestALaterRaiseDoesNotHideAResetThatWasRead(t *testing.T) {
	m := newModel(1)
	m.rollerLaunches()
	last := len(m.instances) - 1
	added := []cloud.InstanceID{m.instances[last]}
	m.terraformResets()
	m.instances, m.now = m.instances[:last], m.now.Add(time.Second)
	reading := m.reading()
	reading.Added = added
	if _, current := m.ledger.Observe(reading); current {
		t.Fatal("a reading that may be older than the launch is taken for current")
	}
	m.autoscalerAdds()
	m.settle()
	if m.ledger.Expected-m.ledger.Borrowed != m.wanted {
		m.fail(t, 1, "the ledger has lost the owners' size")
	}
}

func TestAResetBesideALostInstanceIsNoScaleDown(t *testing.T) {
	m := newModel(1)
	m.rollerLaunches()
	m.settle()
	last := len(m.instances) - 1
	added := m.instances[last:]
	m.terraformResets()
	m.instances = m.instances[1:last]
	reading := m.reading()
	reading.Added = added
	m.ledger.Observe(reading)
	if m.ledger.Expected-m.ledger.Borrowed != m.wanted {
		m.fail(t, 1, "the ledger has lost the owners' size")
	}
}

// The loop plans again with the reading that it had before the launch.
func TestAnEarlierReadingMakesNoResetOfALostLaunch(t *testing.T) {
	m := newModel(1)
	earlier := m.reading()
	m.rollerLaunches()
	last := len(m.instances) - 1
	earlier.Added = []cloud.InstanceID{m.instances[last]}
	m.ledger.Observe(earlier)
	m.instances = m.instances[:last]
	m.backfill()
	m.settle()
	if m.ledger.Borrowed != 1 {
		m.fail(t, 1, "the backfill is not borrowed")
	}
}

func TestALaunchProtectedFromBirthIsNotTakenForUndone(t *testing.T) {
	m := newModel(1)
	stale := m.reading()
	m.rollerLaunches()
	last := len(m.instances) - 1
	stale.Added, stale.At = []cloud.InstanceID{m.instances[last]}, m.now.Add(time.Second)
	m.ledger.Observe(stale)
	m.instances, m.now = m.instances[:last], m.now.Add(lag)
	m.backfill()
	reading := m.reading()
	reading.ProtectsNew = true
	m.ledger.Observe(reading)
	if m.ledger.Borrowed != 1 {
		m.fail(t, 1, "the backfill is not borrowed")
	}
}

func TestAReadingThatShowsALaunchIsLaterThanAnEarlierFall(t *testing.T) {
	m := newModel(1)
	m.autoscalerRemoves()
	m.ledger.Observe(m.reading())
	m.rollerLaunches()
	m.autoscalerAdds()
	if _, current := m.ledger.Observe(m.reading()); !current {
		m.fail(t, 1, "the reading is taken for one from before the fall")
	}
}
