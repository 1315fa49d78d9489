package karpenter

import (
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
)

func newGroup(pool knownPool, class nodeClass, now view) cloud.Group {
	members := now.in(pool.Name)
	group := cloud.Group{
		Created:        pool.CreationTimestamp.UTC(),
		StandBack:      pool.cannotLaunch(),
		Revision:       pool.revision(class),
		Instances:      lo.Map(members, func(m member, _ int) cloud.Instance { return m.instance(pool) }),
		Zones:          pool.zones(class, now),
		LaunchesInZone: true,
		Limits:         pool.limits(members),
		KeepAnnotation: cloud.DoNotDisrupt,
		Template:       pool.template(),
		Overrides:      map[string]string{},
	}
	for key, value := range pool.Annotations {
		if name, ok := strings.CutPrefix(key, ownPrefix); ok {
			group.Overrides[name] = value
		} else {
			group.OtherKeys = append(group.OtherKeys, key)
		}
	}
	slices.Sort(group.OtherKeys)
	leaveDrift(&group, pool.openBudget())
	return group
}

// cannotLaunch says why a claim made now would not be a sound member of the pool.
func (pool *nodePool) cannotLaunch() reason.Reason {
	switch {
	case pool.Spec.Replicas != nil:
		return reason.StaticPool.Because("%s is static, so Karpenter would delete a replacement as surplus", pool.id()).
			Fix("leave it out of ROLLER_NODEPOOLS, and let Karpenter handle its drift")
	case !pool.Status.Conditions.holds("Ready") && !pool.settling():
		return reason.PoolNotReady.Because("%s is not ready: %s", pool.id(), lo.CoalesceOrEmpty(pool.Status.Conditions.get("Ready").Message, "Karpenter has not said why")).
			Fix("see kubectl describe nodepool %s, and its NodeClass", pool.Name)
	case pool.Annotations[hashAnnotation] == "" || pool.Annotations[hashVersionAnnotation] == "":
		return reason.PoolNotReady.Because("%s has no %s annotation, without which a new node would never drift", pool.id(), hashAnnotation).
			Fix("check that Karpenter is running")
	}
	return reason.Reason{}
}

// settling is true for the moment after an edit in which Karpenter has caught up with none or a part of it.
func (pool *nodePool) settling() bool {
	all := pool.Status.Conditions
	if seen := all.get("ValidationSucceeded"); seen.Status == metav1.ConditionTrue && 0 < seen.ObservedGeneration && seen.ObservedGeneration < pool.Generation {
		return true
	}
	return !all.holds("Ready") && all.holds("ValidationSucceeded") && all.holds("NodeClassReady")
}

// revision is Karpenter's hash of the template, and a checksum of what that hash leaves out.
func (pool *nodePool) revision(class nodeClass) cloud.Revision {
	rest := fmt.Append(nil, pool.Spec.Template.Spec.Requirements.merged(), class.generation, class.images)
	return cloud.Revision(fmt.Sprintf("%s-%08x", shortHash(pool.Annotations[hashAnnotation]), crc32.ChecksumIEEE(rest)))
}

// zones is nil when nothing restricts them. A pool that only excludes zones is taken to allow the others that have claims.
func (pool *nodePool) zones(class nodeClass, now view) []cluster.Zone {
	required := pool.requirements()
	names, listed := required.listed(corev1.LabelTopologyZone)
	switch {
	case len(class.subnets) > 0:
		names = lo.FilterMap(class.subnets, func(s subnet, _ int) (string, bool) {
			return s.Zone, s.ZoneID == "" || required.allows(zoneIDLabel, s.ZoneID)
		})
	case listed:
	case slices.ContainsFunc(required.on(corev1.LabelTopologyZone), func(r requirement) bool { return r.Operator == corev1.NodeSelectorOpNotIn }):
		names = lo.Map(now.members, func(m member, _ int) string { return m.zone() })
	default:
		return nil
	}
	zones := lo.FilterMap(lo.Uniq(names), func(name string, _ int) (cluster.Zone, bool) {
		return cluster.Zone(name), name != "" && required.allows(corev1.LabelTopologyZone, name)
	})
	slices.Sort(zones)
	return zones
}

func (pool *nodePool) template() cloud.Template {
	spec, required, labels := pool.Spec.Template.Spec, pool.requirements(), pool.labels()
	for _, key := range required.keys() {
		if value, ok := required.only(key); ok {
			labels[key] = value
		}
	}
	return cloud.Template{Labels: labels, Annotations: pool.Spec.Template.Metadata.Annotations, Taints: spec.Taints, StartupTaints: spec.StartupTaints}
}
