package account

import (
	"cmp"
	"slices"
	"time"

	"github.com/samber/lo"

	"zoneroller/test/alarm"
)

// MaxStaleness is how far back a stale read can reach.
const MaxStaleness = 10 * time.Second

type activity struct {
	at                                 time.Time
	status, description, message, zone string
}

// description is a group as DescribeAutoScalingGroups showed it from a moment on.
type description struct {
	since time.Time
	xml   string
}

// Advance is one pass of the Auto Scaling service's own control loop.
func (a *Account) Advance(clock *alarm.Clock) {
	a.manageNodeGroups(clock)
	defer a.dropDeleted()
	for _, g := range a.Groups {
		g.age(clock)
		g.expire(clock)
		g.replace(clock)
		g.scaleOut(clock)
		g.scaleIn(clock)
		g.rebalance(clock)
		g.age(clock) // sets the alarms of what has just been launched or terminated
		if a.Staleness != nil {
			g.remember()
		} else {
			g.history = nil
		}
	}
}

func (g *Group) age(clock *alarm.Clock) {
	a := g.account
	g.Instances = slices.DeleteFunc(g.Instances, func(i *Instance) bool {
		if i.State == Pending && clock.Passed(i.Born, a.timing.Pending+g.LaunchHook) {
			i.State = InService
		}
		gone := i.State == Terminating && clock.Passed(i.stopped, g.TerminateHook+a.timing.Shutdown) && !g.Retains
		if gone {
			a.gone = append(a.gone, i)
		}
		return gone
	})
}

// lifecycle is the state with the part that a hook adds.
func (i *Instance) lifecycle() string {
	switch g := i.Group; {
	case i.State == Pending && g.LaunchHook > 0, i.State == Terminating && time.Since(i.stopped) < g.TerminateHook:
		return string(i.State) + ":Wait"
	case i.State == Terminating && g.Retains:
		return "Terminating:Retained"
	}
	return string(i.State)
}

// AtRisk has Capacity Rebalancing launch an instance above desired capacity, and terminate this one once that is in service.
func (i *Instance) AtRisk() { i.successor = i.Group.Launch(i.Zone) }

// replace terminates the instances that the group itself has given up.
func (g *Group) replace(clock *alarm.Clock) {
	for _, i := range g.Live() {
		sick := i.Unhealthy && !g.Suspended["ReplaceUnhealthy"] && clock.Held("unhealthy", i.ID, g.account.timing.Rebalance)
		if sick || i.successor != nil && i.successor.State == InService {
			i.Terminate(Outsider)
		}
	}
}

// ahead is the capacity that Capacity Rebalancing holds above desired.
func (g *Group) ahead() (units int) {
	for _, i := range g.Instances {
		if i.Alive() && i.successor != nil && i.successor.Alive() {
			units += i.Weight()
		}
	}
	return units
}

func (g *Group) scaleOut(clock *alarm.Clock) {
	if g.Capacity() >= g.Desired || g.Suspended["Launch"] || !clock.Held("scale out", g.Name, g.account.timing.React) {
		return
	}
	for g.Capacity() < g.Desired {
		zones := g.emptiestFirst()
		n := slices.IndexFunc(zones, func(zone string) bool { return g.zoneObstacle(zone) == nil })
		if n != 0 {
			g.recordFailure(zones[0])
		}
		if n < 0 {
			return
		}
		g.Launch(zones[n])
	}
}

func (g *Group) scaleIn(clock *alarm.Clock) {
	if g.Capacity()-g.ahead() <= g.Desired || g.Suspended["Terminate"] || g.deleting() || !clock.Held("scale in", g.Name, g.account.timing.React) {
		return
	}
	for v := g.victim(); v != nil && g.Capacity()-g.ahead()-v.Weight() >= g.Desired; v = g.victim() {
		v.Terminate(ScaleIn)
	}
}

