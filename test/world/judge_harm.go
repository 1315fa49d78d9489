package world

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/samber/lo"
	core "k8s.io/api/core/v1"
	policy "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/test/kube"
)

// mostFromOneNode bounds the evictions of a pod that keeps returning to its node.
const mostFromOneNode = 3

// lineage follows an evicted pod through its successors.
type lineage struct {
	evicted *core.Pod // the last to be evicted
	at      time.Time
	// successor is nil until it appears.
	successor *core.Pod
	// served is set if any of the evicted pods was Ready, and back once the successor has been.
	served, back bool
	// robbed is set if an outsider took room away while it was between nodes.
	robbed bool
	// since is when it last stopped serving through an eviction.
	since time.Time
	// fell is when the successor was first seen running without being Ready.
	fell time.Time
	// outlasted is set if it fell only after the roll had ended, and after the time for which a success has to hold.
	outlasted bool
	// from names the node of each eviction since the cluster's owners last gave a new cause for one.
	from []string
}

// workloadOf names the Deployment, StatefulSet or database that a pod belongs to.
func workloadOf(p *core.Pod) string { return cmp.Or(p.Labels[appLabel], kube.Owner(p).Name) }

// members returns a workload's pods that are not on their way out. A real plane's mirror may not show an eviction yet.
func (w *World) members(v kube.View, workload string) []*core.Pod {
	return kube.Pods.Where(v, func(p *core.Pod) bool {
		return workloadOf(p) == workload && p.DeletionTimestamp == nil && !kube.Finished(p) && !w.evicted[p.UID]
	})
}

// wants is how many pods the workload of p asks for now.
func (w *World) wants(v kube.View, p *core.Pod) int {
	name := workloadOf(p)
	if d := kube.Deployments.Get(v, p.Namespace, name); d != nil {
		return int(*d.Spec.Replicas)
	}
	if set := kube.StatefulSets.Get(v, p.Namespace, name); set != nil {
		return int(*set.Spec.Replicas)
	}
	return w.wanted[name]
}

// follow records an accepted eviction, before which the workload had so many Ready pods.
func (w *World) follow(pod *core.Pod, ready int) {
	w.evicted[pod.UID] = true
	if kube.Owner(pod).UID == "" || !kube.Workload(pod) {
		return
	}
	w.had[workloadOf(pod)] = max(w.had[workloadOf(pod)], ready)
	l := w.lineageOf(pod.UID)
	if l == nil {
		l = &lineage{since: time.Now()}
		w.lineages = append(w.lineages, l)
	}
	if l.at.Before(lo.Latest(w.disturbed, w.released)) {
		l.from = nil
	}
	if kube.Ready(pod) {
		l.served, l.since = true, time.Now()
	}
	l.robbed, l.fell, l.outlasted = w.excused(), time.Time{}, false
	l.evicted, l.at, l.successor, l.back, l.from = pod, time.Now(), nil, false, append(l.from, pod.Spec.NodeName)
	switch here := lo.Count(l.from, pod.Spec.NodeName); {
	case here > mostFromOneNode:
		w.Fault("pod %s and its predecessors were evicted %d times from %s", pod.Name, here, pod.Spec.NodeName)
	case len(l.from) > w.Limits.Evictions:
		w.Fault("pod %s and its predecessors were evicted %d times, from %v", pod.Name, len(l.from), l.from)
	}
}

// awaitsPredecessor reports whether the evicted pod still holds room that its successor may need.
func (l *lineage) awaitsPredecessor(v kube.View) bool {
	old := kube.Pods.Get(v, l.evicted.Namespace, l.evicted.Name)
	return old != nil && old.UID == l.evicted.UID
}

func (w *World) lineageOf(successor types.UID) *lineage {
	l, _ := lo.Find(w.lineages, func(l *lineage) bool { return l.successor != nil && l.successor.UID == successor })
	return l
}

// awaiting finds the oldest eviction of a controller's pod whose successor has yet to appear.
func (w *World) awaiting(owner types.UID) *lineage {
	waiting := lo.Filter(w.lineages, func(l *lineage, _ int) bool { return l.successor == nil && kube.Owner(l.evicted).UID == owner })
	return lo.EarliestBy(waiting, func(l *lineage) time.Time { return l.at })
}

// MovedAt is when the roller evicted the pod that p took over from, or zero if p is no such successor.
func (w *World) MovedAt(p *core.Pod) time.Time { return lo.FromPtr(w.lineageOf(p.UID)).at }

// watchSuccessors pairs new pods with the evictions that they follow, and sees that they find a node.
func (w *World) watchSuccessors(v kube.View) {
	for _, p := range kube.Pods.List(v) {
		if lo.HasKey(w.born, p.UID) {
			continue
		}
		w.born[p.UID] = time.Now()
		if l := w.awaiting(kube.Owner(p).UID); l != nil {
			l.successor = p
		}
	}
	w.lineages = slices.DeleteFunc(w.lineages, func(l *lineage) bool { return w.ended(v, l) })
	for _, l := range w.lineages {
		if l.successor == nil {
			continue
		}
		p := kube.Pods.Get(v, l.successor.Namespace, l.successor.Name)
		l.successor = cmp.Or(p, l.successor)
		l.back = l.back || kube.Ready(l.successor)
		if kube.Unschedulable(l.successor) && !l.robbed && w.clock.Held("unschedulable", string(l.successor.UID), w.Limits.Unschedulable) {
			w.Fault("pod %s has been unschedulable for %s since an eviction", l.successor.Name, w.Limits.Unschedulable)
		}
	}
}

