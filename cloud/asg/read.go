package asg

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/samber/lo"

	"zoneroller/cloud"
	"zoneroller/internal/reason"
)

const (
	parallelGroups = 8
	// successorTag orders a move to the group that it names.
	successorTag = overridePrefix + "replace-with"
)

// memory is what one Read of a group leaves for the next, to spare requests.
type memory struct {
	// members is nil until the group has been read in full.
	members map[cloud.InstanceID]cloud.State
	origins map[cloud.InstanceID]origin
	births  map[cloud.InstanceID]time.Time

	// atWork is true while it is outdated, near a deadline or wanted.
	atWork bool
	other  other
	// othersAsked is when its owners were last asked what they do to it, and allAsked when everyone was.
	othersAsked, allAsked time.Time

	failure      string
	failedAt     time.Time
	failureAsked time.Time
}

// reading is one group in the course of one Read.
type reading struct {
	*Provider
	*memory
	id      cloud.GroupID
	started time.Time
	events  map[cloud.InstanceID]cloud.Event
	// named is true if the settings name it, and wanted if the caller does or a tag orders a move from or to it.
	named, wanted bool
}

// Read implements cloud.Provider. If only the search by tags fails, a group named "*" says so.
func (p *Provider) Read(ctx context.Context, also []cloud.GroupID) ([]cloud.Group, error) {
	return p.readGroups(ctx, also, true)
}

// Reread implements cloud.Rereader.
func (p *Provider) Reread(ctx context.Context, only []cloud.GroupID) ([]cloud.Group, error) {
	return p.readGroups(ctx, only, false)
}

func (p *Provider) readGroups(ctx context.Context, also []cloud.GroupID, andSelected bool) ([]cloud.Group, error) {
	if err := p.readTurn.take(ctx); err != nil {
		return nil, err
	}
	defer p.readTurn.release()

	wanted := lo.FilterMap(also, func(id cloud.GroupID, _ int) (string, bool) { return id.Name(), id.Kind() == cloud.ASG })
	asked := time.Now()
	found, err := p.discover(ctx, lo.Ternary(andSelected, p.selection, Selection{}), wanted)
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(p.memories, func(name string, _ *memory) bool { return andSelected && !lo.HasKey(found, name) })
	for name := range found {
		p.memories[name] = lo.CoalesceOrEmpty(p.memories[name], &memory{})
	}
	wanted = append(wanted, moving(found)...)

	existing := lo.Compact(lo.MapToSlice(found, func(_ string, seen sighting) *types.AutoScalingGroup { return seen.group }))
	if len(existing) > 0 {
		p.calendar.refresh(ctx)
	}
	events, noEvents := p.calendar.known(ctx)

	groups := make([]cloud.Group, len(found))
	started, slots := time.Now(), make(chan struct{}, parallelGroups)
	p.templates.list(ctx, existing)
	var running sync.WaitGroup
	for i, name := range slices.Sorted(maps.Keys(found)) {
		r := reading{
			Provider: p, memory: p.memories[name], id: cloud.ASG.Group(name), started: started, events: events,
			named: slices.Contains(p.selection.Names, name), wanted: slices.Contains(wanted, name),
		}
		seen := found[name]
		if seen.err != nil {
			// A failed search must not make a tagged group look dropped from the settings.
			groups[i] = cloud.Group{ID: r.id, Selected: p.selection.lists(name) || found[taggedGroups].err != nil, Unread: unreadable(seen.err)}
			continue
		}
		p.sawTags(r.id, seen.group, asked)
		slots <- struct{}{}
		running.Go(func() {
			groups[i] = r.read(ctx, seen.group)
			<-slots
		})
	}
	running.Wait()
	for i, group := range groups {
		if name := group.ID.Name(); !group.Unread.Holds() && p.memories[name].atWork {
			p.findClusterShift(ctx, &groups[i], found[name].group)
		}
	}
	p.warnOnce(groups, andSelected, noEvents)
	p.templates.forgetUnused()
	return groups, nil
}

