package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/roller/eviction"
	"zoneroller/roller/health"
)

// Phase is how far a step has come.
type Phase string

// The phases, in order. A step is queued before the first, and done after the last.
const (
	Queued      Phase = "queued"
	Launching   Phase = "launching"
	Draining    Phase = "draining"
	Detaching   Phase = "detaching"
	Watching    Phase = "watching"
	Terminating Phase = "terminating"
	Recovering  Phase = "recovering"
	Done        Phase = "done"
)

// Cordons reports whether the step's node is cordoned in this phase.
func (p Phase) Cordons() bool {
	return p == Draining || p == Detaching || p == Watching || p == Terminating
}

// Work is what the other parts may know of a step.
type Work struct {
	Goal     Goal
	Instance cloud.InstanceID
	Node     types.NodeName
	Zone     cluster.Zone
	Phase    Phase
	// Began is when the step did, Since when its phase did, and Excluded when its node left the load balancers.
	Began, Since, Excluded time.Time
	Waits                  reason.Reason
	Drain                  eviction.State
	// Asked means that its instance may be terminating, and Abandoned that it stays.
	Asked, Abandoned bool
	// Mends is true for a bad node that had hurt pods. Nothing that a bad revision has caused holds it up.
	Mends bool

	// Group loses the instance, and Supplier keeps the books of its extras. Old is nil when the reading lacks it.
	Group, Supplier *Group
	Old             *Member
}

// Post shows what one of the group's steps is doing now, and returns that with its groups and its instance.
func (f *Fleet) Post(g *Group, work Work) *Work {
	work.Group, work.Supplier, work.Old = g, g, g.Instance(work.Instance)
	if work.Goal.Moves() {
		work.Supplier = cmp.Or(f.Group(work.Goal.Source), g)
	}
	w := g.Step(work.Instance)
	if w == nil {
		w = &Work{}
		if g.Steps = append(g.Steps, w); work.Supplier != g {
			work.Supplier.guests = append(work.Supplier.guests, w)
		}
	}
	if *w = work; w.Phase == Done {
		g.Steps, w.Supplier.guests = lo.Without(g.Steps, w), lo.Without(w.Supplier.guests, w)
	}
	if m := w.Old; m != nil {
		if m.Work = g.Step(w.Instance); len(w.Goal.Only) > 0 {
			m.load = nil
		}
	}
	return w
}

// Steps yields those of all groups, planned or not.
func (f *Fleet) Steps(yield func(*Work) bool) {
	for _, g := range f.Groups {
		for _, w := range g.Steps {
			if !yield(w) {
				return
			}
		}
	}
}

// Step returns the first of any group that is such, or nil.
func (f *Fleet) Step(such func(*Work) bool) *Work {
	for w := range f.Steps {
		if such(w) {
			return w
		}
	}
	return nil
}

// Step returns nil when the instance has none.
func (g *Group) Step(id cloud.InstanceID) *Work {
	w, _ := lo.Find(g.Steps, func(w *Work) bool { return w.Instance == id })
	return w
}

// HasStep reports whether one of its own steps is such.
func (g *Group) HasStep(such func(*Work) bool) bool { return slices.ContainsFunc(g.Steps, such) }

// Touching returns the steps that take from the group or get their room from it.
func (g *Group) Touching() []*Work { return slices.Concat(g.Steps, g.guests) }

// Served returns the steps in flight that get their room from the group, be they its own or another's.
func (g *Group) Served() []*Work {
	return lo.Filter(g.Touching(), func(w *Work, _ int) bool { return w.Supplier == g && w.Active() && !w.Goal.Undoes() })
}

// Returns counts the steps that are giving something back, and are not held up.
func (g *Group) Returns() int {
	return lo.CountBy(g.Steps, func(w *Work) bool { return w.Goal.Undoes() && w.Busy() })
}

// MayStillEvict reports whether a step that was given up has sent an eviction, which may count on any of the group's nodes.
func (g *Group) MayStillEvict() bool {
	return slices.ContainsFunc(g.Touching(), func(w *Work) bool { return w.Supplier == g && w.Abandoned && w.Drain.Any((*health.Trip).InDoubt) })
}

func (w *Work) String() string { return label(w.Node, w.Instance) }

// Active is false once only its pods remain to be watched.
func (w *Work) Active() bool { return w.Phase != Recovering }

// Busy reports whether it is active and not slow, and so takes a place that others wait for.
func (w *Work) Busy() bool { return w.Active() && !w.Slow() }

// Slow reports whether it waits for something that may take hours, and so should hold up no other node.
func (w *Work) Slow() bool {
	switch w.Waits.Code {
	case reason.PodStuck:
		return true
	case reason.LongShutdown:
		return !w.Drain.Any(func(t *health.Trip) bool { return t.Missing() && !t.Gone.IsZero() })
	case reason.Detaching, reason.Deregistering:
		return w.Waits.Remedy != ""
	case reason.JobsRunning:
		return !w.Drain.Any((*health.Trip).Missing)
	default:
		return false
	}
}

// DisturbsNothing reports whether it returns an empty spare.
func (w *Work) DisturbsNothing() bool { return w.Goal.Undoes() && w.Old != nil && w.Old.Empty() }

// leaves reports whether the step leaves a pod where it is.
func (w *Work) leaves(pod *cluster.Pod) bool {
	return w.Phase.Cordons() && w.Drain.EndsWithNode(pod) || w.Active() && len(w.Goal.Only) > 0 && !slices.Contains(w.Goal.Only, pod.UID)
}

// ToEvict leaves out the pods that may finish, unless they have had their time and nothing objects.
func (w *Work) ToEvict() []*cluster.Pod {
	g := w.Group
	jobsOverdue := w.Phase == Draining && g.Lasted(w.Since, g.Settings.JobTimeout)
	return lo.Filter(w.Old.Load().Pods, func(pod *cluster.Pod, _ int) bool {
		hadItsTime := jobsOverdue || g.Consent.Allows(pod) || g.Consent.NeverBegan(pod)
		return !pod.Terminating() && (!g.Consent.Awaited(pod) || hadItsTime && !g.Consent.Objection(pod).Holds())
	})
}

// Cause tells the owners of its pods why they move.
func (w *Work) Cause() string {
	if !w.Goal.BringsRevision() {
		return fmt.Sprintf("%s of %s is drained (%s)", w, w.Group.ID, w.Why())
	}
	return fmt.Sprintf("%s makes way for revision %s of %s (%s)", w, w.Supplier.Revision, w.Supplier.ID, w.Why())
}

// Why says why its node goes, in today's words where they are the owners'.
func (w *Work) Why() string {
	if w.Goal.Ordered() && w.Old != nil {
		return cmp.Or(w.Old.Goal.Why, w.Goal.Why)
	}
	return w.Goal.Why
}