// ended reports whether the workload wants no successor, or the successor has gone without an eviction.
func (w *World) ended(v kube.View, l *lineage) bool {
	if l.successor == nil {
		wants := w.wants(v, l.evicted)
		return wants > 0 && len(w.members(v, workloadOf(l.evicted))) >= wants
	}
	p := kube.Pods.Get(v, l.successor.Namespace, l.successor.Name)
	// On a real plane, the mirror may have yet to show a successor that a fresh view has shown.
	return (p == nil || p.UID != l.successor.UID) && time.Since(w.born[l.successor.UID]) > noticeTime
}

// down reports whether a pod that served does so no longer, by the roller's doing. A successor whose room an outsider took is not.
func (w *World) down(l *lineage) bool {
	p := l.successor
	return l.served && (p == nil || !kube.Ready(p) && (!kube.Unschedulable(p) || !l.robbed))
}

// lastReady objects to the eviction of the only Ready pod of a Deployment that has no budget to say otherwise.
func (w *World) lastReady(v kube.View, pod *core.Pod) string {
	siblings := lo.Reject(w.members(v, workloadOf(pod)), func(p *core.Pod, _ int) bool { return p.UID == pod.UID })
	budgeted := slices.ContainsFunc(kube.Budgets.List(v), func(b *policy.PodDisruptionBudget) bool {
		return b.Namespace == pod.Namespace && kube.Selects(b.Spec.Selector, pod.Labels)
	})
	if kube.Owner(pod).Kind != "ReplicaSet" || !kube.Ready(pod) || budgeted || slices.ContainsFunc(siblings, kube.Ready) ||
		w.wants(v, pod) < 2 || w.excused() {
		return ""
	}
	// Pods that share a volume can only run together.
	if len(kube.Disks(v, pod)) > 0 {
		return ""
	}
	const last = "as the last Ready pod of its Deployment, "
	for _, l := range w.lineages {
		if workloadOf(l.evicted) == workloadOf(pod) && !l.back && w.down(l) {
			return last + fmt.Sprintf("before the successor of %s was Ready", l.evicted.Name)
		}
	}
	for _, p := range siblings {
		switch {
		case p.Spec.NodeName == pod.Spec.NodeName:
			return last + fmt.Sprintf("although %s could have gone first", p.Name)
		case w.starting(p):
			return last + fmt.Sprintf("while %s was starting", p.Name)
		}
	}
	return ""
}

// starting reports whether a pod has a node, is old enough for the roller to know of it, and is not overdue.
func (w *World) starting(p *core.Pod) bool {
	age := time.Since(w.born[p.UID])
	return p.Spec.NodeName != "" && p.Status.Phase == core.PodPending &&
		age > noticeTime+w.WatchLag && age < delay(p, startsIn, w.Timing.PodStart)
}

// harmed returns the evictions that have left their workloads with fewer Ready pods than they had, and still want.
func (w *World) harmed() []*lineage {
	return lo.Filter(w.lineages, func(l *lineage, _ int) bool {
		name := workloadOf(l.evicted)
		return w.down(l) && !w.ailing[name] && lo.CountBy(w.members(w, name), kube.Ready) < min(w.had[name], w.wants(w, l.evicted))
	})
}

// Harmed reports whether the roller's evictions have left a workload short of Ready pods.
func (w *World) Harmed(workload string) bool {
	return slices.ContainsFunc(w.harmed(), func(l *lineage) bool { return workloadOf(l.evicted) == workload })
}

// admitted reports whether the roller has halted naming the workload, or has named the evicted pod that will not end.
func (w *World) admitted(l *lineage) bool {
	stuck := l.awaitsPredecessor(w)
	return slices.ContainsFunc(w.Log, func(line Line) bool {
		switch {
		case line.At.Before(l.since):
			return false
		case line.Reason == "PodStuck":
			return stuck && Names(line.Message, l.evicted.Name)
		}
		return line.Reason == "NotRecovered" && Names(line.Message, workloadOf(l.evicted), kube.Owner(l.evicted).Name)
	})
}

// Names reports whether a message holds one of the names, and not just as a part of a longer one.
func Names(message string, names ...string) bool {
	return lo.Some(names, strings.FieldsFunc(message, func(r rune) bool { return r != '-' && !unicode.IsLetter(r) && !unicode.IsDigit(r) }))
}

// judgeHarm ends every scenario. One that stops in mid-move gets the time to recover, or to halt.
// Harm that began once its roll was over has no roll to halt.
func (w *World) judgeHarm() {
	hidden := func() []*lineage {
		return slices.DeleteFunc(w.harmed(), func(l *lineage) bool { return l.outlasted || w.admitted(l) })
	}
	if w.Until(w.Limits.Wait, func() bool { return len(hidden()) == 0 }) {
		return
	}
	for _, l := range hidden() {
		name := workloadOf(l.evicted)
		w.Fault("evictions left %s with %d of its %d Ready pods, and no halt names it",
			name, lo.CountBy(w.members(w, name), kube.Ready), w.had[name])
	}
}
