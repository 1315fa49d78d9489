package asg

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/samber/lo"

	"zoneroller/cloud"
)

const (
	pageSize = 100
	// taggedGroups is the name under which a failed search by tags is reported.
	taggedGroups = "*"
)

// Selection chooses the groups that are named, and those that have all the tags.
type Selection struct {
	Names []string
	// AsTagged are names that count as found by tag, so that a managed node group among them is moved, but not rolled.
	AsTagged []string
	// Tags with an empty value match by key alone.
	Tags map[string]string
}

// lists reports whether the group is chosen by its name.
func (s Selection) lists(name string) bool {
	return slices.Contains(s.Names, name) || slices.Contains(s.AsTagged, name)
}

func (s Selection) matches(tags map[string]string) bool {
	for key, want := range s.Tags {
		if value, ok := tags[key]; !ok || want != "" && value != want {
			return false
		}
	}
	return len(s.Tags) > 0
}

func (s Selection) filters() []types.Filter {
	return lo.Map(slices.Sorted(maps.Keys(s.Tags)), func(key string, _ int) types.Filter {
		if s.Tags[key] == "" {
			return types.Filter{Name: aws.String("tag-key"), Values: []string{key}}
		}
		return types.Filter{Name: aws.String("tag:" + key), Values: []string{s.Tags[key]}}
	})
}

// sighting is what a search learnt of one name. With neither field set, the group does not exist.
type sighting struct {
	group *types.AutoScalingGroup
	err   error
}

// discover searches by tags, then asks for the names that this did not find. It fails only if every call does.
func (a api) discover(ctx context.Context, selection Selection, also []string) (map[string]sighting, error) {
	found := map[string]sighting{}
	var answered bool
	var lastErr error
	search := func(subject string, names []string, input autoscaling.DescribeAutoScalingGroupsInput) {
		groups, err := a.describe(ctx, subject, input)
		if err != nil {
			lastErr = err
		} else {
			answered, names = true, input.AutoScalingGroupNames
		}
		for _, name := range names {
			found[name] = sighting{err: err}
		}
		for i, group := range groups {
			found[aws.ToString(group.AutoScalingGroupName)] = sighting{group: &groups[i]}
		}
	}
	if len(selection.Tags) > 0 {
		search("the tagged groups", []string{taggedGroups}, autoscaling.DescribeAutoScalingGroupsInput{Filters: selection.filters()})
	}
	rest := lo.Reject(lo.Union(selection.Names, selection.AsTagged, also), func(name string, _ int) bool { return found[name].group != nil })
	for page := range slices.Chunk(rest, pageSize) {
		search(listGroups(page), page, autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: page})
	}
	if !answered {
		return nil, lastErr
	}
	return found, nil
}

func listGroups(names []string) string {
	const shown = 5
	list := strings.Join(lo.Map(lo.Slice(names, 0, shown), func(name string, _ int) string { return string(cloud.ASG.Group(name)) }), ", ")
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", list, len(names)-shown)
	}
	return list
}

// describe leaves out groups that are being deleted, which are the only ones with a status.
func (a api) describe(ctx context.Context, subject string, input autoscaling.DescribeAutoScalingGroupsInput) ([]types.AutoScalingGroup, error) {
	input.MaxRecords = aws.Int32(pageSize)
	var groups []types.AutoScalingGroup
	for pages := autoscaling.NewDescribeAutoScalingGroupsPaginator(a.scaling, &input); pages.HasMorePages(); {
		page, err := nextPage(ctx, subject, pages.NextPage)
		if err != nil {
			return nil, err
		}
		groups = append(groups, page.AutoScalingGroups...)
	}
	return slices.DeleteFunc(groups, func(g types.AutoScalingGroup) bool {
		return strings.HasPrefix(strings.ToLower(aws.ToString(g.Status)), "delet")
	}), nil
}

// describeOne returns nil for a group that does not exist.
func (a api) describeOne(ctx context.Context, id cloud.GroupID) (*types.AutoScalingGroup, error) {
	groups, err := a.describe(ctx, string(id), autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: []string{id.Name()}})
	if len(groups) == 0 {
		return nil, err
	}
	return &groups[0], nil
}

// nextPage is call for a paginator.
func nextPage[Out, Option any](ctx context.Context, subject string, next func(context.Context, ...Option) (Out, error)) (Out, error) {
	return call(ctx, subject, func(ctx context.Context, _ struct{}, options ...Option) (Out, error) { return next(ctx, options...) }, struct{}{})
}