// rebalance moves capacity out of a zone that stays more than one instance ahead, without draining.
func (g *Group) rebalance(clock *alarm.Clock) {
	if g.Suspended["AZRebalance"] || g.Suspended["Launch"] || g.Suspended["Terminate"] || g.Capacity() != g.Desired {
		return
	}
	zones := slices.DeleteFunc(g.emptiestFirst(), func(zone string) bool { return g.zoneObstacle(zone) != nil })
	v := g.victim()
	if v == nil || len(zones) == 0 || g.InZone(v.Zone)-g.InZone(zones[0]) < 2*v.Weight() {
		return
	}
	if clock.Held("rebalance", g.Name, g.account.timing.Rebalance) {
		g.Launch(zones[0])
		v.Terminate(AZRebalance)
	}
}

// emptiestFirst breaks ties by the order of the group's zones, and leaves out one that a zonal shift has closed.
func (g *Group) emptiestFirst() []string {
	return slices.SortedStableFunc(slices.Values(lo.Without(g.Zones, g.ShiftedFrom)), func(a, b string) int { return cmp.Compare(g.InZone(a), g.InZone(b)) })
}

// victim follows the default termination policy: the fullest zone, then the oldest version.
func (g *Group) victim() *Instance {
	free := slices.DeleteFunc(g.Live(), func(i *Instance) bool { return i.State != InService || i.Protected })
	if len(free) == 0 {
		return nil
	}
	return slices.MinFunc(free, func(a, b *Instance) int {
		return cmp.Or(cmp.Compare(g.InZone(b.Zone), g.InZone(a.Zone)), cmp.Compare(a.number, b.number))
	})
}

// Launch adds an instance at once, and leaves desired capacity as it is.
func (g *Group) Launch(zone string) *Instance {
	i := g.newInstance(zone)
	g.account.Launched++
	g.record("Successful", "Launching a new EC2 instance: "+i.ID, "", zone)
	g.account.observer.Note("%s launches %s (%s) in %s from version %d", g.Name, i.Node, i.ID, zone, i.number)
	return i
}

// Terminate starts the instance's shutdown. Unless desired capacity drops too, its group backfills.
func (i *Instance) Terminate(by Actor) {
	if i.State == Terminating {
		return
	}
	i.Group.account.observer.Terminating(i, by)
	i.State, i.stopped = Terminating, time.Now()
	i.Group.record("Successful", "Terminating EC2 instance: "+i.ID, "", i.Zone)
}

// recordFailure leaves at most one failed activity a second, however often the loop runs.
func (g *Group) recordFailure(zone string) {
	if n := len(g.activities); n == 0 || g.activities[n-1].status != "Failed" || time.Since(g.activities[n-1].at) >= time.Second {
		why := g.zoneObstacle(zone).Message
		g.record("Failed", "Launching a new EC2 instance.  Status Reason: "+why, why+" Launching EC2 instance failed.", zone)
	}
}

func (g *Group) record(status, description, message, zone string) {
	g.activities = append(g.activities, activity{time.Now(), status, description, message, zone})
}

func (g *Group) remember() {
	if xml := g.xml(); len(g.history) == 0 || g.history[len(g.history)-1].xml != xml {
		g.history = append(g.history, description{time.Now(), xml})
	}
	for len(g.history) > 1 && time.Since(g.history[1].since) > MaxStaleness {
		g.history = g.history[1:]
	}
}

// xmlAsOf describes the group as it was, as far as its history goes.
func (g *Group) xmlAsOf(moment time.Time) string {
	if len(g.history) == 0 || moment.IsZero() {
		return g.xml()
	}
	n := 0
	for n+1 < len(g.history) && !g.history[n+1].since.After(moment) {
		n++
	}
	return g.history[n].xml
}

// readMoment is the time that the next read shows, or zero for the present.
func (a *Account) readMoment() time.Time {
	if a.Staleness != nil {
		if age := a.Staleness(); age > 0 {
			return time.Now().Add(-age)
		}
	}
	return time.Time{}
}
