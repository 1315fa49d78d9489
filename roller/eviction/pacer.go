package eviction

import (
	"cmp"
	"slices"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/roller/consent"
	"zoneroller/roller/health"
	"zoneroller/roller/placement"
)

// Facts are what a Pacer needs of one snapshot.
type Facts struct {
	Now                                  time.Time
	Interval, ReadyTimeout, DrainTimeout time.Duration
	Cluster                              *cluster.State
	Workloads                            *health.Workloads
	// Drains are those of every group.
	Drains  []Drain
	Answers map[types.UID]Answer
	// Model is the cluster with the room that drains have reserved.
	Model func() *placement.Model
	// MayTaint reports whether the roller can put its marks on a node.
	MayTaint func(*cluster.Node) bool
	// LastStays holds the last pod of a workload on an old node. It may be nil.
	LastStays func(*cluster.Pod) reason.Wait
}

// Pacer chooses the evictions of one pass, for all drains together.
type Pacer struct {
	facts Facts
	// trips and steers are those of all drains, with what this pass has added.
	trips   []*health.Trip
	steers  map[types.NodeName]*Steer
	budgets map[budgetKey]*budgetUse
	// inFlight is built at the first eviction that it has to judge.
	inFlight *placement.InFlight
	// admitting holds the moves that take an admission webhook down.
	admitting []*health.Trip
	// quiet is set once a stateful pod waits for other evictions to pause.
	quiet bool
}

// NewPacer expects the drains to have their answers, and the workloads to have followed their trips.
func NewPacer(facts Facts) *Pacer {
	p := &Pacer{facts: facts, budgets: map[budgetKey]*budgetUse{}, steers: map[types.NodeName]*Steer{}}
	for _, d := range facts.Drains {
		if p.trips = append(p.trips, d.Trips...); d.Steer != nil {
			p.steers[d.Node] = d.Steer
		}
	}
	for _, trip := range p.trips {
		p.countAgainstBudget(trip)
	}
	p.admitting = lo.Filter(p.trips, func(trip *health.Trip, _ int) bool { return trip.Admits })
	return p
}

// Drain is what is left to evict from one node.
type Drain struct {
	State
	Node types.NodeName
	Zone cluster.Zone
	// Routes come from the proof, in its order. A pod that needs no destination has none.
	Routes  []placement.Route
	Consent *consent.Rules
	// StartsFirst picks the pods to release, and not to evict.
	StartsFirst func(*cluster.Pod) bool
	// Down holds since when earlier trips have left each workload down.
	Down map[cluster.Workload]time.Time
	// Refused is the pod that made the node's last drain fail, if one did and no budget was the cause.
	Refused types.UID
	// StayedShut holds what Pacer.StayedShut returned for the group's earlier drains.
	StayedShut [][]string
	// Full is true when the group's journal has room for no more trips.
	Full bool
}

// Batch is the evictions to send now, and what the other pods wait for.
type Batch struct {
	Evictions []Eviction
	Wait      reason.Wait
	// Moving is true when a pod waits only for other pods that the roller has moved. That is no stalled drain.
	Moving bool
}

// Evict returns the evictions that are safe now, and the state that holds the intent.
func (p *Pacer) Evict(drain Drain) (State, Batch) {
	d := &drain
	var batch Batch
	var ahead []*cluster.Pod
	var waits []reason.Wait
	routes, held := p.hardestFirst(d)
	for _, route := range routes {
		if slices.ContainsFunc(batch.Evictions, func(e Eviction) bool { return e.Pod == route.Pod }) {
			continue
		}
		wait, forOthers := p.holdsBack(d, route), false
		if !wait.Holds() {
			wait = p.othersFirst(d, route.Pod)
			forOthers = wait.Holds()
		}
		if !wait.Holds() {
			wait = p.clearWay(d, route, ahead)
		}
		if !wait.Holds() {
			for _, pod := range unitOf(route) {
				batch.Evictions = append(batch.Evictions, p.ask(d, pod, route.To))
			}
			continue
		}
		waits = append(waits, wait)
		batch.Moving = batch.Moving || forOthers || p.behindOthers(route.Pod)
		if len(route.After) == 0 && !asked(d, route.Pod) {
			ahead = append(ahead, route.Pod)
		}
	}
	if held.Holds() {
		waits = append(waits, held)
	}
	batch.Wait = mainWait(d, waits)
	return d.State, batch
}

