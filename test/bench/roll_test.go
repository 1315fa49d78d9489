package bench

import (
	"time"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
	fleets "zoneroller/roller/fleet"
	"zoneroller/roller/guards"
	"zoneroller/roller/journal"
	"zoneroller/roller/roll"
	"zoneroller/roller/step"
	"zoneroller/roller/supply"
)

// midRoll adds the replacements of a roll that is a third done, and returns its groups and journals.
// Of each group's 50 steps, half wait for a boot, and half have a usable replacement. Ten of those are draining.
func (f fleet) midRoll(now time.Time) ([]cloud.Group, map[cloud.GroupID]journal.Entry) {
	var groups []cloud.Group
	journals := map[cloud.GroupID]journal.Entry{}
	for first := 0; first < f.size; first += groupSize {
		g := groupOf(first, func(n int) bool { return n >= groupSize/3 })
		g.Scaling.Desired += surge
		j := journal.New()
		j.Roll.Roll = roll.Roll{Open: true, Revision: g.Revision, Started: now, Replaced: groupSize / 3}
		j.Supply.Boots.Proven, j.Guards.Rebalance = true, &guards.Suspension{Skew: 1}
		for k := range surge {
			// The steps are in one zone, as the planner would have chosen them.
			f.addStep(&g, j, first+groupSize/3+1+3*k+(3-(first+groupSize/3+1)%3)%3, k, now)
		}
		for _, instance := range g.Instances {
			if instance.Protected {
				j.Guards.Protected = append(j.Guards.Protected, instance.ID)
			}
		}
		groups, journals[g.ID] = append(groups, g), journal.Entry{Journal: j}
	}
	return groups, journals
}

// groupOf reads the group that begins with a node. outdated is asked of each position in it.
func groupOf(first int, outdated func(int) bool) cloud.Group {
	g := cloud.Group{
		ID: cloud.ASG.Group(groupName(first)), Selected: true, Revision: "general:2", LaunchesInZone: true, KeepAnnotation: cloud.ScaleDownDisabled,
		Zones: []cluster.Zone{"us-east-2a", "us-east-2b", "us-east-2c"}, Scaling: &cloud.Scaling{Max: 2 * groupSize, Desired: groupSize},
	}
	for n := range groupSize {
		instance := instanceOf(first+n, zoneOf(first+n))
		if outdated(n) {
			instance.Drift = "launch template general version 1, wants 2"
		}
		g.Instances = append(g.Instances, instance)
	}
	return g
}

func instanceOf(n int, zone string) cloud.Instance {
	id := instanceID(n)
	return cloud.Instance{
		ID: cloud.InstanceID(id), Machine: cluster.Machine(id), Zone: cluster.Zone(zone),
		State: cloud.InService, Weight: 1, Healthy: true, Protected: true,
	}
}

func (f fleet) addStep(g *cloud.Group, j *journal.Journal, old, k int, now time.Time) {
	number := 10*f.size + old
	replacement := instanceOf(number, zoneOf(old))
	s := step.Step{Instance: cloud.InstanceID(instanceID(old)), Zone: replacement.Zone, Goal: fleets.Goal{Source: fleets.Itself, Then: fleets.Repay}, Phase: fleets.Launching, Since: now}
	extra := &supply.Extra{Stage: supply.Booting, Instance: replacement.ID, For: s.Instance, Zone: s.Zone, Units: 1, Revision: g.Revision, Since: now}
	if k%2 == 0 {
		extra.Stage = supply.Usable
		f.addNode(number, zoneOf(old), g.ID.Name())
	} else {
		replacement.State, replacement.Protected = cloud.Pending, false
	}
	if k%10 == 0 || k%10 == 4 {
		s.Phase = fleets.Draining
	}
	g.Instances, j.Steps, j.Supply.Extras = append(g.Instances, replacement), append(j.Steps, s), append(j.Supply.Extras, extra)
	j.Supply.Ledger.Launched(replacement.ID, 1, now.Add(-time.Hour))
}
