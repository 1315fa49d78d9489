package spare

import (
	"cmp"
	"slices"
	"time"

	"github.com/samber/lo"

	"zoneroller/cloud"
	"zoneroller/internal/reason"
	"zoneroller/roller/fleet"
	"zoneroller/roller/supply"
)

// Shed drains what AWS would scale in undrained once the guards are lifted, and what is still borrowed.
func Shed(s State, f Facts, do func(Act)) State {
	c := choose(s, f, do)
	if c.Roll.Open && c.stock.Current && !c.decision.Frozen() {
		if c.reclaim(); f.Group.Backfills() {
			c.shed()
		}
	}
	return c.State
}

func (c *chooser) shed() {
	g, stock, ledger := c.Group, c.stock, &c.stock.Ledger
	if stock.Excess() == 0 {
		if c.ExcessSince = (time.Time{}); len(stock.Extras) == 0 && len(g.Served()) == 0 && ledger.Borrowed > 0 {
			c.decide(supply.Keep, nil) // less than an instance
		}
		return
	}
	c.ExcessSince = cmp.Or(c.ExcessSince, g.Now)
	if ledger.Owed() > 0 || stock.LaunchesAhead() && !g.Overdue(c.ExcessSince) || g.StandBack.Holds() && ledger.Borrowed <= 0 {
		return
	}
	switch why := c.returnOnMerit(); {
	case !why.Holds() || len(g.Steps) > 0 || !g.Lasted(c.ExcessSince, g.Lag()) || c.awaitsNode():
	case ledger.Borrowed > 0 && ledger.Surplus() <= 0:
		c.do(Act{Verdict: supply.Verdict{Fate: supply.Grow, Cause: why.Message}})
	case len(c.Protected) > 0:
		c.News.Warn(reason.Surplus.
			Because("%s holds more than it desires, and stays protected from scale-in because no node can be drained: %s", g.ID, why.Message).
			Fix("run %s, or make room for that pod", g.ResizeCommand(cloud.DesiredSize, ledger.Live())))
	}
}

// Expects reports whether a group that was left capacity is getting a node by itself, which may make that needless.
func Expects(stock *supply.Stock) bool {
	g := stock.Group
	if stock.Ledger.Kept == 0 || !g.Backfills() || g.Lasted(stock.Ledger.KeptAt, 2*g.Settings.ReadyTimeout) {
		return false
	}
	return stock.Ledger.Surplus() < 0 || g.Has(func(m *fleet.Member) bool { return m.Young() && stock.Unusable(m, nil) != "" })
}

// reclaim returns what the group was left earlier in the roll, if a later step or a new node has made it needless.
// It looks once after each.
func (c *chooser) reclaim() {
	g, ledger := c.Group, &c.stock.Ledger
	if ledger.Kept == 0 || len(g.Steps)+len(c.stock.Extras) > 0 || c.decision.Standing.Holds() || g.Receives() || Expects(c.stock) {
		return
	}
	looked := lo.Latest(ledger.KeptAt, c.Reviewed)
	if !c.Roll.LastProgress.After(looked) && !g.Has(func(m *fleet.Member) bool { return m.Joined().After(looked) }) {
		return
	}
	c.Reviewed = g.Now
	if m, found := lo.Find(c.byMerit(g.Members), func(m *fleet.Member) bool {
		canDoWithout := !g.Backfills() || c.stock.Desired()-m.Weight >= g.Scaling.Min && c.stock.StaysEven(g.Counts(), m.Zone, "")
		return m.Node != nil && m.Weight <= ledger.Kept && canDoWithout && !c.obstacle(m).Holds()
	}); found {
		c.decide(supply.Reclaim, m)
	}
}

// candidates are the group's own instances that could go in place of an extra, best first.
func (c *chooser) candidates() []*fleet.Member {
	g, held := c.Group, c.decision.Hold.Holds()
	return c.byMerit(g.Where(func(m *fleet.Member) bool {
		switch {
		case c.Trial, // it drains no node but its own
			m.Goal.Moves() && !held, // a move makes room first
			m.Old() && c.Roll.Halted(g).Reason.Code == reason.NotRecovered, // after harm, the old nodes are the good ones
			m.Outdated() && c.decision.Postpones(m).Holds(),                // another node's deadline opens no window for it
			m.Node == nil && g.Settings.Kubernetes && !g.Overdue(c.ExcessSince):
			return false
		}
		return c.idle(m) && (c.stock.Ledger.Borrowed > 0 || slices.Contains(c.Protected, m.ID) || m.Outdated() && !held)
	}))
}

// byMerit puts outdated nodes first, then the fullest zone's emptiest.
func (c *chooser) byMerit(members []*fleet.Member) []*fleet.Member {
	counts := c.stock.FinalCounts()
	return slices.SortedFunc(slices.Values(members), func(a, b *fleet.Member) int {
		return cmp.Or(fleet.Compare(b.Outdated(), a.Outdated()), counts[b.Zone]-counts[a.Zone],
			len(a.Load().Quorums)-len(b.Load().Quorums), len(a.Load().Pods)-len(b.Load().Pods), cmp.Compare(a.ID, b.ID))
	})
}

// returnOnMerit begins returns while there is excess. If no candidate can go, it says why the best cannot.
func (c *chooser) returnOnMerit() (why reason.Reason) {
	for _, m := range c.candidates() {
		if m.Weight > c.stock.Excess() || c.Group.Returns() >= c.stock.Surge() {
			continue
		}
		if obstacle := c.obstacle(m); obstacle.Holds() {
			why = cmp.Or(why, obstacle)
			continue
		}
		c.decide(supply.Return, m)
		return c.returnOnMerit()
	}
	return why
}
