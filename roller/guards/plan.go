package guards

import (
	"github.com/samber/lo"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/internal/text"
	"zoneroller/roller/fleet"
	"zoneroller/roller/limit"
	"zoneroller/roller/news"
	"zoneroller/roller/roll"
	"zoneroller/roller/supply"
)

// Facts are what the other parts know of the group.
type Facts struct {
	Stock    *supply.Stock
	Decision *roll.Decision
	// Rolling means that a step which takes from it or adds to it is in flight or about to start.
	Rolling bool
	// Adds means that this pass makes it larger.
	Adds bool
	// Blocked holds the spares that cannot be returned just now.
	Blocked map[*fleet.Member]reason.Reason
}

// Observe takes the state over, and brings the list of protected instances up to date.
func Observe(s State, g *fleet.Group) State {
	s.Protected = lo.Reject(s.Protected, func(id cloud.InstanceID, _ int) bool { return lo.HasKey(g.Retired, id) })
	if s.New != nil {
		instances := lo.Map(g.Instances, func(i cloud.Instance, _ int) cloud.Instance { return g.Instance(i.ID).Instance }) // the retired are Leaving
		claimNew(&s, instances, g.ReadAt.Add(-g.Settings.ReadLag))
	}
	return s
}

// planner decides on one group's guards.
type planner struct {
	State
	Facts
	group *fleet.Group
	news  *news.News
}

// Plan takes the state over. It asserts the group's protections while it rolls or has extras, and then lifts them.
func Plan(s State, f Facts, n *news.News) (State, []Change) {
	p := &planner{s, f, f.Stock.Group, n}
	p.Protected = lo.Without(p.Protected, lo.Keys(f.Stock.Gone())...)
	changes := p.plan()
	return p.State, changes
}

func (p *planner) plan() []Change {
	switch g := p.group; {
	case g.BackingOff():
		return nil
	case !g.Backfills():
		marked := lo.FilterMap(g.Members, func(m *fleet.Member, _ int) (cloud.InstanceID, bool) {
			return m.ID, m.LaunchMarked && m.State == cloud.InService
		})
		return lo.Ternary(len(marked) > 0, []Change{{Kind: ClearLaunchMarks, Instances: marked}}, nil)
	case g.Other == cloud.Deleting:
		p.Max, p.Min = nil, nil
		return lift(p.State, g.Group, false, false)
	case p.yields():
		return append(p.minimum(), p.lift()...)
	case p.Rolling || len(p.Stock.Extras) > 0:
		return append(p.raise(), p.minimum()...)
	case (p.Held() || p.Max != nil) && p.Stock.Ledger.Balanced():
		return append(p.minimum(), p.lift()...)
	}
	return nil
}

func (p *planner) raise() []Change {
	g, stock := p.group, p.Stock
	staying := lo.FilterMap(g.Members, func(m *fleet.Member, _ int) (cloud.Instance, bool) { return m.Instance, m.Work == nil || !m.Work.Asked })
	if stock.Has(p.justJoined) {
		p.news.Await(g.ReadAgain())
	}
	var need cloud.Units
	if p.Adds && limit.MayRaiseMax(stock) {
		need = stock.Promised()
	}
	changes := raise(&p.State, *g.Scaling, staying, g.Skew(stock.OwnCounts()), need, g.Now)
	if p.Max != nil && !p.Adds && !stock.FreshRead().Holds() && g.Unschedulable() > 0 {
		changes = append(changes, lowerMax(p.Max, *g.Scaling, stock.Promised()+stock.Ledger.Owed(), g.Now)...)
	}
	// EKS owns the settings of a managed node group.
	if len(stock.Extras) > 0 && g.Settings.Kubernetes && !g.Managed {
		changes = append(changes, raiseForNew(&p.State, g.Group)...)
	}
	return changes
}

