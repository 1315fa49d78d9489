package supply

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/roller/boot"
	"zoneroller/roller/capacity"
	"zoneroller/roller/fleet"
	"zoneroller/roller/news"
)

// Observed is what a reading has shown that other parts have to act on.
type Observed struct {
	// Losses are the extras that steps no longer have.
	Losses []Loss
	// Fault halts the revision.
	Fault reason.Reason
}

// Loss is an extra that a step had, and has to launch again.
type Loss struct {
	Step *fleet.Work
	Why  reason.Reason
}

// observer brings the books into line with one reading.
type observer struct {
	*Books
	Observed
}

// Observe shows the reading to the ledger, makes the extras agree with both, and judges those that are booting.
func (b *Books) Observe(f *fleet.Fleet) Observed {
	o, g := &observer{Books: b}, b.Group
	b.Retired = slices.DeleteFunc(b.Retired, func(r Retired) bool { return !r.Remains(f) && g.Shows(r.At) })
	o.freeUnwanted()
	if arrived := o.read(); b.Current {
		for _, extra := range b.Where(func(e *Extra) bool { return e.Instance != "" && !b.Unseen(e) && g.Live(e.Instance) == nil }) {
			o.lose(extra)
		}
		if g.Backfills() {
			o.adopt(arrived)
			o.dropUnbacked()
		}
	}
	o.judge()
	return o.Observed
}

// freeUnwanted makes a spare of what no step uses. A receiver keeps the nodes that another group's pods have moved to.
func (o *observer) freeUnwanted() {
	for _, extra := range o.Where(func(e *Extra) bool { return e.For != "" && o.User(e) == nil }) {
		m, own := o.Group.Instance(extra.Instance), o.Group.Lists(extra.For)
		if extra.For = ""; !own && m != nil && !m.Empty() {
			o.keep(m, 0)
		}
	}
}

// read returns the instances that are new to the ledger.
func (o *observer) read() []cloud.InstanceID {
	g, ledger := o.Group, &o.Ledger
	if !g.Backfills() {
		o.Ledger, o.Current = capacity.Ledger{Kept: ledger.Kept, KeptAt: ledger.KeptAt}, true
		return nil
	}
	if o.Has(Is(Requested)) { // until it is answered, a new instance may be that of a launch
		return nil
	}
	opens := !ledger.Open
	seen, current := ledger.Observe(o.reading())
	if o.Current = current; seen.Resize.Size > seen.Resize.Least {
		o.news.Tell(news.Warning(reason.Resized.
			Because("someone changed the desired capacity of %s from %d to %d, which may mean a size of %d or of %d, so it gets the larger",
				g.ID, seen.Resize.From, seen.Resize.To, seen.Resize.Least, seen.Resize.Size).
			Fix("if that is too large, set the size again once the roll has ended")))
	}
	// Until a reading has shown a decrement, someone's write may have come before it or after it.
	unread := slices.ContainsFunc(o.Retired, func(r Retired) bool { return !g.ReadAt.After(r.At) })
	if ledger.Repaid > 0 && unread || !ledger.Unexplained.IsZero() {
		o.news.Await(g.ReadAgain())
	}
	if !opens || !o.Has(Is(Awaited)) {
		return seen.Arrived
	}
	// A ledger's first reading, after an upgrade or the loss of a journal, has no arrivals. The younger instances stand in.
	return lo.FilterMap(g.Members, func(m *fleet.Member, _ int) (cloud.InstanceID, bool) {
		return m.ID, m.Drift == "" && o.Has(func(e *Extra) bool { return e.Stage == Awaited && (m.Node == nil || m.JoinedAfter(e.Since)) })
	})
}

// toBeDeleted is the taint of a node that cluster-autoscaler has begun to remove.
const toBeDeleted = "ToBeDeletedByClusterAutoscaler"

// reading is the group as the ledger sees it. What explains a change is looked up only when there is one.
func (o *observer) reading() capacity.Reading {
	g, ledger := o.Group, &o.Ledger
	r := capacity.Reading{Scaling: *g.Scaling, Instances: g.Instances, At: g.ReadAt, Lag: g.Settings.ReadLag}
	r.LaunchesAhead = o.LaunchesAhead() || g.Other != ""
	if !ledger.Open || r.Desired == ledger.Expected && ledger.Raise.Units == 0 && len(ledger.Terminations) == 0 {
		return r
	}
	weight := cloud.Units(1)
	for _, m := range g.Members {
		weight = max(weight, m.Weight)
		// Whoever is at work on the group has not acted on a stale reading.
		if g.Other == "" && slices.ContainsFunc(m.Pods(), (*cluster.Pod).Movable) {
			r.Occupied += m.Weight
		}
	}
	if waiting := g.Demand(); waiting > 0 {
		// Others that waited with them may have taken a borrowed or a new node since.
		taken := lo.CountBy(g.Members, func(m *fleet.Member) bool { return (o.Extra(m.ID) != nil || ledger.Members[m.ID] == 0) && !m.Empty() })
		r.Demand = weight * cloud.Units(waiting+taken)
	}
	r.Extras = lo.Map(o.Extras, func(e *Extra, _ int) cloud.InstanceID { return e.Instance })
	for id := range ledger.Members {
		node := g.Cluster.NodeOf(cluster.Machine(id))
		if node != nil && slices.ContainsFunc(node.Object.Spec.Taints, func(t corev1.Taint) bool { return t.Key == toBeDeleted }) {
			r.Unneeded = append(r.Unneeded, id)
		}
	}
	return r
}

