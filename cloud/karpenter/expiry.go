package karpenter

import (
	"slices"
	"time"

	"zoneroller/cloud"
	"zoneroller/internal/reason"
)

// life is zero for a claim that never expires.
func (claim *nodeClaim) life() (born, expires time.Time) {
	long, err := time.ParseDuration(claim.Spec.ExpireAfter) // "Never" is no duration.
	if err != nil || claim.CreationTimestamp.IsZero() {
		return time.Time{}, time.Time{}
	}
	return claim.CreationTimestamp.UTC(), claim.CreationTimestamp.UTC().Add(long)
}

// expiring reports whether an instance is in the last tenth of its life.
func expiring(i cloud.Instance) bool {
	return !i.Expires.IsZero() && i.State != cloud.Leaving && time.Until(i.Expires) <= i.Expires.Sub(i.Born)/10
}

// leaveDrift keeps the roller off the drifted nodes of a pool whose budget is open, since Karpenter replaces those.
// No budget covers an expiry, so while one is near the pool is not held: its drift is left out instead.
func leaveDrift(group *cloud.Group, open reason.Reason) {
	if !open.Holds() || group.StandBack.Holds() || !slices.ContainsFunc(group.Instances, func(i cloud.Instance) bool { return i.Drift != "" }) {
		return
	}
	if !slices.ContainsFunc(group.Instances, expiring) {
		group.StandBack = open
		return
	}
	group.Warnings = append(group.Warnings, open)
	for i := range group.Instances {
		group.Instances[i].Drift = ""
	}
}