// othersFirst says what the pod waits for beyond its own workload and budget.
func (p *Pacer) othersFirst(d *Drain, pod *cluster.Pod) reason.Wait {
	if asked(d, pod) && pod.Release == nil {
		return reason.Wait{}
	}
	if why := p.webhookHolds(d, pod); why.Holds() {
		return why.Wait()
	}
	if pod.Ready && pod.StatefulSetMember() {
		if why := p.facts.Workloads.AwaitsTurn(p.facts.Workloads.Owning(pod)); why.Holds() {
			return why.Wait()
		}
	}
	return p.targetWarmsUp(d, pod)
}

// mainWait picks the reason that an operator could act on, and keeps it steady across retries.
func mainWait(d *Drain, waits []reason.Wait) reason.Wait {
	main := reason.Wait{Reason: evicting(d)}
	for _, wait := range slices.Backward(waits) {
		if wait.Remedy != "" || main.Remedy == "" {
			main.Reason = wait.Reason
		}
		if !wait.Until.IsZero() && (main.Until.IsZero() || wait.Until.Before(main.Until)) {
			main.Until = wait.Until
		}
	}
	main.Reason = cmp.Or(refusal(d), main.Reason)
	return main
}

func evicting(d *Drain) reason.Reason {
	return reason.Evicting.Because("the pods of node %s are being evicted", d.Node)
}

// unitOf is a pod, and those that have to go at the same moment.
func unitOf(route placement.Route) []*cluster.Pod {
	unit := lo.Uniq(append([]*cluster.Pod{route.Pod}, route.With...))
	return lo.Reject(unit, func(pod *cluster.Pod, _ int) bool { return pod.Terminating() || pod.Node == "" })
}

func asked(d *Drain, pod *cluster.Pod) bool {
	trip := d.Trip(pod.UID)
	return trip != nil && trip.Standing()
}

// clearWay claims what the pod needs of the other pods in flight, and of the nodes that it must avoid.
func (p *Pacer) clearWay(d *Drain, route placement.Route, ahead []*cluster.Pod) reason.Wait {
	if until := p.burstEnds(route.Pod); !until.IsZero() {
		p.quiet = p.quiet || p.keepsName(route.Pod)
		return evicting(d).Till(until)
	}
	if len(route.AwayFrom) > 0 {
		return p.steer(d, route) // the taints keep its room
	}
	if route.To != "" && !asked(d, route.Pod) && !p.admit(route.Pod, ahead) {
		return reason.Evicting.Because("pod %s waits until the pods ahead of it have landed, since room is tight", route.Pod.Key()).Wait()
	}
	return reason.Wait{}
}

// Crowded reports whether this pass can admit no more evictions, so that proving another drain would be wasted.
func (p *Pacer) Crowded() bool { return p.inFlight != nil && p.inFlight.Full() }

// admit checks an eviction against the cluster as it is, and against every pod that is on its way.
func (p *Pacer) admit(pod *cluster.Pod, ahead []*cluster.Pod) bool {
	if p.inFlight == nil {
		var pods []*cluster.Pod
		for _, trip := range p.trips {
			moving, _ := p.facts.Workloads.Successor(trip)
			if moving == nil && trip.Standing() && !trip.HasLeft() {
				moving = p.facts.Workloads.PodOf(trip)
			}
			pods = append(pods, moving)
		}
		p.inFlight = p.facts.Model().InFlight(lo.Compact(pods))
	}
	return p.inFlight.Admit(pod, ahead)
}
