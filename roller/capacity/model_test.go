package capacity_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"zoneroller/cloud"
	"zoneroller/roller/capacity"
)

const lag = time.Minute

// model is a group with its owners, and a roller that keeps a ledger of it. All instances weigh 1.
type model struct {
	random *rand.Rand
	now    time.Time
	ledger capacity.Ledger
	// wanted is the size that the owners want, which the ledger is never told.
	wanted, desired cloud.Units
	instances       []cloud.InstanceID
	launched        int
	// read is desired capacity at the last current reading, and written what someone else has last made it.
	read, written cloud.Units
	// demand and unneeded are the traces that an autoscaler leaves in the cluster.
	demand   cloud.Units
	unneeded []cloud.InstanceID
	// past holds the group's earlier states, from which stale readings are taken.
	past  []capacity.Reading
	story []string
}

func newModel(seed uint64) *model {
	m := &model{random: rand.New(rand.NewPCG(seed, 0)), now: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)}
	m.wanted = cloud.Units(3 + m.random.IntN(5))
	m.desired = m.wanted
	m.backfill()
	m.settle()
	return m
}

func (m *model) tell(format string, args ...any) {
	m.story = append(m.story, fmt.Sprintf(format, args...))
}

func (m *model) launch() cloud.InstanceID {
	m.launched++
	id := cloud.InstanceID(fmt.Sprint("i-", m.launched))
	m.instances = append(m.instances, id)
	return id
}

// backfill launches up to desired capacity. It never scales in, since the instances are protected.
func (m *model) backfill() {
	for cloud.Units(len(m.instances)) < m.desired {
		m.launch()
	}
}

func (m *model) removeOldest() { m.instances = slices.Clone(m.instances[1:]) }

func (m *model) reading() capacity.Reading {
	r := capacity.Reading{Scaling: cloud.Scaling{Max: 100, Desired: m.desired}, At: m.now, Lag: lag, Demand: m.demand, Unneeded: m.unneeded}
	for _, id := range m.instances {
		r.Instances = append(r.Instances, cloud.Instance{ID: id, State: cloud.InService, Weight: 1})
	}
	return r
}

// readStale shows the ledger the group as it was a few seconds ago, or as it is.
func (m *model) readStale() {
	m.past = append(m.past, m.reading())
	m.now = m.now.Add(time.Second)
	r := m.past[m.random.IntN(len(m.past))]
	r.At = m.now
	m.ledger.Observe(r)
}

// settle lets every reading catch up, and reads.
func (m *model) settle() {
	for range 2 {
		m.now = m.now.Add(lag)
		m.ledger.Observe(m.reading())
	}
	m.now, m.demand, m.read, m.written = m.now.Add(lag), 0, m.desired, 0
	m.past = []capacity.Reading{m.reading()}
}

// answer is what becomes of a write.
type answer string

const (
	answered   answer = "answered"
	unanswered answer = "carried out but not answered"
	lost       answer = "lost"
	refused    answer = "refused"
)

func (m *model) pickAnswer() answer {
	return []answer{answered, answered, unanswered, lost, refused}[m.random.IntN(5)]
}

func (m *model) rollerLaunches() {
	m.tell("the roller launches")
	m.desired++
	m.ledger.Launched(m.launch(), 1, m.now)
}

func (m *model) rollerRaises() {
	fate := m.pickAnswer()
	m.tell("the roller raises: %s", fate)
	m.ledger.AskRaise(1, m.now)
	if fate == answered || fate == unanswered {
		m.desired++
		m.backfill()
	}
	switch fate {
	case answered:
		m.ledger.Raised()
	case refused:
		m.ledger.RaiseRefused()
	case unanswered, lost:
	}
}

func (m *model) rollerReturns() {
	if m.ledger.Extra() > 0 {
		m.terminate(m.pickAnswer())
	}
}

func (m *model) terminate(fate answer) {
	id, decrement := m.instances[0], cloud.Units(0)
	if m.ledger.MayDecrement(1) {
		decrement = 1
	}
	m.tell("the roller terminates %s and decrements by %d: %s", id, decrement, fate)
	m.ledger.AskTermination(id, decrement, m.now)
	if fate == answered || fate == unanswered {
		m.removeOldest()
		m.desired -= decrement
		m.backfill()
	}
	switch fate {
	case answered:
		m.ledger.Terminated(id, m.now)
	case refused:
		m.ledger.TerminationRefused(id)
	case unanswered, lost:
	}
}

func (m *model) autoscalerAdds() {
	m.tell("an autoscaler adds an instance")
	m.wanted++
	m.desired++
	m.demand++
	m.backfill()
}

func (m *model) autoscalerRemoves() {
	if m.wanted > 2 {
		m.tell("an autoscaler removes an instance")
		m.wanted--
		m.desired--
		m.unneeded = append(m.unneeded, m.instances[0])
		m.removeOldest()
	}
}

func (m *model) instanceDies() {
	m.tell("an instance dies")
	m.removeOldest()
	m.backfill()
}

func (m *model) terraformResets() {
	m.tell("Terraform resets desired capacity to %d", m.wanted)
	m.desired, m.written = m.wanted, m.wanted
}

// ownerSets writes a size that differs from the present one, and is no less than the owners had.
func (m *model) ownerSets() {
	size := m.wanted + cloud.Units(m.random.IntN(5))
	if size != m.desired {
		m.tell("an owner sets desired capacity to %d", size)
		m.wanted, m.desired, m.written, m.demand = size, size, size, 0
		m.backfill()
	}
}
