package asg

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
)

const (
	overridePrefix      = "zoneroller/"
	labelPrefix         = "k8s.io/cluster-autoscaler/node-template/label/"
	taintPrefix         = "k8s.io/cluster-autoscaler/node-template/taint/"
	inheritedDesiredTag = "aws-asg-roller/OriginalDesired"
	rebalanceProcess    = "AZRebalance"
)

// newGroup converts all that the description of a group tells by itself.
func newGroup(id cloud.GroupID, raw *types.AutoScalingGroup, tags map[string]string) cloud.Group {
	group := cloud.Group{
		ID:             id,
		Created:        aws.ToTime(raw.CreatedTime).UTC(),
		StandBack:      standBack(id, raw),
		Instances:      lo.Map(membersOf(raw), func(i types.Instance, _ int) cloud.Instance { return newInstance(i) }),
		LaunchesInZone: launchesInZone(raw),
		Scaling: &cloud.Scaling{
			Min:         cloud.Units(aws.ToInt32(raw.MinSize)),
			Max:         cloud.Units(aws.ToInt32(raw.MaxSize)),
			Desired:     cloud.Units(aws.ToInt32(raw.DesiredCapacity)),
			Rebalances:  !suspended(raw, rebalanceProcess),
			ProtectsNew: aws.ToBool(raw.NewInstancesProtectedFromScaleIn),
			Warm:        warmCapacity(raw),
			// A maintenance policy above 100% launches before it replaces an unhealthy instance.
			LaunchesAhead: aws.ToBool(raw.CapacityRebalance) || aws.ToInt32(lo.FromPtr(raw.InstanceMaintenancePolicy).MaxHealthyPercentage) > 100,
		},
		KeepAnnotation: cloud.ScaleDownDisabled,
		Template:       cloud.Template{Labels: under(labelPrefix, tags), Taints: taintsOf(tags)},
		Overrides:      under(overridePrefix, lo.OmitBy(tags, func(key, _ string) bool { return strings.HasPrefix(key, blobPrefix) })),
		OtherKeys:      slices.DeleteFunc(slices.Sorted(maps.Keys(tags)), func(key string) bool { return strings.HasPrefix(key, overridePrefix) }),
	}
	if name, managed := tags[eksNodeGroupTag]; managed {
		group.Managed, group.Aliases, group.EKSCluster = true, []string{name}, tags[eksClusterTag]
	}
	for i, member := range membersOf(raw) {
		unhealthy := strings.EqualFold(aws.ToString(member.HealthStatus), "Unhealthy")
		group.Instances[i].Doomed = unhealthy && group.Instances[i].Live() && !suspended(raw, "ReplaceUnhealthy")
	}
	group.Warnings = retained(id, raw)
	for _, zone := range slices.Sorted(slices.Values(raw.AvailabilityZones)) {
		group.Zones = append(group.Zones, cluster.Zone(zone))
	}
	if desired, err := strconv.Atoi(strings.TrimSpace(tags[inheritedDesiredTag])); err == nil && desired >= 0 {
		group.Scaling.InheritedDesired = new(cloud.Units(desired))
	}
	return group
}

// warmCapacity is at least what the warm pool holds now. One without a size of its own fills up to the group's maximum.
func warmCapacity(raw *types.AutoScalingGroup) int {
	pool := raw.WarmPoolConfiguration
	if pool == nil {
		return 0
	}
	return int(max(aws.ToInt32(raw.WarmPoolSize), aws.ToInt32(pool.MinSize), aws.ToInt32(pool.MaxGroupPreparedCapacity), aws.ToInt32(raw.MaxSize)))
}

// retained warns of instances that still run and cost money. Each is kept for a person to look at, so the roller ends none.
func retained(id cloud.GroupID, raw *types.AutoScalingGroup) (warnings []reason.Reason) {
	const shown = 10
	for _, member := range membersOf(raw) {
		if member.LifecycleState != types.LifecycleStateTerminatingRetained || len(warnings) == shown {
			continue
		}
		warnings = append(warnings, reason.InstanceRetained.Because("%s keeps instance %s running, because its termination hook was abandoned", id, idOf(member)).
			Fix("run aws autoscaling terminate-instance-in-auto-scaling-group --instance-id %s --no-should-decrement-desired-capacity", idOf(member)))
	}
	return warnings
}

// membersOf leaves out the warm pool, and sorts by ID.
func membersOf(raw *types.AutoScalingGroup) []types.Instance {
	members := lo.Reject(raw.Instances, func(i types.Instance, _ int) bool { return strings.HasPrefix(string(i.LifecycleState), "Warmed:") })
	slices.SortFunc(members, func(a, b types.Instance) int { return cmp.Compare(idOf(a), idOf(b)) })
	return members
}

