package asg

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/samber/lo"

	"zoneroller/cloud"
	"zoneroller/internal/text"
)

const (
	// comparedVersions bounds the requests that one line of text may cost.
	comparedVersions = 3
	// earlierReuse is how long an earlier version that cannot be read is left alone.
	earlierReuse = 10 * time.Minute
)

// checksumsOf lets two versions be compared without keeping their user data, which may hold secrets.
func checksumsOf(data *ec2types.ResponseLaunchTemplateData) map[string]uint32 {
	var fields map[string]json.RawMessage
	lo.Must0(json.Unmarshal(lo.Must(json.Marshal(data)), &fields))
	return lo.MapValues(fields, func(value json.RawMessage, _ string) uint32 { return crc32.ChecksumIEEE(value) })
}

// findChanges is only for people to read, so it passes over a version that has been deleted or cannot be read now.
func (r reading) findChanges(ctx context.Context, group *cloud.Group, raw *types.AutoScalingGroup, all targets) {
	if len(all) == 0 {
		return
	}
	members := lo.Filter(membersOf(raw), func(member types.Instance, i int) bool {
		return group.Instances[i].Drift != "" && member.LaunchTemplate != nil && r.originOf(member).version > 0
	})
	var changes []string
	for _, member := range lo.Slice(lo.UniqBy(members, r.revisionKey), 0, comparedVersions) {
		from, ref := r.originOf(member), refOf(member.LaunchTemplate)
		ref.version = strconv.FormatInt(from.version, 10)
		was, err := r.templates.resolve(ctx, ref, r.started.Add(-earlierReuse))
		if err != nil {
			continue
		}
		if was.aliased || from.image != "" { // an alias has moved on since the launch
			was.image = from.image
		}
		for i, alike := range membersOf(raw) {
			if r.revisionKey(alike) == r.revisionKey(member) {
				group.Instances[i].Image = was.image
			}
		}
		changes = append(changes, all.of(aws.ToString(member.InstanceType)).nearest(member).changesFrom(was)...)
	}
	group.Changes = strings.Join(lo.Uniq(changes), ", ")
}

func (r reading) revisionKey(member types.Instance) string {
	from := r.originOf(member)
	return fmt.Sprint(refOf(member.LaunchTemplate), " ", from.version, " ", from.image)
}

func (t target) changesFrom(was template) (changes []string) {
	if was.image != "" && was.image != t.image {
		changes = append(changes, fmt.Sprintf("image %s to %s", was.image, t.image))
	}
	if was.defaultType != t.defaultType && t.instanceType == "" {
		changes = append(changes, fmt.Sprintf("instance type %s to %s", cmp.Or(was.defaultType, "unset"), cmp.Or(t.defaultType, "unset")))
	}
	fields := lo.Without(lo.Keys(t.checksums), "ImageId", "InstanceType")
	slices.Sort(fields)
	for _, field := range fields {
		if was.checksums[field] != t.checksums[field] {
			changes = append(changes, strings.ToLower(strings.Join(lo.Words(field), " ")))
		}
	}
	return changes
}

// revisionOf names what an outdated instance was launched from, as the group's revision did then.
func revisionOf(member types.Instance, from origin, nearest target) cloud.Revision {
	if member.LaunchTemplate == nil {
		return cloud.Revision(aws.ToString(member.LaunchConfigurationName))
	}
	if from.version == 0 {
		return ""
	}
	was := target{template: template{name: refOf(member.LaunchTemplate).String(), version: from.version, image: from.image}}
	was.ownImage = nearest.ownImage && from.image != ""
	return cloud.Revision(was.String())
}

// restoreCommand is empty where EKS owns the template, where only an image has changed, and for a mixed instances
// policy that does not follow the default version, since that has to be written whole.
func (r reading) restoreCommand(raw *types.AutoScalingGroup, member types.Instance, from origin, nearest target) string {
	region := " --region " + r.scaling.Options().Region
	update := "aws autoscaling update-auto-scaling-group" + region + " --auto-scaling-group-name " + text.Quote(r.id.Name())
	spec := raw.LaunchTemplate
	if policy := lo.FromPtr(raw.MixedInstancesPolicy).LaunchTemplate; policy != nil {
		spec = policy.LaunchTemplateSpecification
	}
	switch {
	case slices.ContainsFunc(raw.Tags, func(t types.TagDescription) bool { return aws.ToString(t.Key) == eksNodeGroupTag }):
		return ""
	case member.LaunchConfigurationName != nil && raw.MixedInstancesPolicy == nil:
		return update + " --launch-configuration-name " + text.Quote(*member.LaunchConfigurationName)
	case member.LaunchTemplate == nil || from.version == 0 || nearest.launched(member) && from.version == nearest.version:
		return ""
	}
	id := refOf(member.LaunchTemplate).id
	switch {
	case id == "":
	case spec != nil && refOf(spec).id == id && refOf(spec).version == "$Default":
		return fmt.Sprintf("aws ec2 modify-launch-template%s --launch-template-id %s --default-version %d", region, id, from.version)
	case raw.MixedInstancesPolicy == nil:
		return fmt.Sprintf("%s --launch-template LaunchTemplateId=%s,Version=%d", update, id, from.version)
	}
	return ""
}