// warnOnce gives a warning about the whole region to one group, and keeps to that one while it can be read.
func (p *Provider) warnOnce(groups []cloud.Group, whole bool, why reason.Reason) {
	suits := func(g cloud.Group) bool { return g.Selected && !g.Unread.Holds() }
	i := slices.IndexFunc(groups, func(g cloud.Group) bool { return g.ID == p.warned && suits(g) })
	if i < 0 && whole {
		i = slices.IndexFunc(groups, suits)
	}
	if i >= 0 && why.Holds() {
		p.warned, groups[i].Warnings = groups[i].ID, append(groups[i].Warnings, why)
	}
}

// moving names the groups on either side of a move that a tag orders.
func moving(found map[string]sighting) (names []string) {
	var successors []string
	for name, seen := range found {
		if successor := strings.TrimSpace(tagsOf(seen.group)[successorTag]); successor != "" {
			names, successors = append(names, name), append(successors, strings.TrimPrefix(successor, string(cloud.ASG.Group(""))))
		}
	}
	for name, seen := range found {
		if len(successors) > 0 && lo.Some(successors, []string{name, tagsOf(seen.group)[eksNodeGroupTag]}) {
			names = append(names, name)
		}
	}
	return names
}

func (r reading) read(ctx context.Context, raw *types.AutoScalingGroup) cloud.Group {
	if raw == nil {
		return cloud.Group{ID: r.id, Selected: r.selection.lists(r.id.Name()), Unread: reason.GroupMissing.
			Because("Auto Scaling group %q does not exist in %s, or is being deleted", r.id.Name(), r.scaling.Options().Region).
			Fix("check ROLLER_ASG, the region and the account")}
	}
	tags := tagsOf(raw)
	group := newGroup(r.id, raw, tags)
	group.Selected = r.selection.lists(r.id.Name()) || r.selection.matches(tags)
	group.OnlyByOrder = group.Managed && !r.named
	for i, instance := range group.Instances {
		group.Instances[i].Event = r.events[instance.ID]
	}
	if err := r.complete(ctx, &group, raw); err != nil {
		return cloud.Group{
			ID: r.id, Selected: group.Selected, Managed: group.Managed, OnlyByOrder: group.OnlyByOrder, Aliases: group.Aliases, Unread: unreadable(err),
		}
	}
	group.Warnings = append(group.Warnings, r.gaps.warnings(r.id, r.started)...)
	return group
}

// complete adds what takes further calls, and makes each only when its answer can matter.
func (r reading) complete(ctx context.Context, group *cloud.Group, raw *types.AutoScalingGroup) error {
	all, err := r.findDrift(ctx, group, raw)
	if err != nil {
		return err
	}
	if err := r.findWeights(ctx, group, raw); err != nil {
		return err
	}
	if err := r.findLifetimes(ctx, group, raw); err != nil {
		return err
	}
	rolls := outdated(group) && !group.OnlyByOrder
	if rolls {
		r.findChanges(ctx, group, raw, all)
	}
	if rolls && raw.WarmPoolConfiguration != nil {
		group.Warnings = append(group.Warnings, reason.WarmPool.
			Because("%s has a warm pool, whose instances may be outdated when they join, and are then replaced in turn", r.id).
			Fix("to save that time, terminate the outdated warm instances, so that the pool refills from the current template"))
	}
	if r.atWork = rolls || r.wanted || nearDeadline(group) && !group.OnlyByOrder; r.atWork && !group.StandBack.Holds() {
		r.findCapacity(ctx, group, all)
	}
	if err := r.findOthersAtWork(ctx, group, raw); err != nil {
		return err
	}
	if err := r.findLaunchFailure(ctx, group); err != nil {
		return err
	}
	r.members = lo.SliceToMap(group.Instances, func(i cloud.Instance) (cloud.InstanceID, cloud.State) { return i.ID, i.State })
	maps.DeleteFunc(r.origins, func(id cloud.InstanceID, _ origin) bool { return r.members[id] == "" })
	return nil
}

func outdated(group *cloud.Group) bool {
	return slices.ContainsFunc(group.Instances, func(i cloud.Instance) bool { return i.Drift != "" && i.State != cloud.Leaving })
}

func unreadable(err error) reason.Reason {
	why := reason.GroupUnreadable.Because("%v", err)
	if failure := failureOf(err); failure.denied() {
		return why.Fix("allow %s in the roller's IAM policy", failure.action)
	}
	return why
}