func idOf(raw types.Instance) cloud.InstanceID { return cloud.InstanceID(aws.ToString(raw.InstanceId)) }

func newInstance(raw types.Instance) cloud.Instance {
	weight, _ := strconv.Atoi(aws.ToString(raw.WeightedCapacity))
	return cloud.Instance{
		ID:        idOf(raw),
		Machine:   cluster.Machine(idOf(raw)),
		Zone:      cluster.Zone(aws.ToString(raw.AvailabilityZone)),
		State:     stateOf(raw.LifecycleState),
		Weight:    cloud.Units(max(weight, 1)),
		Healthy:   strings.EqualFold(aws.ToString(raw.HealthStatus), "Healthy"),
		Protected: aws.ToBool(raw.ProtectedFromScaleIn),
	}
}

func stateOf(lifecycle types.LifecycleState) cloud.State {
	phase, _, _ := strings.Cut(string(lifecycle), ":")
	switch types.LifecycleState(phase) {
	case types.LifecycleStateInService:
		return cloud.InService
	case types.LifecycleStatePending, types.LifecycleStateReplacingRootVolume, types.LifecycleStateRootVolumeReplaced:
		return cloud.Pending
	case types.LifecycleStateTerminating, types.LifecycleStateTerminated, types.LifecycleStateDetaching, types.LifecycleStateDetached:
		return cloud.Leaving
	default: // A state that AWS adds later is also best left alone.
		return cloud.Standby
	}
}

func launchesInZone(raw *types.AutoScalingGroup) bool {
	if aws.ToString(raw.LaunchConfigurationName) != "" || raw.WarmPoolConfiguration != nil {
		return false
	}
	if raw.MixedInstancesPolicy == nil || raw.MixedInstancesPolicy.InstancesDistribution == nil {
		return true
	}
	mix := raw.MixedInstancesPolicy.InstancesDistribution
	onDemand := lo.FromPtrOr(mix.OnDemandPercentageAboveBaseCapacity, 100)
	return onDemand == 100 || onDemand == 0 && aws.ToInt32(mix.OnDemandBaseCapacity) == 0
}

func standBack(id cloud.GroupID, raw *types.AutoScalingGroup) reason.Reason {
	if raw.Operator != nil && aws.ToString(raw.Operator.Principal) != "" {
		return reason.ManagedElsewhere.Because("%s is operated by %s, and nothing else may change it", id, *raw.Operator.Principal).
			Fix("update it through that service")
	}
	stopped := lo.Filter([]string{"Launch", "Terminate"}, func(process string, _ int) bool { return suspended(raw, process) })
	if len(stopped) > 0 {
		return reason.ProcessSuspended.Because("%s has %s suspended", id, strings.Join(stopped, " and ")).
			Fix("run aws autoscaling resume-processes with --scaling-processes %s", strings.Join(stopped, " "))
	}
	if suspended(raw, "AddToLoadBalancer") && len(raw.TargetGroupARNs)+len(raw.LoadBalancerNames)+len(raw.TrafficSources) > 0 {
		return reason.ProcessSuspended.Because("%s has AddToLoadBalancer suspended, so its load balancers would lose each old instance and get no new one", id).
			Fix("run aws autoscaling resume-processes with --scaling-processes AddToLoadBalancer")
	}
	return reason.Reason{}
}

func suspended(raw *types.AutoScalingGroup, process string) bool {
	return slices.ContainsFunc(raw.SuspendedProcesses, func(p types.SuspendedProcess) bool { return aws.ToString(p.ProcessName) == process })
}

// tagsOf takes nil, for a group that does not exist.
func tagsOf(raw *types.AutoScalingGroup) map[string]string {
	return lo.SliceToMap(lo.FromPtr(raw).Tags, func(t types.TagDescription) (string, string) { return aws.ToString(t.Key), aws.ToString(t.Value) })
}

// under returns the tags that start with prefix, without it.
func under(prefix string, tags map[string]string) map[string]string {
	found := map[string]string{}
	for key, value := range tags {
		if rest, ok := strings.CutPrefix(key, prefix); ok {
			found[rest] = value
		}
	}
	return found
}

// taintsOf reads tags of the form "value:Effect" and, like cluster-autoscaler, passes over any other.
func taintsOf(tags map[string]string) (taints []corev1.Taint) {
	specs := under(taintPrefix, tags)
	for _, key := range slices.Sorted(maps.Keys(specs)) {
		value, effect, _ := strings.Cut(specs[key], ":")
		switch effect := corev1.TaintEffect(strings.TrimSpace(effect)); effect {
		case corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute:
			taints = append(taints, corev1.Taint{Key: key, Value: strings.TrimSpace(value), Effect: effect})
		}
	}
	return taints
}
