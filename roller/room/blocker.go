package room

import (
	"fmt"
	"slices"

	"github.com/samber/lo"

	"zoneroller/internal/reason"
	"zoneroller/roller/fleet"
	"zoneroller/roller/limit"
	"zoneroller/roller/placement"
	"zoneroller/roller/supply"
)

// Blocker says why the node's pods could not be given room.
func (c *Case) Blocker() Blocker {
	switch {
	case c.Goal.Moves():
		return c.receiver().blocker()
	case c.Goal.Ordered() && !c.Goal.Launches():
		return c.withinWhatRemains()
	}
	stock := c.stock()
	zone, why := c.LaunchZone()
	if !why.Holds() && !limit.WillFree(stock, c.Member) && !stock.Returning(c.room.Setbacks[c.Group.ID]) {
		why = limit.Over(stock, c.Want(zone, 1))
	}
	if why.Holds() && stock.SpareIn(zone) == nil {
		return Blocker{Reason: why}
	}
	if refusal := c.WouldFit(zone); refusal != nil {
		return NoDestination(refusal)
	}
	return c.Backlog(zone)
}

func (c *Case) withinWhatRemains() Blocker {
	blocker := NoDestination(c.FitsNow())
	switch {
	case !blocker.Holds():
	case c.fitsOnceRefilled():
		return Blocker{}
	case c.Goal.Shrinks():
		blocker.Remedy += fmt.Sprintf("; to keep the node, run zoneroller remove --cancel %s", c.Node.Name)
	default:
		blocker.Remedy += "; without a surge that has to be one that exists"
	}
	return blocker
}

// fitsOnceRefilled reports whether a node lacks only the room that the one ahead of it has taken, and that its refill
// gives back. It does not start before then.
func (c *Case) fitsOnceRefilled() bool {
	if c.Goal.Then != fleet.Refill || c.Work != nil {
		return false
	}
	if ahead, found := lo.Find(c.Group.Steps, func(w *fleet.Work) bool { return w.Active() && w.Goal.Then == fleet.Refill }); found {
		return c.WouldFit(ahead.Zone) == nil
	}
	refill := c.room.Stocks[c.Group].Find(func(e *supply.Extra) bool { return e.Refills != nil })
	return refill != nil && c.WouldFit(refill.Zone) == nil
}

// BlockerAtBest is Blocker, but gives up starting first for each pod that only that leaves without room.
func (c *Case) BlockerAtBest() Blocker {
	blocker := c.Blocker()
	for blocker.Pod != nil && c.StartsFirst(blocker.Pod) {
		pod := blocker.Pod
		c.evictFirst = append(c.evictFirst, pod.UID)
		if blocker = c.Blocker(); blocker.Pod == pod {
			c.evictFirst = lo.Without(c.evictFirst, pod.UID)
			break
		}
	}
	return blocker
}

// Refused words the refusal of a drain that no launch would help.
func (c *Case) Refused(refusal *placement.Refusal) reason.Reason {
	if c.Work.Goal.Moves() {
		return c.receiver().cannotTake(refusal, c.Like()).Reason
	}
	return NoDestination(refusal).Reason
}

// Homeless lists each of the pods that keep a node from going with no replacement first, where a proof names only one.
func (c *Case) Homeless() (all []Blocker) {
	for d := c.Drain(); !c.Goal.Replaces() && len(d.Pods) > 0; {
		var blocker Blocker
		if c.Goal.Moves() {
			blocker = c.receiver().need(d, CountsToBe(c.stock())).Blocker
		} else {
			blocker = NoDestination(c.room.Refuses(d))
		}
		if !slices.Contains(d.Pods, blocker.Pod) {
			break
		}
		all, d.Pods = append(all, blocker), lo.Without(d.Pods, blocker.Pod)
	}
	return all
}
