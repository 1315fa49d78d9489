package eviction

import (
	"cmp"
	"slices"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/roller/old/journal"
	"zoneroller/roller/placement"
)

// Eviction evicts one pod.
type Eviction struct {
	Pod *cluster.Pod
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
	// ReleaseDenied comes with Void, when the roller may not patch pods.
	ReleaseDenied bool
}

// TakeAnswers enters the API server's answers in a step's moves. A refusal is a wait, not a failure.
func TakeAnswers(step *journal.Step, answers map[types.UID]Answer) {
	for _, move := range step.Moves {
		step.ReleaseDenied = step.ReleaseDenied || answers[move.UID].ReleaseDenied
		if move.Release && answers[move.UID].Accepted {
			step.Released = lo.Union(step.Released, []types.UID{move.UID})
		}
	}
	step.Moves = lo.Reject(step.Moves, func(m *journal.Move, _ int) bool { return answers[m.UID].Void && !m.HasLeft() })
	for _, move := range step.Moves {
		if answer := answers[move.UID]; !move.HasLeft() && (answer.Accepted || answer.Refusal != "") {
			move.Refusal, move.Denied = lo.Ellipsis(answer.Refusal, 400), !answer.Accepted && !answer.ByBudget
		}
	}
}

func refusal(step *journal.Step) reason.Reason {
	switch move, refused := lo.Find(step.Moves, func(m *journal.Move) bool { return !m.Standing() }); {
	case !refused:
		return reason.Reason{}
	case move.Release:
		return reason.EvictionRefused.Because("taking the label %s off pod %s is denied: %s", cluster.HashLabel, move.Key(), move.Refusal).
			Fix("allow that, or annotate the pod %s=false", cluster.StartFirst)
	case move.Denied:
		return reason.EvictionRefused.Because("the eviction of pod %s is denied: %s", move.Key(), move.Refusal).
			Fix("it is asked again until the pod's operator moves it or lets it go")
	default:
		return reason.BudgetSpent.Because("the eviction of pod %s is refused: %s", move.Key(), move.Refusal).
			Fix("add a replica, repair the unhealthy ones, or relax the PodDisruptionBudget")
	}
}

// ask journals the intent to evict. A repeat keeps the last refusal until there is a new answer.
func (p *Pacer) ask(d Drain, pod *cluster.Pod, to types.NodeName) Eviction {
	ws, state := p.facts.Workloads, p.facts.Cluster
	move := d.Step.Move(pod.UID)
	e := Eviction{Pod: pod, To: state.Node(to), First: move == nil, Budget: lo.FromPtr(p.budgetOf(pod)).UID}
	e.Release = d.releases(pod)
	if e.First {
		move = p.begin(d, pod)
	}
	if move.Workload.Kind != "" && !d.Awaited(pod) && pod.Release == nil && (e.First || !move.Standing()) {
		ws.Expect(move, pod)
		if move.Stateful {
			move.To, move.Requests = to, pod.Requests
		}
	}
	if move.Release != e.Release {
		move.Release, move.Refusal, move.Denied = e.Release, "", false // what was refused is no longer asked
	}
	move.Asked = p.facts.Now
	p.countAgainstBudget(move)
	if move.Stateful && pod.Ready {
		e.Peers = lo.Reject(ws.Owning(pod).Members, func(peer *cluster.Pod, _ int) bool { return peer == pod || state.ShareDisk(pod, peer) })
	}
	if serving := ws.Owning(pod).Serving; pod.Release != nil && serving != nil {
		e.Peers = []*cluster.Pod{serving}
	}
	return e
}

func (p *Pacer) begin(d Drain, pod *cluster.Pod) *journal.Move {
	step, id, c := d.Step, p.facts.Workloads.ID(pod), pod.Controller
	move := &journal.Move{
		Pod: pod.Name, UID: pod.UID, From: pod.Node, Version: pod.Version, Workload: cmp.Or(id, journal.Workload{Namespace: pod.Namespace}),
		Owner:  journal.Owner{APIVersion: c.APIVersion, Kind: c.Kind, Name: c.Name},
		Budget: lo.FromPtr(p.budgetOf(pod)).Name, Stateful: p.facts.Cluster.Stateful(pod),
		Target: pod.Ready && len(p.facts.Cluster.LocalServices(pod)) > 0,
	}
	_, move.Zonal = placement.Zones(p.facts.Cluster, pod)
	if i := slices.IndexFunc(pod.Claims, func(c cluster.Claim) bool { return c.Ephemeral == nil }); i >= 0 && move.Stateful {
		move.Claim = pod.Claims[i].Name
	}
	if harm, found := lo.Find(d.Harmed, func(h journal.Harm) bool { return h.Workload == id }); found && !pod.Ready {
		move.Down = harm.Since
	}
	if returned(step, pod) && pod.Release == nil {
		step.Returns = lo.Assign(step.Returns, map[string]int{id.String(): step.Returns[id.String()] + 1})
	}
	if pod.Node != step.Node {
		step.Strays++
	}
	step.Moves = append(step.Moves, move)
	p.facts.Workloads.Add(move)
	return move
}
