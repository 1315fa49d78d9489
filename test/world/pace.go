package world

import (
	"maps"
	"time"

	"github.com/samber/lo"

	"zoneroller/test/account"
)

// Timing is how long things take.
type Timing struct {
	account.Timing
	Boot     time.Duration // from launch until the node is Ready
	Driver   time.Duration // from Ready until the EBS driver registers
	Attach   time.Duration
	Detach   time.Duration
	PodStart time.Duration
	PodStop  time.Duration
	Restart  time.Duration // until a killed roller runs again
}

// Limits say how long a test waits. They are generous, and assert no speed.
type Limits struct {
	Wait          time.Duration // for anything that a scenario awaits
	Unschedulable time.Duration // for the successor of an evicted pod
	Silence       time.Duration // for a roll that neither moves nor says why
	Aftermath     time.Duration // for which workloads have to stay healthy after a success
	Evictions     int           // of one pod and its successors, unless an outsider gives a new cause
}

// RealTiming is that of a real cluster. A world begins with it, and with the product's own defaults.
var RealTiming = Timing{
	Timing: account.Timing{Pending: 30 * time.Second, Shutdown: time.Minute, React: 10 * time.Second, Rebalance: 5 * time.Minute},
	Boot:   2 * time.Minute, Driver: 10 * time.Second, Attach: 5 * time.Second, Detach: 10 * time.Second,
	PodStart: 10 * time.Second, PodStop: 5 * time.Second, Restart: 10 * time.Second,
}

var realLimits = Limits{Wait: 2 * time.Hour, Unschedulable: time.Minute, Silence: 20 * time.Minute, Aftermath: 10 * time.Minute, Evictions: 5}

// Compress has what takes minutes on AWS take seconds, and shortens the product's timeouts to match.
// It is for worlds that run on real time, or are played very often. It comes before anything else.
func (w *World) Compress() {
	const ms = time.Millisecond
	maps.Copy(w.Env, map[string]string{
		"ROLLER_INTERVAL": "1s", "ROLLER_STALL_TIMEOUT": "5s", "ROLLER_READY_TIMEOUT": "30s", "ROLLER_DRAIN_TIMEOUT": "40s",
		"ROLLER_SOAK": "0s", "ROLLER_READ_LAG": "5s", "ROLLER_DEREGISTER_DELAY": "0s",
	})
	w.Timing = Timing{
		Timing: account.Timing{Pending: 700 * ms, Shutdown: 1000 * ms, React: 200 * ms, Rebalance: 2000 * ms},
		Boot:   2000 * ms, Driver: 500 * ms, Attach: 100 * ms, Detach: 700 * ms, PodStart: 200 * ms, PodStop: 200 * ms, Restart: 500 * ms,
	}
	w.Beat = time.Second
	w.Limits = Limits{Wait: 5 * time.Minute, Unschedulable: 5 * time.Second, Silence: time.Minute, Evictions: 5}
}

// AWhile is many passes of the roller. It is longer than its stall timeout, and shorter than its other timeouts.
func (w *World) AWhile() time.Duration {
	if stall, set := w.Env["ROLLER_STALL_TIMEOUT"]; set {
		return lo.Must(time.ParseDuration(stall)) * 7 / 5
	}
	return 11 * time.Minute
}
