package doctor

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/samber/lo"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/internal/settings"
)

func (d Doctor) checkGroup(ctx context.Context, g cloud.Group, all []cloud.Group, site site) (checks []Check) {
	if g.Unread.Holds() {
		why := g.Unread
		why.Remedy = cmp.Or(why.Remedy, "run doctor again, and check the network if this lasts")
		return []Check{aboutAccess.because(Failed, why)}
	}
	policy, err := d.Settings.For(g.Overrides, g.OtherKeys...)
	if err != nil {
		checks = append(checks, aboutSettings.failed("%v", err).fix("correct or remove that tag or annotation"))
	}
	if name := policy.ReplaceWith; name != "" && lo.CountBy(all, func(other cloud.Group) bool { return other.ID != g.ID && answersTo(other, name) }) != 1 {
		checks = append(checks, aboutSettings.failed("zoneroller/replace-with is %q, which is not the name of one other group among those selected", name).
			fix("correct or remove that tag or annotation"))
	}
	if g.ID.Kind() == cloud.NodePool {
		g.StandBack = cmp.Or(g.StandBack, d.Pools.OpenBudget(g.ID))
	}
	g.Warnings = lo.Without(g.Warnings, site.noEvents)
	checks = append(checks, checkOthers(g)...)
	if d.Kube != nil {
		checks = append(checks, checkNodes(g, site))
	}
	if g.ID.Kind() == cloud.NodePool {
		return append(checks, checkLimits(g, policy), d.checkClaim(ctx, g, policy))
	}
	return append(checks, d.checkScalingGroup(ctx, g, policy)...)
}

func answersTo(g cloud.Group, name string) bool {
	return g.Unread.Code != reason.GroupMissing && (string(g.ID) == name || g.ID.Name() == name || slices.Contains(g.Aliases, name))
}

// checkOthers looks for whatever else replaces the group's nodes, or would make the roller stand back.
func checkOthers(g cloud.Group) (checks []Check) {
	if g.StandBack.Holds() {
		checks = append(checks, aboutOthers.because(Failed, g.StandBack))
	}
	for _, warning := range g.Warnings {
		if warning.Code == reason.MissingRight || warning.Code == reason.CallFailed {
			checks = append(checks, aboutOthers.because(NotCheckable, warning))
		}
	}
	switch {
	case len(checks) > 0:
		return checks
	case g.OnlyByOrder:
		return []Check{aboutOthers.passed("EKS rolls this managed node group, and nothing is in the way of an order to move or shrink it")}
	case g.ID.Kind() == cloud.NodePool:
		return []Check{aboutOthers.passed("the pool is ready, and its drift budget leaves replacements to the roller")}
	}
	return []Check{aboutOthers.passed("no instance refresh, other update or suspended process is in the way")}
}

// checkNodes catches a group of another cluster, whose instances would be terminated undrained as having no node.
func checkNodes(g cloud.Group, site site) Check {
	serving := lo.Filter(g.Instances, func(i cloud.Instance, _ int) bool { return i.State == cloud.InService })
	joined := lo.CountBy(serving, func(i cloud.Instance) bool { return site.nodes[i.Machine] })
	switch {
	case site.unlisted != nil:
		return aboutNodes.unknown("the nodes cannot be listed: %v", site.unlisted)
	case len(serving) == 0:
		return aboutNodes.unknown("it has no instance in service")
	case joined == 0:
		return aboutNodes.failed("none of its instances is a node of this cluster").fix("check the kubeconfig's context, and the group's name or tags")
	}
	return aboutNodes.passed("%d of %d instances in service are nodes of this cluster", joined, len(serving))
}

const (
	withoutSurge = "it rolls without a surge, so the pods of each node need room on the others"
	orNoSurge    = "or roll within the room that it has, with zoneroller/max-surge=0"
)

// checkLimits goes by the pool's average node.
func checkLimits(g cloud.Group, policy settings.Policy) Check {
	if policy.Surge.None() {
		return aboutRoom.passed(withoutSurge)
	}
	nodes := int64(max(lo.CountBy(g.Instances, cloud.Instance.Live), 1))
	full := lo.FilterMap(g.Limits, func(l cloud.Limit, _ int) (string, bool) {
		return "spec.limits." + string(l.Resource), l.Used+l.Used/nodes > l.Max
	})
	if len(full) > 0 {
		return aboutRoom.failed("its limits leave no room for a replacement").fix("raise %s, %s", strings.Join(full, " and "), orNoSurge)
	}
	return aboutRoom.passed("its limits leave room for a replacement")
}

func (d Doctor) checkClaim(ctx context.Context, g cloud.Group, policy settings.Policy) Check {
	zone := zoneFor(g)
	if zone == "" {
		return aboutLaunch.unknown("neither a node nor its NodeClass names a zone to launch in")
	}
	err := d.Pools.TryLaunch(ctx, g.ID, cloud.Launch{Token: "doctor", Zone: zone})
	switch {
	case errors.Is(err, cloud.ErrAtMaximum) && policy.Surge.None():
		return aboutLaunch.unknown("no NodeClaim fits within its limits until a node has gone")
	case errors.Is(err, cloud.ErrRefused):
		return aboutLaunch.failed("a dry run of a NodeClaim: %v", err).fix("let the roller create NodeClaims, in RBAC and in any admission policy")
	case err != nil:
		return aboutLaunch.unknown("no NodeClaim could be tried: %v", err)
	}
	return aboutLaunch.passed("the cluster accepts a NodeClaim in a dry run")
}

// zoneFor picks the zone of the group's with the fewest instances, where one more upsets no balance. It is empty if none is known.
func zoneFor(g cloud.Group) cluster.Zone {
	sizes := lo.CountValuesBy(lo.Filter(g.Instances, func(i cloud.Instance, _ int) bool { return i.Live() && i.Zone != "" }),
		func(i cloud.Instance) cluster.Zone { return i.Zone })
	zones := slices.Clone(g.Zones)
	if zones == nil {
		zones = lo.Keys(sizes)
	}
	slices.SortFunc(zones, func(a, b cluster.Zone) int { return cmp.Or(cmp.Compare(sizes[a], sizes[b]), cmp.Compare(a, b)) })
	return lo.FirstOrEmpty(zones)
}
