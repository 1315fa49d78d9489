package world

import (
	"github.com/samber/lo"

	"zoneroller/test/account"
	"zoneroller/test/alarm"
)

// Tag sets a tag as the group's owners do. An empty value removes it.
func (g *Group) Tag(key, value string) {
	g.world.Note("someone tags %s with %s=%s", g.Name, key, value)
	g.Tags[key], g.Want.Tags[key] = value, value
	if value == "" {
		delete(g.Tags, key)
		delete(g.Want.Tags, key)
	}
}

// Limit changes the group's minimum and maximum, as its owners do.
func (g *Group) Limit(least, most int) {
	g.world.Note("someone limits %s to between %d and %d", g.Name, least, most)
	g.Min, g.Want.Min, g.Max, g.Want.Max = least, least, most, most
}

// Sheds tells the judge which instances are ordered out without a replacement in this group. Each that the roller
// terminates has to leave the group smaller, and each that stays needs a reason.
func (g *Group) Sheds(ordered func(*account.Instance) bool) {
	w := g.world
	w.Retarget()
	lost := map[string]*account.Instance{}
	w.OnTermination(func(i *account.Instance, by account.Actor) {
		switch {
		case i.Group != g.Group || !ordered(i):
		case by == account.Caller:
			g.Want.Desired = max(g.Want.Desired-i.Weight(), 0)
		default:
			lost["InstanceId="+i.ID+" ShouldDecrementDesiredCapacity=true"] = i
		}
	})
	// The order is carried out just as well if someone else has begun to terminate the instance.
	w.OnWrite(func(r Request) {
		// AWS raises desired capacity to the owners' minimum when that is put back.
		if r.Action == "UpdateAutoScalingGroup" && g.Min == g.Want.Min {
			g.Want.Desired = max(g.Want.Desired, g.Min)
		}
		if i := lost[r.Object]; i != nil {
			delete(lost, r.Object)
			g.Want.Desired = max(g.Want.Desired-i.Weight(), 0)
		}
	})
	w.Control(func(clock *alarm.Clock) {
		left := lo.Filter(g.Live(), func(i *account.Instance, _ int) bool { return ordered(i) })
		if len(left) == 0 || !w.rollerRuns() || w.apiDown() {
			return
		}
		for _, i := range g.Instances {
			w.stepped[g.Name] = lo.Latest(w.stepped[g.Name], w.cordoned[i.Node])
		}
		idle := clock.Passed(w.active, w.Limits.Silence)
		if clock.Held("ordered out", g.Name, w.Limits.Silence) && idle {
			w.requireReasons(g.Name, lo.Map(g.Live(), machineOf), lo.Map(left, machineOf))
		}
	})
}

// Empties is Sheds for a move, in which every instance goes.
func (g *Group) Empties() { g.Sheds(func(*account.Instance) bool { return true }) }

// Annotate sets an annotation on the pool.
func (p *NodePool) Annotate(key, value string) {
	w := p.karpenter.world
	w.Note("someone annotates NodePool %s with %s=%s", p.Name, key, value)
	nodePools.Edit(w, p.object(), func(raw custom) { merge(raw, `{"metadata": {"annotations": {%q: %q}}}`, key, value) })
}
