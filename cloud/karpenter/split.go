package karpenter

import (
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
)

// lossRemembered outlasts the pauses between launches, and lets a passing shortage be forgotten.
const lossRemembered = time.Hour

// splits are how many nodes one node's pods may be spread over.
var splits = []int64{1, 2, 4, 8}

// lossesBeforeSplit is how many claims have to be lost in a zone before their size is doubted without other cause.
const lossesBeforeSplit = 3

// share is what the claim asks for. That is everything, unless the pool may have no instance type as large: it has
// never had the old node's, or has dropped it, or claims are lost again and again. Karpenter deletes such a claim just
// as it does in a shortage, so the only way to tell is to ask for less.
// The planner sees the smaller node, and launches more.
//
// The share whose last failure is oldest goes next, so once the smallest has failed, the whole is tried again.
func (d *draft) share(launch cloud.Launch, old *member, now view) corev1.ResourceList {
	if launch.Whole || len(launch.Pods) == 0 {
		return sizable(launch)
	}
	lost := unbroken(lo.Filter(now.lost, func(m member, _ int) bool { return m.pool() == d.pool.Name && m.zone() == string(launch.Zone) }))
	if old != nil && d.keepsType(*old) && len(lost) < lossesBeforeSplit {
		return launch.Needs.List()
	}
	lastFailed := func(share cluster.Resources) (last time.Time) {
		for _, m := range lost {
			asked := cluster.ResourcesOf(m.Spec.Resources.Requests)
			if asked.MilliCPU <= share.MilliCPU && asked.Memory <= share.Memory {
				last = lo.Latest(last, m.gone)
			}
		}
		return last
	}
	shares := lo.Map(splits, func(parts int64, _ int) cluster.Resources { return partOf(launch, parts) })
	return slices.MinFunc(shares, func(a, b cluster.Resources) int { return lastFailed(a).Compare(lastFailed(b)) }).List()
}

// unbroken returns the losses since the last long pause between two.
func unbroken(lost []member) []member {
	slices.SortFunc(lost, func(a, b member) int { return b.gone.Compare(a.gone) })
	next := time.Now()
	for i, m := range lost {
		if next.Sub(m.gone) >= lossRemembered {
			return lost[:i]
		}
		next = m.gone
	}
	return lost
}

// sizedBy are the domains of the extended resources by which Karpenter's AWS provider chooses an instance type.
var sizedBy = []string{"nvidia.com", "amd.com", "habana.ai", "aws.amazon.com", "vpc.amazonaws.com"}

// sizable leaves out what only an agent on the node offers, unless a pod asks for it. No instance type would seem to have it.
func sizable(launch cloud.Launch) corev1.ResourceList {
	needs := launch.Needs
	needs.Extended = lo.PickBy(needs.Extended, func(name corev1.ResourceName, _ int64) bool {
		domain, _, _ := strings.Cut(string(name), "/")
		return slices.Contains(sizedBy, domain) || slices.ContainsFunc(launch.Pods, func(pod *cluster.Pod) bool { return pod.Requests.Extended[name] > 0 })
	})
	return needs.List()
}

// partOf is what each of so many nodes needs: the DaemonSets, and an equal part of the pods, or the largest pod.
func partOf(launch cloud.Launch, parts int64) cluster.Resources {
	part := launch.Needs.List()
	requests := lo.Map(launch.Pods, func(pod *cluster.Pod, _ int) corev1.ResourceList { return pod.Requests.List() })
	for name, quantity := range part {
		amounts := lo.Map(requests, func(list corev1.ResourceList, _ int) int64 { return amount(list, name) })
		all := lo.Sum(amounts)
		left := amount(part, name) - all + max((all+parts-1)/parts, lo.Max(amounts))
		if name == corev1.ResourceCPU {
			quantity.SetMilli(left)
		} else {
			quantity.Set(left)
		}
		part[name] = quantity
	}
	return cluster.ResourcesOf(part)
}
