package eviction

import (
	"cmp"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/roller/consent"
	"zoneroller/roller/health"
	"zoneroller/roller/placement"
)

// Eviction evicts one pod.
type Eviction struct {
	Pod *cluster.Pod
	// Owner is its workload, which is told.
	Owner corev1.ObjectReference
	// To is its proved destination, which has to be open still. It may be nil.
	To *cluster.Node
	// Peers have to be Ready still.
	Peers []*cluster.Pod
	// Budget is empty for a pod without one.
	Budget types.UID
	// First is false for a repeat, whose earlier request may have taken effect.
	First bool
	// Release takes the pod from its ReplicaSet instead, so that its successor starts first.
	Release bool
}

func (e Eviction) String() string {
	text := "evict " + e.Pod.Key().String()
	if e.Release {
		text = "release " + e.Pod.Key().String()
	}
	if e.To != nil {
		text += ", which fits on " + string(e.To.Name)
	}
	return text
}

// Order is the evictions of one step, in their order.
type Order struct {
	Node types.NodeName
	// Cause tells the pods' owners why.
	Cause string
	// Judged are the pods that the plan knew on the node. Any other there voids it.
	Judged []*cluster.Pod
	Pods   []Eviction
}

// Answer is what has become of an eviction so far. The zero value means that it is not known.
type Answer struct {
	// Pending is true until the call has returned.
	Pending bool
	// Void is true for a first eviction that certainly had no effect.
	Void     bool
	Accepted bool
	// Refusal is the word of a budget, or of a webhook.
	Refusal  string
	ByBudget bool
}

// Answered enters the API server's answers. A refusal is a wait, not a failure.
func (s State) Answered(answers map[types.UID]Answer) State {
	s.Trips = lo.Reject(s.Trips, func(t *health.Trip, _ int) bool { return answers[t.UID].Void && !t.HasLeft() })
	for _, trip := range s.Trips {
		answer := answers[trip.UID]
		if trip.Release && answer.Accepted {
			s.Released = lo.Union(s.Released, []types.UID{trip.UID})
		}
		if !trip.HasLeft() && (answer.Accepted || answer.Refusal != "") {
			trip.Answer(lo.Ellipsis(answer.Refusal, 400), !answer.Accepted && !answer.ByBudget)
		}
	}
	return s
}

func refusal(d *Drain) reason.Reason {
	switch trip, refused := lo.Find(d.Trips, func(m *health.Trip) bool { return !m.Standing() }); {
	case !refused:
		return reason.Reason{}
	case trip.Release:
		return reason.EvictionRefused.Because("taking the label %s off pod %s is denied: %s", cluster.HashLabel, trip.Key(), trip.Refusal).
			Fix("allow that, or annotate the pod %s=false", cluster.StartFirst)
	case trip.Denied:
		return reason.EvictionRefused.Because("the eviction of pod %s is denied: %s", trip.Key(), trip.Refusal).
			Fix("it is asked again until the pod's operator moves it or lets it go")
	default:
		return reason.BudgetSpent.Because("the eviction of pod %s is refused: %s", trip.Key(), trip.Refusal).
			Fix("add a replica, repair the unhealthy ones, or relax the PodDisruptionBudget")
	}
}

// ask enters the intent to evict.
func (p *Pacer) ask(d *Drain, pod *cluster.Pod, to types.NodeName) Eviction {
	ws, state := p.facts.Workloads, p.facts.Cluster
	trip := d.Trip(pod.UID)
	e := Eviction{Pod: pod, Owner: state.OwnerOf(pod), To: state.Node(to), First: trip == nil, Budget: lo.FromPtr(p.budgetOf(pod)).UID, Release: d.releases(pod)}
	request := health.Request{At: p.facts.Now, Release: e.Release, Admits: p.downsWebhook(d, pod)}
	if e.First {
		trip = p.begin(d, pod)
	}
	if trip.Workload.Kind != "" && !d.Consent.Expendable(pod) && pod.Release == nil && (e.First || !trip.Standing()) {
		ws.Expect(trip, pod, to)
	}
	if !e.Release {
		request.Discards = lo.Map(d.Consent.Losses(pod), func(loss consent.Loss, _ int) health.Discard { return loss.Discard() })
	}
	if request.Admits && !trip.Admits {
		p.admitting = append(p.admitting, trip)
	}
	trip.Ask(request)
	p.countAgainstBudget(trip)
	if trip.Stateful && pod.Ready {
		e.Peers = lo.Reject(ws.Owning(pod).Members, func(peer *cluster.Pod, _ int) bool {
			return peer == pod || state.ShareDisk(pod, peer) || d.Consent.Allows(pod) && (!peer.Ready || peer.Terminating())
		})
	}
	if serving := ws.Owning(pod).Serving; pod.Release != nil && serving != nil {
		e.Peers = []*cluster.Pod{serving}
	}
	return e
}

func (p *Pacer) begin(d *Drain, pod *cluster.Pod) *health.Trip {
	state, id := p.facts.Cluster, p.facts.Workloads.ID(pod)
	_, zonal := placement.Zones(state, pod)
	claim, _ := lo.Find(pod.Claims, func(c cluster.Claim) bool { return c.Ephemeral == nil && state.Stateful(pod) })
	trip := &health.Trip{
		Pod: pod.Name, UID: pod.UID, From: pod.Node, Version: pod.Version, Owner: health.Owner(pod.Controller),
		Workload: cmp.Or(id, cluster.Workload{Namespace: pod.Namespace}), Budget: lo.FromPtr(p.budgetOf(pod)).Name,
		Stateful: state.Stateful(pod), Zonal: zonal, Claim: claim.Name, Target: pod.Ready && len(state.LocalServices(pod)) > 0,
		Down: lo.Ternary(pod.Ready, time.Time{}, d.Down[id]),
	}
	if pod.Node != d.Node {
		d.Strays++
	} else if d.cameBack(pod) && pod.Release == nil {
		d.Comebacks = lo.Assign(d.Comebacks, map[string]int{id.String(): d.Comebacks[id.String()] + 1})
	}
	d.Trips, p.trips = append(slices.Clip(d.Trips), trip), append(p.trips, trip)
	p.facts.Workloads.Add(trip)
	return trip
}
