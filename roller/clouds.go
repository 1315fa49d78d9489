package roller

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/samber/lo"

	"zoneroller/cloud"
	"zoneroller/internal/reason"
	"zoneroller/roller/guards"
	"zoneroller/roller/timers"
)

// protectionShows is how long a reading is taken to lag behind scale-in protection.
const protectionShows = 10 * time.Second

// clouds holds the last reading of every group.
type clouds struct {
	providers map[cloud.Kind]cloud.Provider
	reads     *timers.Reads

	groups []cloud.Group
	// fresh holds the groups that the last reading covered.
	fresh map[cloud.GroupID]bool
	// outdated says why a group's reading is an earlier one.
	outdated map[cloud.GroupID]reason.Reason
	// protected holds when the roller protected each instance, since a reading may be too old to show that.
	protected map[cloud.InstanceID]time.Time
	// news is true when a provider has reported a change.
	news atomic.Bool
}

func newClouds(ctx context.Context, config Config, changed timers.Signal) *clouds {
	c := &clouds{reads: timers.NewReads(config.Settings.Interval), protected: map[cloud.InstanceID]time.Time{}}
	c.providers = config.Providers(ctx, func() {
		c.news.Store(true)
		changed.Raise()
	})
	return c
}

// read covers the selected groups and those in also. Unless it is whole, it may leave out all but the active ones.
// It keeps the earlier reading of a group that cannot be read, so that its new nodes are still marked.
func (c *clouds) read(ctx context.Context, also, active []cloud.GroupID, whole bool) {
	c.news.Store(false)
	earlier := lo.KeyBy(c.groups, func(g cloud.Group) cloud.GroupID { return g.ID })
	began := time.Now()
	var groups []cloud.Group
	c.fresh, c.outdated = map[cloud.GroupID]bool{}, map[cloud.GroupID]reason.Reason{}
	for _, kind := range slices.Sorted(maps.Keys(c.providers)) {
		var found []cloud.Group
		if rereader, can := c.providers[kind].(cloud.Rereader); can && !whole {
			found = reread(ctx, rereader, ofKind(kind, active))
			groups = append(groups, lo.Filter(c.groups, func(g cloud.Group, _ int) bool { return g.ID.Kind() == kind && !slices.Contains(active, g.ID) })...)
		} else {
			found = c.readKind(ctx, kind, ofKind(kind, also))
		}
		for _, g := range found {
			g.ReadAt, c.fresh[g.ID] = began, true
			if before, ok := earlier[g.ID]; ok && g.Unread.Code == reason.GroupUnreadable && !before.Unread.Holds() {
				g, c.outdated[g.ID], c.fresh[g.ID] = before, g.Unread, false
			}
			groups = append(groups, g)
		}
	}
	slices.SortFunc(groups, func(a, b cloud.Group) int { return cmp.Compare(a.ID, b.ID) })
	maps.DeleteFunc(c.protected, func(_ cloud.InstanceID, at time.Time) bool { return began.Sub(at) > protectionShows })
	for i, g := range groups {
		groups[i] = guards.Change{Kind: guards.Protect, Instances: lo.Keys(c.protected)}.Show(g)
	}
	c.groups = groups
	c.reads.Done(whole, len(c.outdated) > 0 || slices.ContainsFunc(groups, func(g cloud.Group) bool { return g.Unread.Code == reason.GroupUnreadable }))
}

func (c *clouds) readKind(ctx context.Context, kind cloud.Kind, also []cloud.GroupID) []cloud.Group {
	groups, err := c.providers[kind].Read(ctx, also)
	if err == nil {
		return groups
	}
	ids := slices.Clone(also)
	for _, g := range c.groups {
		if g.ID.Kind() == kind {
			ids = append(ids, g.ID)
		}
	}
	if len(ids) == len(also) {
		ids = append(ids, kind.Group("*")) // which groups there are is not known yet
	}
	return unreadable(lo.Uniq(ids), err)
}

func reread(ctx context.Context, provider cloud.Rereader, ids []cloud.GroupID) []cloud.Group {
	groups, err := provider.Reread(ctx, ids)
	if err != nil {
		return unreadable(ids, err)
	}
	return groups
}

func unreadable(ids []cloud.GroupID, err error) []cloud.Group {
	why := reason.GroupUnreadable.Because("%v", err).Fix("it is retried; if it is denied, grant the permission")
	return lo.Map(ids, func(id cloud.GroupID, _ int) cloud.Group { return cloud.Group{ID: id, Selected: true, Unread: why} })
}

func ofKind(kind cloud.Kind, ids []cloud.GroupID) []cloud.GroupID {
	return lo.Filter(ids, func(id cloud.GroupID, _ int) bool { return id.Kind() == kind })
}

func (c *clouds) forget(id cloud.GroupID) {
	c.groups = slices.DeleteFunc(c.groups, func(g cloud.Group) bool { return g.ID == id })
}

// show brings the group's reading up to date with the guards that were changed.
func (c *clouds) show(id cloud.GroupID, changes []guards.Change) {
	if i := slices.IndexFunc(c.groups, func(g cloud.Group) bool { return g.ID == id && !g.Unread.Holds() }); i >= 0 {
		for _, change := range changes {
			c.groups[i] = change.Show(c.groups[i])
			for _, instance := range change.Instances {
				delete(c.protected, instance)
				if change.Kind == guards.Protect {
					c.protected[instance] = time.Now()
				}
			}
		}
	}
}
