package metrics

import (
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
)

// Gauges are the state of every roll after a pass.
type Gauges struct {
	Groups   []Group
	Stranded map[reason.Code]int
}

// Group is the state of one group's roll.
type Group struct {
	ID      cloud.GroupID
	Nodes   map[NodeKey]int
	Blocked map[reason.Code]int
	// Held is why the group does not roll, if so.
	Held            reason.Code
	Halted, Rolling bool
	// LastProgress is zero when there has been none.
	LastProgress time.Time
	// Deadline is the nearest by which one of its nodes has to be gone, or zero.
	Deadline time.Time
	// DeadlineMissed is true if that one or a later will be missed as things stand.
	DeadlineMissed bool
}

// NodeKey is what nodes are counted by.
type NodeKey struct {
	Zone cluster.Zone
	// State is current, outdated, blocked or replacing.
	State string
}

// state collects the samples of the latest Publish, so a series ends when its subject does.
type state struct {
	nodes, blocked, held, halted, rolling, progress, deadline, missed, stranded *prometheus.Desc

	samples atomic.Pointer[samples]
}

func newState(c *catalog) *state {
	s := &state{
		nodes:    c.published("nodes", "Nodes by state: current, outdated, blocked or replacing. Each node is in one state.", "group", "zone", "state"),
		blocked:  c.published("blocked_nodes", "Outdated nodes that cannot be replaced, by reason.", "group", "reason"),
		rolling:  c.published("group_rolling", "1 while the group is rolling, else 0.", "group"),
		halted:   c.published("group_halted", "1 while the group's revision is halted, else 0.", "group"),
		held:     c.published("group_held", "1 while something keeps the whole group from rolling, else absent.", "group", "reason"),
		progress: c.published("last_progress_timestamp_seconds", "Unix time at which the group's roll last moved on.", "group"),
		deadline: c.published("deadline_timestamp_seconds", "Unix time of the nearest deadline of the group's nodes, else absent.", "group"),
		missed:   c.published("deadline_missed", "1 while a deadline of the group's has passed or will be missed as things stand, else 0.", "group"),
		stranded: c.published("stranded_pods", "Pods that cannot start because of where their volumes or peers are, by reason.", "reason"),
	}
	s.replace(Gauges{})
	return s
}

func (s *state) replace(gauges Gauges) {
	var next samples
	for _, group := range gauges.Groups {
		id := label(group.ID)
		for key, count := range group.Nodes {
			next.add(s.nodes, float64(count), id, label(key.Zone), key.State)
		}
		for code, count := range group.Blocked {
			next.add(s.blocked, float64(count), id, string(code))
		}
		next.add(s.rolling, oneIf(group.Rolling), id)
		next.add(s.halted, oneIf(group.Halted), id)
		next.add(s.missed, oneIf(group.DeadlineMissed), id)
		if !group.Deadline.IsZero() {
			next.add(s.deadline, float64(group.Deadline.Unix()), id)
		}
		if group.Held != "" {
			next.add(s.held, 1, id, string(group.Held))
		}
		if !group.LastProgress.IsZero() {
			next.add(s.progress, float64(group.LastProgress.Unix()), id)
		}
	}
	for code, count := range gauges.Stranded {
		next.add(s.stranded, float64(count), string(code))
	}
	s.samples.Store(&next)
}

func (s *state) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{s.nodes, s.blocked, s.held, s.halted, s.rolling, s.progress, s.deadline, s.missed, s.stranded} {
		out <- desc
	}
}

func (s *state) Collect(out chan<- prometheus.Metric) {
	for _, sample := range *s.samples.Load() {
		out <- sample
	}
}

type samples []prometheus.Metric

func (s *samples) add(desc *prometheus.Desc, value float64, labels ...string) {
	*s = append(*s, prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...))
}
