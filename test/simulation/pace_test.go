package simulation

import "time"

const (
	readyTimeout = 90 * time.Second
	stallTimeout = 20 * time.Second
	drainTimeout = 40 * time.Second
	// maxStaleness is well under the stall timeout, as it is on AWS.
	maxStaleness = 3 * time.Second
)

// setPace keeps the proportions of real life: a node boots within a few passes, and AZRebalance is slower than an outage.
func (r *roll) setPace() {
	r.Compress()
	r.Env["ROLLER_INTERVAL"], r.Env["ROLLER_STALL_TIMEOUT"] = "20s", stallTimeout.String()
	r.Env["ROLLER_READY_TIMEOUT"], r.Env["ROLLER_DRAIN_TIMEOUT"] = readyTimeout.String(), drainTimeout.String()
	r.Env["ROLLER_READ_LAG"] = stallTimeout.String()
	r.Env["ROLLER_JOB_TIMEOUT"] = "30s"
	r.Env["ROLLER_DEREGISTER_DELAY"] = oneOf(r.dice, "0s", "0s", "2s")
	r.Timing.Boot = time.Duration(r.between(2, 6)) * time.Second
	r.Timing.Detach = oneOf(r.dice, 700*time.Millisecond, 3*time.Second)
	r.Timing.Restart = oneOf(r.dice, 500*time.Millisecond, 5*time.Second)
	r.Timing.Rebalance = 90 * time.Second
	r.Limits.Silence = 2 * time.Minute
	if r.chance(20) {
		r.WatchLag = time.Duration(r.between(100, 1500)) * time.Millisecond
		r.tally.Faults["watch-lag"]++
	}
	r.Note("nodes boot in %s, and watches lag by %s", r.Timing.Boot, r.WatchLag)
}
