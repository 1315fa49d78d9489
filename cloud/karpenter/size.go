package karpenter

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"zoneroller/cloud"
)

const mebibyte = 1 << 20

// size keeps the node large enough for needs, and within the pool's limits.
func (d *draft) size(needs corev1.ResourceList, now view) error {
	limits := d.pool.limits(now.in(d.pool.Name))
	if err := d.pool.checkLimits(limits, needs); err != nil {
		return err
	}
	if group := d.pool.class().Group; group == awsGroup || group == autoModeGroup {
		return d.capSize(limits)
	}
	return d.listTypes(needs, limits, now)
}

// capSize is for AWS, whose provider finds a type that fits the requests. It would round up past a limit, though.
func (d *draft) capSize(limits []cloud.Limit) error {
	for _, limit := range limits {
		var label string
		var unit int64
		switch limit.Resource {
		case corev1.ResourceCPU:
			label, unit = "instance-cpu", 1000
		case corev1.ResourceMemory:
			label, unit = "instance-memory", mebibyte
		default:
			continue
		}
		tooLarge := strconv.FormatInt(max(limit.Max-limit.Used, 0)/unit+1, 10)
		if !d.narrow(requirement{Key: d.pool.class().Group + "/" + label, Operator: corev1.NodeSelectorOpLt, Values: []string{tooLarge}}) {
			return d.pool.atLimit(limit.Resource)
		}
	}
	return nil
}

// listTypes is for a provider that, like kwok, takes the cheapest of the listed types and looks at nothing
// else. All that is known of a type comes from the claims that have it.
func (d *draft) listTypes(needs corev1.ResourceList, limits []cloud.Limit, now view) error {
	typeOf := func(m member) string { return m.Labels[corev1.LabelInstanceTypeStable] }
	seen := lo.UniqBy(lo.Filter(slices.Concat(now.members, now.ended), func(m member, _ int) bool {
		return m.launched() && typeOf(m) != "" && m.Spec.Class == d.pool.class()
	}), typeOf)
	allowed := lo.Filter(seen, func(m member, _ int) bool { return d.keepsType(m) })
	fitting := lo.Filter(allowed, func(m member, _ int) bool { return fits(needs, m.Status.Allocatable) })

	if len(fitting) == 0 {
		listed, _ := d.required.listed(corev1.LabelInstanceTypeStable)
		if untried := lo.Without(listed, lo.Map(seen, func(m member, _ int) string { return typeOf(m) })...); len(untried) > 0 {
			d.narrow(in(corev1.LabelInstanceTypeStable, untried...))
			return nil
		}
		if len(allowed) == 0 {
			return nil
		}
		fitting = []member{slices.MaxFunc(allowed, func(a, b member) int {
			return cmp.Compare(amount(a.Status.Allocatable, corev1.ResourceCPU), amount(b.Status.Allocatable, corev1.ResourceCPU))
		})}
	}
	types := lo.FilterMap(fitting, func(m member, _ int) (string, bool) {
		return typeOf(m), d.pool.checkLimits(limits, m.sizes()...) == nil
	})
	if len(types) == 0 {
		return d.pool.checkLimits(limits, fitting[0].sizes()...)
	}
	d.narrow(in(corev1.LabelInstanceTypeStable, types...))
	return nil
}

// describesType reports whether a label follows from the instance type.
func (d *draft) describesType(key string) bool {
	key = canonical(key)
	return key == corev1.LabelInstanceTypeStable || key == corev1.LabelArchStable || strings.HasPrefix(key, d.pool.class().Group+"/instance-")
}

// keepsType reports whether the requirements still allow the instance type of a claim.
func (d *draft) keepsType(m member) bool {
	return lo.EveryBy(d.required, func(r requirement) bool {
		value, labelled := m.Labels[r.Key]
		return !d.describesType(r.Key) || labelled && r.allows(value) || !labelled && !r.needsLabel()
	})
}

func fits(needs, allocatable corev1.ResourceList) bool {
	return lo.EveryBy(lo.Keys(needs), func(name corev1.ResourceName) bool { return amount(needs, name) <= amount(allocatable, name) })
}