// justJoined reports whether pods can land on an extra that the last reading came too early to protect.
func (p *planner) justJoined(extra *supply.Extra) bool {
	g := p.group
	m, node := g.Instance(extra.Instance), g.Cluster.NodeOf(cluster.Machine(extra.Instance))
	return node != nil && (m == nil || m.State != cloud.InService) && !g.Lasted(node.Object.CreationTimestamp.Time, g.Settings.ReadLag)
}

// minimum takes the minimum size to zero for a handover. It stays there once the group is empty, and is put back if
// the handover halts or is called off.
func (p *planner) minimum() []Change {
	g := p.group
	goesOn, removing := g.HandsOver() && !p.Decision.GivenUp(), g.HasStep(func(w *fleet.Work) bool { return w.Goal.Shrinks() && w.Active() })
	switch {
	case goesOn && removing && g.Scaling.Min > 0:
		if p.Min == nil || g.Shows(p.Min.At) {
			p.Min = &LoweredMin{Original: g.Scaling.Min, At: g.Now}
		}
		return []Change{{Kind: LowerMin}}
	case p.Min == nil || removing || p.Decision.Hold.Effect == roll.Freeze:
	case goesOn && len(g.Members)+len(g.Steps) == 0, g.Scaling.Min > 0 && g.Shows(p.Min.At): // over, or someone has set another
		p.Min = nil
	case !goesOn && !p.news.Await(p.Stock.FreshRead()):
		return []Change{{Kind: RestoreMin, Size: min(p.Min.Original, g.Scaling.Max)}}
	}
	return nil
}

// yields reports whether the roll has been undone as far as it soon can, beside someone who may be waiting for its guards to go.
func (p *planner) yields() bool {
	g := p.group
	return g.Other != "" && p.Decision.Hold.Effect != roll.Freeze && p.Stock.Ledger.Owed() == 0 && !g.HasStep((*fleet.Work).Busy) &&
		!p.Stock.Has(func(e *supply.Extra) bool {
			m := g.Instance(e.Instance)
			return m == nil || m.Work == nil && !p.Blocked[m].Holds()
		})
}

func (p *planner) lift() []Change {
	g, stock := p.group, p.Stock
	uneven := p.Uneven(g) && (!g.Scaling.Rebalances || !p.Rebalance.Left)
	if uneven && g.Scaling.Rebalances { // as after an apply in mid-roll
		p.Rebalance.At = g.Now
		return []Change{{Kind: SuspendRebalance}}
	}
	stays := reason.ZonesUneven.Because("AZRebalance stays suspended on %s, because its zones are uneven and it would terminate a node undrained", g.ID)
	if uneven && g.Selected {
		p.Rebalance.Left = g.Shows(p.Rebalance.At)
		p.news.Warn(stays.Fix("add capacity in %s, or resume the process yourself", stock.EmptiestFirst()[0]))
	}
	if p.Max != nil && stock.Current && g.Shows(p.Max.At) {
		if why := settleMax(&p.State, g.ID, *g.Scaling); why.Holds() {
			p.news.Tell(news.Warning(why))
		}
	}
	// Someone may yet write a size from before the last addition. A surplus is left to whoever is at work on the group,
	// unless a move has filled it, of which they know nothing.
	exposed := !g.Shows(stock.Ledger.Added) || !g.Shows(stock.Ledger.Doubted) || stock.Excess() > 0 && (g.Other == "" || g.Receives())
	changes := lift(p.State, g.Group, uneven, exposed)
	// The roller does not come back to a group that it has been told to drop.
	leaves := uneven && !g.Selected && len(changes) == 0 && !exposed
	if (len(changes) > 0 || leaves) && p.news.Await(stock.FreshRead()) {
		return nil
	}
	if leaves {
		p.Rebalance = nil
		p.news.Tell(news.Warning(stays.Fix("add capacity in %s, then run aws autoscaling resume-processes --auto-scaling-group-name %s --scaling-processes AZRebalance",
			stock.EmptiestFirst()[0], text.Quote(g.ID.Name()))))
	}
	return changes
}
