package asg

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/samber/lo"

	"zoneroller/cloud"
)

// findDrift sets the group's revision and the drift of its instances. A launch configuration has no targets.
func (r reading) findDrift(ctx context.Context, group *cloud.Group, raw *types.AutoScalingGroup) (targets, error) {
	if want := aws.ToString(raw.LaunchConfigurationName); want != "" {
		group.Revision = cloud.Revision(want)
		for i, member := range membersOf(raw) {
			group.Instances[i].Revision = group.Revision
			if aws.ToString(member.LaunchConfigurationName) != want {
				r.outdate(&group.Instances[i], raw, member, target{}, fmt.Sprintf("%s, wants launch configuration %s", sourceOf(member), want))
			}
		}
		return nil, nil
	}
	all, doubtful, err := r.compare(ctx, group, raw, r.started.Add(-templateReuse))
	if doubtful {
		all, _, err = r.compare(ctx, group, raw, r.started)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot tell what %s launches: %w", r.id, err)
	}
	return all, nil
}

// compare uses templates resolved since the given time. The result is doubtful if an instance may
// be younger than those answers, for then it would look outdated at birth and halt its revision.
func (r reading) compare(
	ctx context.Context, group *cloud.Group, raw *types.AutoScalingGroup, since time.Time,
) (all targets, doubtful bool, err error) {
	all, err = r.templates.targetsOf(ctx, raw, since)
	if err != nil {
		return nil, false, err
	}
	members := membersOf(raw)
	if err := r.learnOrigins(ctx, members, all); err != nil {
		return nil, false, err
	}
	group.Revision, group.Image = all.revision(), all.image()
	for i, member := range members {
		instance := &group.Instances[i]
		instance.Drift, instance.Revision, instance.Restore = "", group.Revision, ""
		from, candidates := r.originOf(member), all.of(aws.ToString(member.InstanceType))
		instance.Image = from.image
		if drift := candidates.drift(member, from); drift != "" {
			ahead := slices.ContainsFunc(candidates, func(t target) bool { return t.launched(member) && from.version > t.version })
			doubtful = doubtful || ahead || r.members[instance.ID] == ""
			r.outdate(instance, raw, member, candidates.nearest(member), drift)
		}
	}
	return all, doubtful, nil
}

func (r reading) outdate(instance *cloud.Instance, raw *types.AutoScalingGroup, member types.Instance, nearest target, drift string) {
	from := r.originOf(member)
	instance.Drift, instance.Revision, instance.Restore = drift, revisionOf(member, from, nearest), r.restoreCommand(raw, member, from, nearest)
}

// drift is empty if the instance matches any target, and otherwise compares it with the nearest.
func (all targets) drift(member types.Instance, from origin) string {
	if slices.ContainsFunc(all, func(t target) bool { return t.drift(member, from) == "" }) {
		return ""
	}
	return all.nearest(member).drift(member, from)
}

// nearest prefers a target with the instance's template.
func (all targets) nearest(member types.Instance) target {
	return lo.FindOrElse(all, all[0], func(t target) bool { return t.launched(member) })
}

// drift gives the benefit of the doubt to an instance that EC2 does not list yet.
func (t target) drift(member types.Instance, from origin) string {
	switch {
	case !t.launched(member) && member.LaunchTemplate != nil && refOf(member.LaunchTemplate).name == t.name:
		return fmt.Sprintf("launch template %s (%s), wants %s", t.name, refOf(member.LaunchTemplate).id, t.id)
	case !t.launched(member):
		return fmt.Sprintf("%s, wants launch template %s version %d", sourceOf(member), t.name, t.version)
	case from.version != 0 && from.version != t.version:
		return fmt.Sprintf("launch template %s version %d, wants %d", t.name, from.version, t.version)
	case from.image != "" && from.image != t.image && strings.HasPrefix(t.image, "ami-") && (t.ownImage || member.ImageId != nil):
		return fmt.Sprintf("image %s, wants %s", from.image, t.image)
	}
	return ""
}

// launched reports whether the instance came from any version of the target's template.
func (t target) launched(member types.Instance) bool {
	if member.LaunchTemplate == nil {
		return false
	}
	ref := refOf(member.LaunchTemplate)
	return ref.id == t.id || ref.id == "" && ref.name == t.name
}

func sourceOf(member types.Instance) string {
	if member.LaunchTemplate != nil {
		return "launch template " + refOf(member.LaunchTemplate).String()
	}
	return "launch configuration " + cmp.Or(aws.ToString(member.LaunchConfigurationName), "unknown")
}
