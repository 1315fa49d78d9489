// Package world runs the roller, as a black box, against a cluster and a modelled AWS account, and
// judges its promises from outside. See test/README.md.
package world

import (
	"context"
	"fmt"
	"net/http"
	"runtime/debug"
	"sync"
	"time"

	core "k8s.io/api/core/v1"

	"zoneroller/test/account"
	"zoneroller/test/alarm"
	"zoneroller/test/kube"
)

// The zones of the account.
const (
	A = account.Region + "a"
	B = account.Region + "b"
	C = account.Region + "c"
)

// The namespaces of the workloads, and of the roller's records.
const (
	Namespace       = "default"
	RollerNamespace = "kube-system"
)

// World is one run of a scenario.
//
// One lock guards it all. The scenario holds that lock except while it waits, and hooks run under
// it, so neither needs any locking of its own. Hooks must not wait.
type World struct {
	kube.Cluster
	AWS *account.Account
	// Env is the environment of the next roller or command to start.
	Env    map[string]string
	Timing Timing
	// Beat is ROLLER_INTERVAL as the world's pace has it: the unit for what a scenario does at either pace.
	Beat   time.Duration
	Limits Limits
	// Web answers the roller's gates and notifications, on the embedded plane.
	Web http.RoundTripper
	// Intercept, unless nil, decides the fate of each of the roller's requests.
	Intercept func(Request) Fate
	// WatchLag delays all that the watches opened from now on deliver, so that informers are stale.
	WatchLag time.Duration
	// Writes counts the roller's successful writes, other than leases and events.
	Writes int
	// Moves lists the evictions that were accepted.
	Moves []Move
	// Log holds what the roller has logged.
	Log []Line

	mu    sync.Mutex
	plane plane
	tag   uint32
	// virtual is true on virtual time, where seed decides how goroutines interleave.
	virtual   bool
	seed      uint64
	processes int
	clock     alarm.Clock
	poked     chan struct{}
	changed   chan struct{} // closed, and replaced, when a waiter should look again
	ctx       context.Context
	running   sync.WaitGroup
	groups    []*Group
	replicas  []*Replica
	killable  *Running      // by CrashAfterWrite
	outage    chan struct{} // closed during an outage of the API server
	wanted    map[string]int
	failures  []func(*core.Pod) (Failure, bool)
	failed    map[string]bool // by node
	hooks
	machines
	books
	transcript
}

// plane is what differs between the embedded control plane and a real one.
type plane interface {
	kube.Cluster
	// reconcile runs whatever controllers the plane lacks, and reports whether anything has changed
	// since the last call.
	reconcile() bool
	// fresh is a view in which the given kinds are not behind, for a verdict to rest on.
	fresh(kinds ...*kube.Kind) kube.View
	// admit has evictions reviewed from now on. The review returns a denial's message, or nothing.
	admit(review func(*core.Pod) string)
	// api carries requests to the API server.
	api() http.RoundTripper
	// execute runs the product until it exits or ctx ends, and returns its exit code.
	execute(ctx context.Context, p *process) int
}

// Outcome is what a run amounts to.
type Outcome struct {
	// Faults lists broken promises and unmet expectations.
	Faults     []string
	Transcript string
	Writes     int
}

// TB is the part of testing.TB that a verdict needs.
type TB interface {
	Helper()
	Errorf(format string, args ...any)
}

// Check fails a test, with the transcript, if the run had faults.
func (o Outcome) Check(t TB) {
	t.Helper()
	if len(o.Faults) > 0 {
		t.Errorf("%s\n%d faults, the first being: %s", o.Transcript, len(o.Faults), o.Faults[0])
	}
}

