package placement

import (
	"maps"

	corev1 "k8s.io/api/core/v1"

	"zoneroller/internal/cluster"
)

// slotPrefix makes a driver's attachment slots a resource like any other.
const slotPrefix = "slots:"

// load is an upper bound on what some pods ask for.
type load struct {
	pods   int64
	shares map[corev1.ResourceName]share
}

type share struct{ total, largest int64 }

// demand holds what a pod asks for, and no zeros.
func (ro *roster) demand(r *resident) map[corev1.ResourceName]int64 {
	demand := map[corev1.ResourceName]int64{
		corev1.ResourceCPU: r.Requests.MilliCPU, corev1.ResourceMemory: r.Requests.Memory,
		corev1.ResourceEphemeralStorage: r.Requests.Storage, corev1.ResourcePods: r.Requests.Pods,
	}
	maps.Copy(demand, r.Requests.Extended)
	for _, mt := range ro.needs(r).mounts {
		if driver := mt.driver(); driver != "" {
			demand[corev1.ResourceName(slotPrefix+driver)]++
		}
	}
	maps.DeleteFunc(demand, func(_ corev1.ResourceName, amount int64) bool { return amount == 0 })
	return demand
}

// slack is how much of a resource the node has left once it has the pod.
func (m *Model) slack(r *mover, h *host, name corev1.ResourceName) int64 {
	switch name {
	case corev1.ResourceCPU:
		return h.room().MilliCPU - r.Requests.MilliCPU
	case corev1.ResourceMemory:
		return h.room().Memory - r.Requests.Memory
	case corev1.ResourceEphemeralStorage:
		return h.room().Storage - r.Requests.Storage
	case corev1.ResourcePods:
		return h.room().Pods - r.Requests.Pods
	}
	if amount, ok := r.Requests.Extended[name]; ok {
		return h.room().Extended[name] - amount
	}
	return m.spareSlots(r.resident, h, cluster.Driver(name[len(slotPrefix):]))
}

func (l *load) add(demand map[corev1.ResourceName]int64) {
	l.pods++
	if l.shares == nil {
		l.shares = map[corev1.ResourceName]share{}
	}
	for name, amount := range demand {
		l.shares[name] = share{l.shares[name].total + amount, max(l.shares[name].largest, amount)}
	}
}

// times returns a new load of n times as many pods of the same sizes.
func (l *load) times(n int64) load {
	more := load{n * l.pods, maps.Clone(l.shares)}
	for name, s := range l.shares {
		more.shares[name] = share{n * s.total, s.largest}
	}
	return more
}

// within compares only the resources in the demand, since a pod is indifferent to the rest.
func (l *load) within(bound *load, demand map[corev1.ResourceName]int64) bool {
	for name := range demand {
		if have, most := l.shares[name], bound.shares[name]; have.total > most.total || have.largest > most.largest {
			return false
		}
	}
	return l.pods <= bound.pods
}