// lose handles an extra whose instance has gone.
func (o *observer) lose(extra *Extra) {
	g, id := o.Group, extra.Instance
	m := lo.FromPtr(g.Instance(id))
	if g.Lists(id) && m.State != cloud.Standby {
		o.retire(id, m.NodeName(), g.Now)
	}
	if extra.Stage == Booting && extra.Revision == g.Revision && m.Failure == "" {
		next, v := o.Boots.Vanished(o.boot(extra))
		o.enter(extra, next, v)
	}
	switch {
	case m.Failure != "":
		o.fail(extra, g.Now)
		o.shortOf(extra.Zone, boot.FailureCode(m.FailureCode).Because("%s did not launch in %s: %s", id, extra.Zone, m.Failure))
	case g.Backfills() || extra.Refills != nil:
		extra.await(g.Now)
		o.news.Tell(news.ReplacementLost.Say("instance %s is gone", id).About(id, "", extra.Zone))
	default:
		o.writeOff(extra, fmt.Sprintf("replacement %s is gone, and nothing is on its way", id))
	}
}

// fail forgets a launch that came to nothing. A step asks again by itself, but for a refill nothing else would.
func (s *State) fail(extra *Extra, now time.Time) {
	if extra.Refills == nil {
		s.drop(extra)
	}
	extra.await(now)
}

func (o *observer) shortOf(zone cluster.Zone, why reason.Reason) {
	o.news.Tell(o.backOff(zone, why, o.Group.Now, o.Group.Settings.StallTimeout)...)
}

// adopt gives new instances to the extras that await one, first where the zone is right.
func (o *observer) adopt(arrived []cloud.InstanceID) {
	for _, anyZone := range []bool{false, true} {
		for _, id := range arrived {
			m := o.Group.Instance(id)
			extra := o.Find(func(e *Extra) bool { return e.Stage == Awaited && (anyZone || e.Zone == m.Zone) })
			if extra != nil && m.Live() && o.Extra(id) == nil && m.Work == nil {
				o.adoptAs(extra, m)
			}
		}
	}
}

func (o *observer) adoptAs(extra *Extra, m *fleet.Member) {
	g, wanted := o.Group, extra.Zone
	extra.Stage, extra.Instance, extra.Zone, extra.Since = Booting, m.ID, m.Zone, g.Now
	if m.Drift == "" {
		extra.Revision = g.Revision
	}
	o.news.Tell(m.About(news.Launched.Say("instance %s was launched in %s", m.ID, m.Zone)))
	switch counts := g.Counts(); {
	case m.Zone == wanted:
		return
	case extra.Refills != nil:
		o.news.Tell(m.About(news.Warning(reason.RefilledElsewhere.
			Because("%s has made up for instance %s in %s, and not in %s", g.ID, extra.Refills.Instance, m.Zone, wanted).
			Fix("pods with a volume in %s have less room now; a node whose pods find none is blocked", wanted))))
	case counts[m.Zone]-1 > counts[wanted] && g.Allows(wanted): // a group launches into its emptiest zone, unless it cannot
		cause := cmp.Or(g.Scaling.LaunchFailure, "AWS passed it over for the fuller zone "+string(m.Zone))
		o.shortOf(wanted, boot.FailureCode(g.Scaling.LaunchFailureCode).Because("%s has no capacity in %s: %s", g.ID, wanted, cause))
	}
	extra.For, extra.Rescues = "", ""
}

// dropUnbacked drops the extras that someone has taken back: the awaited ones that the group will not launch,
// and any that it now wants for itself. Spares go first, and faulty instances last.
func (o *observer) dropUnbacked() {
	extras := slices.SortedStableFunc(slices.Values(o.Extras), func(a, b *Extra) int {
		return cmp.Or(fleet.Compare(b.Stage == Faulty, a.Stage == Faulty), fleet.Compare(a.Stage == Awaited, b.Stage == Awaited), fleet.Compare(a.Spare(), b.Spare()))
	})
	coming, backed := -o.Ledger.Surplus(), o.Ledger.Extra()
	for _, extra := range extras {
		switch {
		case extra.Stage == Awaited && coming <= 0:
			o.writeOff(extra, fmt.Sprintf("desired capacity is back at %d, and nothing is on its way", o.Ledger.Expected))
		case extra.Refills != nil:
		case backed <= 0:
			o.writeOff(extra, fmt.Sprintf("%s now wants its replacement for itself", o.Group.ID))
		case extra.Stage == Awaited:
			coming, backed = coming-extra.Units, backed-extra.Units
		default:
			backed -= extra.Units
		}
	}
}

// writeOff drops an extra, and tells its step.
func (o *observer) writeOff(extra *Extra, cause string) {
	o.drop(extra)
	if w := o.User(extra); w != nil {
		why := reason.Stalled.Because("the step of %s stalled: %s; launching again in %s", w, cause, extra.Zone)
		if o.Group.Backfills() {
			why.Remedy = o.Ledger.Cause.Remedy(o.Group.ID)
		}
		o.Losses = append(o.Losses, Loss{w, why})
	}
}