func newWorld(tag uint32) *World {
	w := &World{
		// A Lease is renewed every few seconds, which would be most of the work of a world that lasts for hours.
		Env: map[string]string{
			"ROLLER_LEADER_ELECT": "false", "ROLLER_NAMESPACE": RollerNamespace,
			"ROLLER_HTTP_ADDR": "127.0.0.1:0", "AWS_REGION": account.Region, "AWS_EC2_METADATA_DISABLED": "true",
		},
		Timing: RealTiming, Beat: 30 * time.Second, Limits: realLimits,
		tag: tag, poked: make(chan struct{}, 1), changed: make(chan struct{}), outage: make(chan struct{}),
		wanted: map[string]int{}, failed: map[string]bool{}, machines: newMachines(), books: newBooks(), transcript: transcript{began: time.Now()},
	}
	if tag != 0 { // a real control plane runs on real time
		w.Compress()
	}
	w.AWS = account.New(&w.Timing.Timing, observer{w}, tag)
	return w
}

// abandon ends a scenario whose expectation failed.
type abandon struct{}

func (w *World) run(p plane, scenario func(*World)) Outcome {
	ctx, stop := context.WithCancel(context.Background())
	w.plane, w.Cluster, w.ctx = p, p, ctx
	w.mu.Lock()
	w.running.Go(w.turn)
	w.install()
	w.play(scenario)
	if len(w.faults) > 0 {
		w.noteState()
	}
	outcome := Outcome{Faults: w.faults, Transcript: w.text.String(), Writes: w.Writes}
	stop()
	w.mu.Unlock()
	w.running.Wait()
	return outcome
}

func (w *World) play(scenario func(*World)) {
	defer func() {
		if r := recover(); r != nil && r != (abandon{}) {
			w.Fault("the scenario panicked: %v\n%s", r, debug.Stack())
		}
	}()
	scenario(w)
	w.judgeHarm()
	w.awaitAftermath()
}

// turn is the world's one loop. It sleeps until something changes or a delay runs out.
func (w *World) turn() {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-w.ctx.Done():
			return
		case <-w.poked:
		case <-timer.C:
		}
		w.stagger("world")
		w.mu.Lock()
		for again := w.ctx.Err() == nil; again; {
			w.clock.Begin()
			w.pass()
			again = w.plane.reconcile()
		}
		if timer.Stop(); !w.clock.Next().IsZero() {
			timer.Reset(time.Until(w.clock.Next()))
		}
		w.announce()
		w.mu.Unlock()
	}
}

func (w *World) pass() {
	for _, controller := range w.controllers {
		controller(&w.clock)
	}
	w.AWS.Advance(&w.clock)
	w.runMachines()
	w.runKubelets()
	w.runDriver()
	w.watchSuccessors(w)
	w.watchAftermath()
	w.watchSilence()
}

func (w *World) poke() {
	select {
	case w.poked <- struct{}{}:
	default:
	}
}

func (w *World) announce() {
	close(w.changed)
	w.changed = make(chan struct{})
}

// unlocked lets the world move while wait runs.
func (w *World) unlocked(wait func()) {
	w.poke()
	w.mu.Unlock()
	defer w.mu.Lock()
	wait()
	w.stagger("wake")
}

// Sleep lets time pass.
func (w *World) Sleep(d time.Duration) { w.unlocked(func() { time.Sleep(d) }) }

// Until waits for a condition, and reports whether it came within the limit. Any fault ends the
// scenario here, so that the transcript ends near its cause.
func (w *World) Until(limit time.Duration, done func() bool) bool {
	deadline := time.NewTimer(limit)
	defer deadline.Stop()
	w.poke()
	for expired := false; !done(); {
		if len(w.faults) > 0 {
			panic(abandon{})
		}
		if expired {
			return false
		}
		changed := w.changed
		w.mu.Unlock()
		select {
		case <-changed:
		case <-deadline.C:
			expired = true
		}
		w.stagger("scenario")
		w.mu.Lock()
	}
	return true
}

// Await ends the scenario unless a condition comes to hold.
func (w *World) Await(what string, done func() bool) {
	if !w.Until(w.Limits.Wait, done) {
		w.Fault("waited %s in vain until %s", w.Limits.Wait, what)
		panic(abandon{})
	}
}

// Expect records a fault unless ok.
func (w *World) Expect(ok bool, format string, args ...any) {
	if !ok {
		w.Fault("expected: %s", fmt.Sprintf(format, args...))
	}
}
