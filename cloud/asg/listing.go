package asg

import (
	"context"
	"maps"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/samber/lo"
)

const (
	templatePage = 200
	// worthAPage is how many requests for single templates a page of a listing has to stand to save.
	worthAPage = 8
)

// list resolves $Latest and $Default for many groups at once, from a listing of the region's templates.
// It only spares requests: whatever it misses or fails to get, resolve asks for by itself.
func (ts *templates) list(ctx context.Context, groups []*types.AutoScalingGroup) {
	floating := lo.Filter(lo.Uniq(lo.FlatMap(groups, func(raw *types.AutoScalingGroup, _ int) []templateRef { return refsOf(raw) })),
		func(ref templateRef, _ int) bool { return ref.number() == 0 })
	for version, refs := range lo.GroupBy(floating, func(ref templateRef) string { return ref.version }) {
		asked := time.Now()
		listed := ts.listVersions(ctx, version, refs, false)
		aliases := lo.Filter(refs, func(ref templateRef, _ int) bool { return strings.HasPrefix(listed[ref].image, aliasPrefix) })
		maps.Copy(listed, ts.listVersions(ctx, version, aliases, true))
		for ref, found := range listed {
			if entry := ts.entryFor(ref); !strings.HasPrefix(found.image, aliasPrefix) && entry.turn.take(ctx) == nil {
				entry.template, entry.err, entry.asked = found, nil, asked
				entry.turn.release()
			}
		}
	}
}

func (ts *templates) listVersions(ctx context.Context, version string, refs []templateRef, aliased bool) map[templateRef]template {
	listed := map[templateRef]template{}
	pages := ec2.NewDescribeLaunchTemplateVersionsPaginator(ts.ec2, &ec2.DescribeLaunchTemplateVersionsInput{
		Versions: []string{version}, MaxResults: aws.Int32(templatePage), ResolveAlias: lo.EmptyableToPtr(aliased),
	})
	for n := 1; pages.HasMorePages() && len(refs)-len(listed) >= n*worthAPage; n++ {
		page, err := nextPage(ctx, "the launch templates", pages.NextPage)
		if err != nil {
			break
		}
		for _, ref := range refs {
			if found, ok := lo.Find(page.LaunchTemplateVersions, ref.names); ok {
				listed[ref] = newTemplate(ref, found, aliased)
			}
		}
	}
	return listed
}

func (ref templateRef) names(v ec2types.LaunchTemplateVersion) bool {
	if ref.id != "" {
		return ref.id == aws.ToString(v.LaunchTemplateId)
	}
	return ref.name == aws.ToString(v.LaunchTemplateName)
}

func refsOf(raw *types.AutoScalingGroup) []templateRef {
	policy := lo.FromPtr(lo.FromPtr(raw.MixedInstancesPolicy).LaunchTemplate)
	specs := []*types.LaunchTemplateSpecification{raw.LaunchTemplate, policy.LaunchTemplateSpecification}
	for _, override := range policy.Overrides {
		specs = append(specs, override.LaunchTemplateSpecification)
	}
	return lo.Map(lo.Compact(specs), func(spec *types.LaunchTemplateSpecification, _ int) templateRef { return refOf(spec) })
}
