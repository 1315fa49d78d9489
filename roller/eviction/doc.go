// Package eviction decides which pods of a drain go next and how fast, and notes what became of them.
//
// A refusal by a budget or a webhook is a wait: the pod's room stays reserved, and it is asked for again every few
// seconds. Such pods are tried first. Their neighbours stay for two intervals, or half the drain timeout, and then go,
// because some operators open a budget only once those have left. A budget that stayed shut even then is remembered,
// and later drains move no neighbour while it is shut.
//
// To steer a pod, the nodes that would be wrong get the taint zoneroller/steer until its successor is bound: as
// PreferNoSchedule at first, and as NoSchedule for a shared volume or after a wrong landing.
//
// # Starting first
//
// One patch releases the pod from its ReplicaSet, by taking the label pod-template-hash off, records that in an
// annotation, and tells Argo CD not to prune it. A Deployment has one such pod at a time, and is never edited. The pod
// is evicted, under its budget, once its successor is Ready. A halt, an abort or a cleanup puts the label back, unless
// the ReplicaSet is gone or at zero. A pod whose second can have no room, or exceeds a quota, is evicted in the
// ordinary way. A Service that selects on the label loses the pod at its release.
//
// # Load balancers
//
// A node is excluded at its cordon, and ends no sooner than ROLLER_DEREGISTER_DELAY later. Under externalTrafficPolicy
// Local a pod is reached only through its own node, so the exclusion waits until another node has had a Ready pod of
// that Service for the same delay. The last target waits until there is another.
//
// The last Ready pod behind a webhook that reviews new pods is never down while other successors are created.
package eviction
