package world

import (
	"strings"
	"time"

	"github.com/samber/lo"

	"zoneroller/test/account"
)

// BorrowsNothing tells the judge that the group rolls without a surge. The roller may not grow it, and may take a node
// that works only once the group has a usable one for the last that it took.
func (g *Group) BorrowsNothing() {
	w := g.world
	w.OnWrite(func(r Request) {
		if (r.Action == "LaunchInstances" || r.Action == "SetDesiredCapacity") && strings.Contains(r.Object, "="+g.Name+" ") {
			w.Fault("the roller called %s for %s, which is to borrow nothing", r.Action, g.Name)
		}
	})
	var taken time.Time
	w.OnTermination(func(i *account.Instance, by account.Actor) {
		if i.Group != g.Group || by != account.Caller || !w.registered[i.Node] || w.failed[i.Node] {
			return
		}
		usable := lo.Filter(g.Live(), func(other *account.Instance, _ int) bool { return w.registered[other.Node] })
		refilled := lo.SomeBy(usable, func(other *account.Instance) bool { return !other.Born.Before(taken) })
		if !taken.IsZero() && !refilled && len(usable) < g.Desired {
			w.Fault("the roller terminated %s before %s had a usable node for the last that it took", i.Node, g.Name)
		}
		taken = time.Now()
	})
}

// BorrowsNothing is the same for a pool, whose claim is made only once the old one is gone.
func (p *NodePool) BorrowsNothing() {
	w := p.karpenter.world
	w.OnWrite(func(r Request) {
		claims := p.Claims()
		switch working := lo.CountBy(claims, func(c NodeClaim) bool { return c.Is(Initialized) && c.DeletionTimestamp == nil }); {
		case r.Action == "POST "+nodeClaims.Resource && len(claims) > p.Size:
			w.Fault("the roller grew %s to %d claims, although it is to borrow nothing", p.Name, len(claims))
		case r.Action == "DELETE "+nodeClaims.Resource && working < p.Size-1:
			w.Fault("the roller deleted %s, and left %s with %d of its %d nodes", r.Object, p.Name, working, p.Size)
		}
	})
}
