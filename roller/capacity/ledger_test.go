package capacity_test

import (
	"reflect"
	"strings"
	"testing"

	"zoneroller/cloud"
	"zoneroller/roller/capacity"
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
	(*model).autoscalerAdds, (*model).autoscalerRemoves, (*model).instanceDies, (*model).terraformResets, (*model).ownerSets,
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

// Each pair of moves falls between two readings. A write cannot be told from none if it leaves desired capacity where
// the roller had, nor from a reset or a removal if the instance that goes beside it makes it look just like one.
func TestTheOwnersSizeIsNeverUnderrated(t *testing.T) {
	others := []func(*model){(*model).autoscalerAdds, (*model).autoscalerRemoves, (*model).instanceDies, (*model).terraformResets, (*model).ownerSets}
	for seed := range uint64(3 * seeds) {
		m := newModel(seed)
		for range 1 + m.random.IntN(3) {
			m.rollerLaunches()
		}
		m.settle()
		others[m.random.IntN(len(others))](m)
		[]func(*model){(*model).instanceDies, (*model).terraformResets, (*model).ownerSets, (*model).rollerReturns}[m.random.IntN(4)](m)
		likeReset := m.desired == m.ledger.Own() && m.written == m.desired+1
		likeRemoval := m.written == m.read-1 && m.written > m.ledger.Own() && len(m.instances) == int(m.written)
		invisible := m.written == m.read || likeReset || likeRemoval
		if m.settle(); m.ledger.Own() < m.wanted && !invisible {
			m.fail(t, seed, "the group would end too small")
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
			news, current := m.ledger.Observe(m.reading())
			if !current || !reflect.DeepEqual(news, capacity.News{}) || !reflect.DeepEqual(before, m.ledger) {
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
