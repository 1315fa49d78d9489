// Package metrics is what the roller tells Prometheus. No label names a pod or a node.
package metrics

import (
	"net/http"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/samber/lo"

	"zoneroller/cloud"
)

// API is a service that the roller calls.
type API string

// The APIs.
const (
	AWS        API = "aws"
	Kubernetes API = "kubernetes"
)

// Metrics is safe for concurrent use.
type Metrics struct {
	catalog
	state *state
	// groups are those of the latest Publish.
	groups atomic.Pointer[[]cloud.GroupID]

	phases, passes                                               *prometheus.HistogramVec
	replaced, stalls, evictions, failedWrites, calls, callErrors *prometheus.CounterVec
	leader                                                       *prometheus.GaugeVec
}

// New returns metrics with a registry of their own.
func New(version string) *Metrics {
	m := &Metrics{catalog: catalog{registry: prometheus.NewRegistry()}}
	m.state = newState(&m.catalog)
	m.registry.MustRegister(m.state, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))

	m.phases = m.histogram("step_phase_duration_seconds",
		"Time that a step spent in a phase: launching, draining, watching, detaching, terminating or recovering.",
		[]float64{5, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 10800}, "group", "phase")
	m.replaced = m.counter("nodes_replaced_total", "Outdated nodes replaced.", "group")
	m.stalls = m.counter("stalls_total", "Times that a step lost its replacement and capacity was raised again.", "group")
	m.evictions = m.counter("evictions_total", "Eviction requests, by result: accepted or refused.", "group", "result")
	m.failedWrites = m.counter("failed_writes_total", "Changes to a group, its nodes or its journal that failed, by action.", "group", "action")
	m.calls = m.counter("api_calls_total", "Calls to an API (aws or kubernetes), failed or not.", "api", "operation")
	m.callErrors = m.counter("api_errors_total", "Calls to an API that failed.", "api", "operation")
	m.passes = m.histogram("pass_duration_seconds", "Time that one pass of the loop took.", prometheus.ExponentialBuckets(0.005, 4, 8))
	m.leader = m.gauge("leader", "1 on the replica that runs the loop, else 0.")
	m.SetLeader(false)
	m.gauge("build_info", "Always 1.", "version", "goversion").WithLabelValues(version, runtime.Version()).Set(1)
	return m
}

// Handler serves the metrics.
func (m *Metrics) Handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
}

// Publish replaces all gauges at once: a scrape sees the old ones or the new, never a mixture.
// The counters of a group that is no longer among them end too.
func (m *Metrics) Publish(gauges Gauges) {
	m.state.replace(gauges)
	current := lo.Map(gauges.Groups, func(g Group, _ int) cloud.GroupID { return g.ID })
	for _, gone := range lo.Without(lo.FromPtr(m.groups.Swap(&current)), current...) {
		for _, vector := range []*prometheus.MetricVec{
			m.phases.MetricVec, m.replaced.MetricVec, m.stalls.MetricVec, m.evictions.MetricVec, m.failedWrites.MetricVec,
		} {
			vector.DeletePartialMatch(prometheus.Labels{"group": label(gone)})
		}
	}
	for _, group := range gauges.Groups {
		// increase() misses the first event of a counter that was never scraped at zero.
		id := label(group.ID)
		m.replaced.WithLabelValues(id)
		m.stalls.WithLabelValues(id)
		m.evictions.WithLabelValues(id, evictionResult(true))
		m.evictions.WithLabelValues(id, evictionResult(false))
	}
}

// PhaseDone records how long a step was launching, draining, watching, detaching, terminating or recovering.
func (m *Metrics) PhaseDone(group cloud.GroupID, phase string, d time.Duration) {
	m.phases.WithLabelValues(label(group), phase).Observe(d.Seconds())
}

// Stalled counts a stall.
func (m *Metrics) Stalled(group cloud.GroupID) { m.stalls.WithLabelValues(label(group)).Inc() }

// Replaced counts a finished step.
func (m *Metrics) Replaced(group cloud.GroupID) { m.replaced.WithLabelValues(label(group)).Inc() }

// Evicted counts an eviction request.
func (m *Metrics) Evicted(group cloud.GroupID, accepted bool) {
	m.evictions.WithLabelValues(label(group), evictionResult(accepted)).Inc()
}

// WriteFailed counts a write that failed. The action is a fixed word, such as "terminate".
func (m *Metrics) WriteFailed(group cloud.GroupID, action string) {
	m.failedWrites.WithLabelValues(label(group), action).Inc()
}

// APICall counts a call. The operation must not name an object.
func (m *Metrics) APICall(api API, operation string, failed bool) {
	m.calls.WithLabelValues(string(api), operation).Inc()
	m.callErrors.WithLabelValues(string(api), operation).Add(oneIf(failed))
}

// SetLeader says whether this replica runs the loop.
func (m *Metrics) SetLeader(leader bool) { m.leader.WithLabelValues().Set(oneIf(leader)) }

// PassDone records how long a pass took.
func (m *Metrics) PassDone(d time.Duration) { m.passes.WithLabelValues().Observe(d.Seconds()) }

// label escapes a name that is not UTF-8, which Prometheus would refuse. Two names stay two.
func label[Name ~string](name Name) string {
	if utf8.ValidString(string(name)) {
		return string(name)
	}
	return strings.Trim(strconv.Quote(string(name)), `"`)
}

func evictionResult(accepted bool) string { return lo.Ternary(accepted, "accepted", "refused") }

func oneIf(condition bool) float64 { return lo.Ternary(condition, 1.0, 0.0) }
