package eviction

import (
	"cmp"
	"slices"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/roller/old/health"
	"zoneroller/roller/old/journal"
	"zoneroller/roller/placement"
)

// Facts are what a Pacer needs of one snapshot.
type Facts struct {
	Now                                  time.Time
	Interval, ReadyTimeout, DrainTimeout time.Duration
	Cluster                              *cluster.State
	Workloads                            *health.Workloads
	// Steps are those of every group.
	Steps   []*journal.Step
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
	facts   Facts
	budgets map[budgetKey]*budgetUse
	// inFlight is built at the first eviction that it has to judge.
	inFlight *placement.InFlight
	// admitting holds the moves that take an admission webhook down.
	admitting []*journal.Move
	// quiet is set once a stateful pod waits for other evictions to pause.
	quiet bool
}

// NewPacer expects the steps to have their answers, and the workloads to have followed their moves.
func NewPacer(facts Facts) *Pacer {
	p := &Pacer{facts: facts, budgets: map[budgetKey]*budgetUse{}}
	for move := range p.moves {
		p.countAgainstBudget(move)
		if move.Admits {
			p.admitting = append(p.admitting, move)
		}
	}
	return p
}

func (p *Pacer) moves(yield func(*journal.Move) bool) {
	for _, step := range p.facts.Steps {
		for _, move := range step.Moves {
			if !yield(move) {
				return
			}
		}
	}
}

// Drain is what is left to evict from one node.
type Drain struct {
	Step *journal.Step
	// Moves come from the proof, in its order. A pod that needs no destination has none.
	Moves []placement.Route
	// Awaited picks the pods whose successors nobody waits for.
	Awaited func(*cluster.Pod) bool
	// StartsFirst picks the pods to release, and not to evict.
	StartsFirst func(*cluster.Pod) bool
	// Harmed are the workloads that earlier moves have left down.
	Harmed []journal.Harm
	// Refused is the pod that made the node's last drain fail, if one did and no budget was the cause.
	Refused types.UID
	// StayedShut holds what Pacer.StayedShut returned for the group's earlier drains.
	StayedShut [][]string
	// Warmup is how long load balancers take to send traffic to a new target.
	Warmup time.Duration
	// Full is true when the group's journal has room for no more moves.
	Full bool
}

// Batch is the evictions to send now, and what the other pods wait for.
type Batch struct {
	Evictions []Eviction
	Wait      reason.Wait
	// Moving is true when a pod waits only for other pods that the roller has moved. That is no stalled drain.
	Moving bool
}

// Evict journals, in the step, each eviction that is safe now.
func (p *Pacer) Evict(d Drain) Batch {
	var batch Batch
	var ahead []*cluster.Pod
	var waits []reason.Wait
	moves, held := p.hardestFirst(d)
	for _, move := range moves {
		if slices.ContainsFunc(batch.Evictions, func(e Eviction) bool { return e.Pod == move.Pod }) {
			continue
		}
		wait, forOthers := p.holdsBack(d, move), false
		if !wait.Holds() {
			wait = p.othersFirst(d, move.Pod)
			forOthers = wait.Holds()
		}
		if !wait.Holds() {
			wait = p.clearWay(d.Step, move, ahead)
		}
		if !wait.Holds() {
			for _, pod := range unitOf(move) {
				admits := p.downsWebhook(d, pod)
				batch.Evictions = append(batch.Evictions, p.ask(d, pod, move.To))
				if asked := d.Step.Move(pod.UID); admits && !asked.Admits {
					asked.Admits, p.admitting = true, append(p.admitting, asked)
				}
			}
			continue
		}
		waits = append(waits, wait)
		batch.Moving = batch.Moving || forOthers || p.behindOthers(move.Pod)
		if len(move.After) == 0 && !asked(d.Step, move.Pod) {
			ahead = append(ahead, move.Pod)
		}
	}
	if held.Holds() {
		waits = append(waits, held)
	}
	batch.Wait = mainWait(d.Step, waits)
	return batch
}

// othersFirst says what the pod waits for beyond its own workload and budget.
func (p *Pacer) othersFirst(d Drain, pod *cluster.Pod) reason.Wait {
	if asked(d.Step, pod) && pod.Release == nil {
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
func mainWait(step *journal.Step, waits []reason.Wait) reason.Wait {
	main := reason.Wait{Reason: evicting(step)}
	for _, wait := range slices.Backward(waits) {
		if wait.Remedy != "" || main.Remedy == "" {
			main.Reason = wait.Reason
		}
		if !wait.Until.IsZero() && (main.Until.IsZero() || wait.Until.Before(main.Until)) {
			main.Until = wait.Until
		}
	}
	main.Reason = cmp.Or(refusal(step), main.Reason)
	return main
}

func evicting(step *journal.Step) reason.Reason {
	return reason.Evicting.Because("the pods of node %s are being evicted", step.Node)
}

// unitOf is a pod, and those that have to go at the same moment.
func unitOf(move placement.Route) []*cluster.Pod {
	unit := lo.Uniq(append([]*cluster.Pod{move.Pod}, move.With...))
	return lo.Reject(unit, func(pod *cluster.Pod, _ int) bool { return pod.Terminating() || pod.Node == "" })
}

func asked(step *journal.Step, pod *cluster.Pod) bool {
	move := step.Move(pod.UID)
	return move != nil && move.Standing()
}

// clearWay claims what the pod needs of the other pods in flight, and of the nodes that it must avoid.
func (p *Pacer) clearWay(step *journal.Step, move placement.Route, ahead []*cluster.Pod) reason.Wait {
	if until := p.burstEnds(move.Pod); !until.IsZero() {
		p.quiet = p.quiet || p.keepsName(move.Pod)
		return evicting(step).Till(until)
	}
	if len(move.AwayFrom) > 0 {
		return p.steer(step, move) // the taints keep its room
	}
	if move.To != "" && !asked(step, move.Pod) && !p.admit(move.Pod, ahead) {
		return reason.Evicting.Because("pod %s waits until the pods ahead of it have landed, since room is tight", move.Pod.Key()).Wait()
	}
	return reason.Wait{}
}

// Crowded reports whether this pass can admit no more evictions, so that proving another drain would be wasted.
func (p *Pacer) Crowded() bool { return p.inFlight != nil && p.inFlight.Full() }

// admit checks an eviction against the cluster as it is, and against every pod that is on its way.
func (p *Pacer) admit(pod *cluster.Pod, ahead []*cluster.Pod) bool {
	if p.inFlight == nil {
		var pods []*cluster.Pod
		for move := range p.moves {
			moving, _ := p.facts.Workloads.Successor(move)
			if moving == nil && move.Standing() && !move.HasLeft() {
				moving = p.facts.Workloads.PodOf(move)
			}
			pods = append(pods, moving)
		}
		p.inFlight = p.facts.Model().InFlight(lo.Compact(pods))
	}
	return p.inFlight.Admit(pod, ahead)
}
