package recovery

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/roller/fleet"
	"zoneroller/roller/health"
	"zoneroller/roller/supply"
	"zoneroller/roller/watch"
)

// Verdict is one group's next state, with what has been found.
type Verdict struct {
	State
	// Fault halts the revision.
	Fault reason.Reason
	// Waiting keeps the roll from going on or ending.
	Waiting reason.Reason
	// Steps says what has become of each step's trips.
	Steps map[cloud.InstanceID]Progress

	facts    Facts
	group    *fleet.Group
	all      *Recovery
	found    watch.Watch
	newNodes []*fleet.Member
}

// Progress is what one pass has found of a step's trips.
type Progress struct {
	// Over need no more watching.
	Over []*health.Trip
	// Harmful means that its pods are hurt, and Tried that one is back on a revision that has yet to soak.
	Harmful, Tried bool
}

// retarget gives up the last revision. If it has hurt pods, the nodes that were kept for them are uncordoned.
func (v *Verdict) retarget() {
	g, failing := v.group, v.facts.Turned
	if failing.IsZero() {
		return
	}
	for _, w := range g.Steps {
		for _, trip := range w.Drain.Trips {
			if trip.Missing() && !trip.Superseded {
				failing = lo.Earliest(failing, cmp.Or(trip.Gone, g.Now))
			}
			trip.Supersede()
		}
	}
	if v.facts.From != "" { // or else the nodes that the roll began with may have the same revision
		revisions := lo.Map(v.givenUp(), func(m *fleet.Member, _ int) cloud.Revision { return m.Revision })
		v.GivenUp = lo.Slice(lo.Compact(lo.Union(revisions, v.GivenUp)), 0, maxGivenUp)
	}
	hurt := len(v.Watch.Hurt)
	v.Watch, v.Soaked, v.SoakEnds = v.Watch.Retarget(v.all.census, fleet.NodesOf(v.givenUp()), failing, g.Now), false, time.Time{}
	for _, w := range g.Steps {
		v.Steps[w.Instance] = Progress{Harmful: len(v.Watch.Hurt) > hurt && w.Phase.Cordons() && !w.Mends}
	}
}

// givenUp returns the nodes of the revisions that this roll has turned away from, whoever launched them and when.
func (v *Verdict) givenUp() []*fleet.Member {
	since, from := v.Watch.Since, v.facts.From
	return cmp.Or(v.group.Receiver, v.group).Where(func(m *fleet.Member) bool {
		return !since.IsZero() && m.Drift != "" && (m.JoinedAfter(since) || slices.Contains(v.GivenUp, m.Revision)) && (m.Revision != from || from == "")
	})
}

// beginWatch finds the nodes of the revision that the group rolls to. Where that is the one it had, they are those of this roll.
func (v *Verdict) beginWatch() {
	g := v.group
	if g.HasStep(func(w *fleet.Work) bool { return w.Goal.BringsRevision() }) {
		v.Watch = v.Watch.Begin(g.Now)
	}
	since, differs := v.Watch.Since, g.Receiver != nil || g.Has(func(m *fleet.Member) bool { return m.Drift != "" })
	v.newNodes = cmp.Or(g.Receiver, g).Where(func(m *fleet.Member) bool {
		return !since.IsZero() && !m.Old() && v.all.serves(m) && (differs || m.JoinedAfter(since))
	})
	for _, m := range v.newNodes {
		v.all.watched[m.Index] = true
	}
}

func (v *Verdict) follow(peers []watch.State) {
	g := v.group
	facts := watch.Facts{
		Now: g.Now, Patience: g.Patience, Stale: !g.CaughtUp(), Census: v.all.census, Peers: peers,
		GivenUp: fleet.NodesOf(v.givenUp()), Nodes: fleet.NodesOf(v.newNodes), OldNodes: fleet.NodesOf(g.Where((*fleet.Member).Outdated)),
	}
	for _, w := range g.Steps {
		if w.Old != nil && w.Active() {
			facts.Leaving = append(facts.Leaving, w.Old.Pods()...)
		}
	}
	for w := range v.all.fleet.Steps {
		for _, trip := range w.Drain.Trips {
			if trip.Stateful {
				facts.MemberAway = facts.MemberAway || trip.Missing() && !g.Overdue(trip.Left)
				facts.MemberBack = lo.Latest(facts.MemberBack, trip.Back)
			}
		}
	}
	v.found = watch.Follow(v.Watch, facts)
}

