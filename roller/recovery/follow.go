package recovery

import (
	"slices"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/roller/eviction"
	"zoneroller/roller/fleet"
	"zoneroller/roller/health"
	"zoneroller/roller/news"
	"zoneroller/roller/supply"
	"zoneroller/roller/watch"
)

// Facts are what the other parts know of one group.
type Facts struct {
	Stock *supply.Stock
	// Open is true while it has a roll. Started is when that one's first step began, and From the revision that it left.
	Open    bool
	Started time.Time
	From    cloud.Revision
	// Target is what it rolls to. Turned is set if that has just changed, to when the last one's boots began to fail.
	Target cloud.Revision
	Turned time.Time
	// Halt is why the target is halted, if it is, and Suspects are the instances that the halt names.
	Halt     reason.Code
	Suspects []cloud.InstanceID
	// Answers holds what has become of the evictions so far.
	Answers map[types.UID]eviction.Answer
	News    *news.News
}

// Subject is a group to follow. Its state is taken over.
type Subject struct {
	State
	Facts
}

// Recovery is how all groups' revisions are doing.
type Recovery struct {
	fleet    *fleet.Fleet
	verdicts map[*fleet.Group]*Verdict
	census   *watch.Census
	// hurt holds the pods that a revision has harmed, and harmed the workloads that have not recovered.
	hurt   map[types.UID]bool
	harmed map[cluster.Workload]bool
	// watched and bad are by a member's index.
	watched, bad []bool
}

// Follow looks at the trips of all steps, and at every revision that is being rolled out.
// It takes all groups at once, since a pod may land on another group's node.
func Follow(f *fleet.Fleet, subjects []Subject) *Recovery {
	r := &Recovery{fleet: f, verdicts: map[*fleet.Group]*Verdict{}, watched: make([]bool, f.Size()), bad: make([]bool, f.Size())}
	r.census = watch.NewCensus(f.Cluster, f.Workloads.Lasting, r.place, f.Now.Add(-watch.Memory(f.Settings.ReadyTimeout)))
	all := lo.Map(subjects, func(s Subject, _ int) *Verdict {
		v := &Verdict{State: s.State, facts: s.Facts, group: s.Stock.Group, all: r, Steps: map[cloud.InstanceID]Progress{}}
		r.verdicts[v.group] = v
		return v
	})
	rolling := lo.Filter(all, func(v *Verdict, _ int) bool { return v.facts.Open })
	for _, v := range rolling {
		v.retarget()
	}
	r.followTrips()
	r.gatherHurt()
	peers := lo.Map(rolling, func(v *Verdict, _ int) watch.State { return v.Watch })
	for _, v := range rolling {
		v.beginWatch()
	}
	for _, v := range rolling {
		v.follow(peers)
	}
	for _, v := range rolling {
		if v.group.Planned() {
			v.judge()
		}
	}
	r.gatherHurt()
	for id := range r.harmed {
		f.Workloads.NoteHarm(id)
	}
	for _, v := range all {
		v.shunBadNodes()
	}
	return r
}

// Of returns a group's verdict.
func (r *Recovery) Of(g *fleet.Group) *Verdict { return r.verdicts[g] }

func (r *Recovery) followTrips() {
	f := r.fleet
	var trips []*health.Trip
	for w := range f.Steps {
		trips = append(trips, w.Drain.Trips...)
	}
	for _, g := range f.Groups {
		for _, instance := range g.Instances {
			if m := g.Instance(instance.ID); m.State == cloud.Leaving && m.Node != nil {
				f.Workloads.Discount(m.Node)
			}
		}
	}
	f.Workloads.Follow(trips, f.Now, f.Lag())
}

func (r *Recovery) gatherHurt() {
	r.hurt, r.harmed = map[types.UID]bool{}, map[cluster.Workload]bool{}
	for _, v := range r.verdicts {
		for _, h := range v.Watch.Hurt {
			r.hurt[h.Pod] = true
		}
		for _, h := range v.Harmed {
			r.harmed[h.Workload] = true
		}
	}
}

func (r *Recovery) place(name types.NodeName) watch.Place {
	switch m, node := r.fleet.On(name), r.fleet.Cluster.Node(name); {
	case node == nil || !node.Ready:
		return watch.Away
	case m == nil:
		return watch.Outside
	case !r.serves(m), m.Outdated() && r.Suspect(m):
		return watch.Away
	case m.Outdated():
		return watch.Outdated
	case r.watched[m.Index]:
		return watch.New
	}
	return watch.Outside
}

// serves is false for an instance that has yet to become usable, and for one that AWS is taking away.
// A spare that is being returned is no longer judged, and serves whatever pods it has.
func (r *Recovery) serves(m *fleet.Member) bool {
	extra := r.Of(m.Group).facts.Stock.Extra(m.ID)
	return m.Node != nil && m.Live() && !m.Doomed && (extra == nil || extra.Stage == supply.Usable || extra.Stage == supply.Booting && extra.For == m.ID)
}

// Hurt reports whether the pod has failed on a node that a roll gave it, and so has nothing to lose by another eviction.
func (r *Recovery) Hurt(pod *cluster.Pod) bool {
	return r.hurt[pod.UID] || len(r.harmed) > 0 && !pod.Ready && r.harmed[r.fleet.Workloads.ID(pod)]
}

// Suspect reports whether the node has a hurt pod.
func (r *Recovery) Suspect(m *fleet.Member) bool {
	return len(r.hurt)+len(r.harmed) > 0 && slices.ContainsFunc(m.Pods(), func(pod *cluster.Pod) bool { return pod.Movable() && r.Hurt(pod) })
}

// Bad is true for an extra that has failed, and for a node of a revision that has hurt pods.
func (r *Recovery) Bad(m *fleet.Member) bool { return r.bad[m.Index] }

// LastStays keeps the pod if it is the last of its workload on an old node, and no other has lasted on a new one yet.
func (r *Recovery) LastStays(pod *cluster.Pod) reason.Wait {
	m := r.fleet.On(pod.Node)
	if m == nil || m.Work == nil || !m.Work.Goal.BringsRevision() || m.Work.Mends || r.Of(m.Group).found.Since.IsZero() {
		return reason.Wait{}
	}
	others := lo.Filter(r.fleet.Workloads.Owning(pod).Trips, func(t *health.Trip, _ int) bool { return t.UID != pod.UID && t.Standing() })
	return r.Of(m.Group).found.LastStays(pod, r.fleet.Settings.Soak, len(others) > 0, func(other *cluster.Pod) bool {
		return slices.ContainsFunc(others, func(t *health.Trip) bool { return t.UID == other.UID })
	})
}