// judge enters what the watch and the trips have shown.
func (v *Verdict) judge() {
	g, known := v.group, len(v.Watch.Harms)
	v.Watch = v.found.State
	v.noteHurt()
	for _, w := range g.Steps {
		v.conclude(w)
	}
	if len(v.Watch.Harms) > known {
		v.Fault = v.harm()
	}
	v.forgetHealed()
	v.concludeSoak()
	wait, calm := v.found.Relapse, v.found.Calm.Add(g.Settings.Soak)
	// The end of a roll is put off until the last relapse has not come back for a soak.
	if !wait.Holds() && v.facts.Stock.Outdated() == 0 && g.Now.Before(calm) {
		wait = reason.Soaking.Because("a pod has failed on a new node, and has to last for ROLLER_SOAK (%s)", reason.Span(g.Settings.Soak)).Till(calm)
	}
	if g.Selected && v.facts.News.Await(wait) {
		v.Waiting = wait.Reason
	}
}

// harm names all that has been harmed, and whatever else is down.
func (v *Verdict) harm() reason.Reason {
	harms := lo.UniqBy(slices.Concat(v.Watch.Harms, v.troubles()), func(h watch.Harm) string { return h.Subject })
	return reason.NotRecovered.Because("it has harmed %s", list(harms, "other")).
		Fix("find out why; the hurt pods go back to the good nodes that have room")
}

// Short lists the workloads that the group's trips have left short, given up on or not.
func (v *Verdict) Short() []cluster.Workload {
	short := lo.Map(v.Harmed, func(h Harm, _ int) cluster.Workload { return h.Workload })
	for _, w := range v.group.Steps {
		for _, trip := range lo.Without(w.Drain.Trips, v.Steps[w.Instance].Over...) {
			if trip.Missing() {
				short = append(short, trip.Workload)
			}
		}
	}
	return lo.Uniq(short)
}

func (v *Verdict) troubles() []watch.Harm {
	ws := v.group.Workloads
	return lo.Map(v.Short(), func(id cluster.Workload, _ int) watch.Harm {
		return watch.Harm{Subject: id.String(), Cause: ws.Trouble(ws.Named(id))}
	})
}

// Troubles says what each of those lacks.
func (v *Verdict) Troubles() string { return list(v.troubles(), "other workload") }

func list(harms []watch.Harm, noun string) string {
	const listed = 20
	named := lo.Map(lo.Slice(harms, 0, listed), func(h watch.Harm, _ int) string { return h.String() })
	if len(harms) > listed {
		named = append(named, reason.Count(len(harms)-listed, noun))
	}
	return strings.Join(named, ", ")
}

// shunBadNodes keeps pods off the extras that have failed. So it does off the nodes of a revision that has halted for
// harm or has been given up, while any of them has a hurt pod.
func (v *Verdict) shunBadNodes() {
	g, r := v.group, v.all
	var bad []*fleet.Member
	if v.facts.Open && len(r.hurt)+len(r.harmed) > 0 {
		if bad = v.givenUp(); v.facts.Halt == reason.NotRecovered || v.Fault.Holds() {
			bad = append(bad, v.newNodes...)
		}
		if !slices.ContainsFunc(bad, func(m *fleet.Member) bool { return r.Suspect(m) || m.Work != nil && m.Work.Goal.Then == fleet.Stay }) {
			bad = nil
		}
	}
	for _, extra := range v.facts.Stock.Where(supply.Is(supply.Faulty)) {
		bad = append(bad, g.Instance(extra.Instance))
	}
	for _, id := range v.facts.Suspects {
		bad = append(bad, g.Instance(id))
	}
	for _, m := range lo.Compact(bad) {
		r.bad[m.Index] = true
	}
}

// Relapse holds drains and terminations while something has failed on a new node.
func (v *Verdict) Relapse() reason.Wait { return v.found.Relapse }

// Calm is Relapse for a step, which it does not hold if that puts things right.
func (v *Verdict) Calm(w *fleet.Work) reason.Wait {
	if w.Goal.Undoes() || w.Mends {
		return reason.Wait{}
	}
	return v.found.Relapse
}

// Bystander holds drains for a workload that has fallen although it was not moved.
func (v *Verdict) Bystander() reason.Wait { return v.found.Bystander }

// Bystanders lists all such workloads.
func (v *Verdict) Bystanders() []cluster.Workload { return v.found.Bystanders }
