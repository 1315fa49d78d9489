package world

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	core "k8s.io/api/core/v1"
	policy "k8s.io/api/policy/v1"
	storage "k8s.io/api/storage/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/test/account"
	"zoneroller/test/apiserver"
	"zoneroller/test/fit"
	"zoneroller/test/kube"
)

// Move is an accepted eviction.
type Move struct {
	Pod *core.Pod
	At  time.Time
}

// books are what the judge remembers.
type books struct {
	foreign   map[string][]string     // by node: the marks that others have set
	born      map[types.UID]time.Time // by pod: when the judge first saw it
	evicted   map[types.UID]bool
	lineages  []*lineage
	had       map[string]int // by workload: the most Ready pods that it had before an eviction
	disturbed time.Time      // when an outsider last took room away
	released  time.Time      // when a group last got a new version
	leader    *Replica
	instant   time.Time // of the last request
	requests  int       // made at that instant
	progress
	successes
	wishes
}

func newBooks() books {
	return books{
		foreign: map[string][]string{}, born: map[types.UID]time.Time{}, evicted: map[types.UID]bool{}, had: map[string]int{},
		successes: successes{succeeded: map[string]time.Time{}, ailing: map[string]bool{}},
		wishes:    wishes{allowed: map[types.UID]bool{}, orderedBy: map[string]time.Time{}},
		progress:  progress{cordoned: map[string]time.Time{}, stepped: map[string]time.Time{}, idle: map[string]int{}},
	}
}

// Disturb tells the judge that an outsider has just taken room away. The roller is not to blame for what becomes of the
// pods that are between nodes, or that it evicts before it could know. One that had no room already stays its fault.
func (w *World) Disturb() {
	w.disturbed = time.Now()
	for _, l := range w.lineages {
		p := l.successor
		l.robbed = l.robbed || p == nil || p.Spec.NodeName == "" && (!kube.Unschedulable(p) || l.awaitsPredecessor(w))
	}
}

// Retarget tells the judge that a group is to run another version, which is a new cause to move its pods.
func (w *World) Retarget() {
	w.released, w.firstRelease = time.Now(), cmp.Or(w.firstRelease, time.Now())
}

// noticeTime is how long news of a disturbance may take to reach the roller.
const noticeTime = time.Second

// excused reports whether the roller may not know of the last disturbance yet.
func (w *World) excused() bool {
	return time.Since(w.disturbed) < noticeTime+w.WatchLag
}

func workloadOn(v kube.View, node string) []*core.Pod {
	return kube.Pods.Where(v, func(p *core.Pod) bool { return p.Spec.NodeName == node && kube.Workload(p) })
}

func podNames(pods []*core.Pod) []string {
	return lo.Map(pods, func(p *core.Pod, _ int) string { return p.Name })
}

// weighEviction looks at the state before an eviction, and returns what to do if it is accepted.
func (w *World) weighEviction(t apiserver.Target, body []byte) (accepted func()) {
	view := w.plane.fresh(kube.Pods.Kind, kube.Nodes.Kind, kube.CSINodes.Kind)
	w.watchSuccessors(view)
	pod := kube.Pods.Get(view, t.Namespace, t.Name)
	var eviction policy.Eviction
	if apiserver.Decode(body, &eviction) != nil || pod == nil || pod.DeletionTimestamp != nil {
		return func() {}
	}
	options := lo.FromPtr(eviction.DeleteOptions)
	if len(options.DryRun) > 0 {
		return func() {}
	}
	faults := lo.Compact([]string{misuse(pod, options), w.noDestination(view, pod), w.peerDown(view, pod), w.lastReady(view, pod)})
	ready := lo.CountBy(w.members(view, workloadOf(pod)), kube.Ready)
	return func() {
		for _, fault := range faults {
			w.Fault("pod %s was evicted %s", pod.Name, fault)
		}
		w.Moves = append(w.Moves, Move{pod, time.Now()})
		w.follow(pod, ready)
		for _, see := range w.evictions {
			see(pod)
		}
	}
}

func misuse(pod *core.Pod, options meta.DeleteOptions) string {
	switch {
	case options.Preconditions == nil || options.Preconditions.UID == nil:
		return "without a UID precondition"
	case options.GracePeriodSeconds != nil && *options.GracePeriodSeconds < lo.FromPtr(pod.Spec.TerminationGracePeriodSeconds):
		return "with less than its grace period"
	}
	return ""
}

func (w *World) noDestination(v kube.View, pod *core.Pod) string {
	if !kube.Workload(pod) || kube.Owner(pod).UID == "" || w.excused() {
		return ""
	}
	f, refusals := fit.For(v, pod), map[string]int{}
	for _, n := range kube.Nodes.List(v) {
		why := f.Refusal(n)
		switch {
		case n.Name == pod.Spec.NodeName:
			continue
		case why == "" && !f.HasDrivers(n):
			why = "no CSI driver"
		case why == "":
			return ""
		}
		refusals[why]++
	}
	return fmt.Sprint("without a destination: ", refusals)
}

// peerDown allows pods that share a claim to move together, since they can only run together.
func (w *World) peerDown(v kube.View, pod *core.Pod) string {
	owner, claims := kube.Owner(pod), kube.ClaimNames(pod)
	stateful := owner.Kind == "StatefulSet" || len(claims) > 0 && owner.UID != "" && owner.Kind != "Job"
	if !stateful || !kube.Ready(pod) || w.excused() {
		return ""
	}
	down := kube.Pods.Where(v, func(p *core.Pod) bool {
		return kube.Owner(p).UID == owner.UID && !kube.Ready(p) && !kube.Finished(p) && !lo.Some(claims, kube.ClaimNames(p)) &&
			(!w.Allowed(pod.Spec.NodeName) || w.onItsWay(p))
	})
	switch {
	case len(down) > 0:
		return fmt.Sprintf("while its peer %s was down", down[0].Name)
	case owner.Kind != "ReplicaSet" && w.awaiting(owner.UID) != nil:
		return "before its evicted peer was back"
	}
	return ""
}

// onItsWay reports whether a member is down because the roller has just moved it. No consent sets taking turns aside.
func (w *World) onItsWay(p *core.Pod) bool {
	return slices.ContainsFunc(w.lineages, func(l *lineage) bool {
		same := l.evicted.UID == p.UID || l.successor != nil && l.successor.UID == p.UID
		return same && l.served && !l.back && time.Since(l.at) < w.Limits.Unschedulable
	})
}

// JudgeRemoval checks that a node which is about to go is drained and has no volume attached.
func (w *World) JudgeRemoval(node string, by account.Actor) {
	w.judgeVolumes(node, by)
	view := w.plane.fresh(kube.Pods.Kind, kube.Nodes.Kind, kube.Attachments.Kind)
	if pods := slices.DeleteFunc(workloadOn(view, node), w.cameAsDaemon); len(pods) > 0 {
		w.Fault("%s terminated %s with pods %v on it", by, node, podNames(pods))
		return
	}
	held := kube.Attachments.Where(view, func(a *storage.VolumeAttachment) bool { return a.Spec.NodeName == node && !w.stale(view, a) })
	if len(held) > 0 {
		w.Fault("%s terminated %s with volume %s still attached", by, node, *held[0].Spec.Source.PersistentVolumeName)
	}
}

// stale reports whether an attachment will never go, although its node no longer uses the volume.
func (w *World) stale(v kube.View, a *storage.VolumeAttachment) bool {
	volume := *a.Spec.Source.PersistentVolumeName
	node, disk := kube.Nodes.Named(v, a.Spec.NodeName), kube.Volumes.Named(v, volume)
	return w.NeverDetach[volume] && (node == nil || disk == nil || !slices.Contains(node.Status.VolumesInUse, kube.UniqueName(disk)))
}

// observer is the world as the account sees it.
type observer struct{ *World }

func (o observer) Unmodelled(call string) { o.Fault("the account does not model %s", call) }

func (o observer) Terminating(i *account.Instance, by account.Actor) {
	o.Note("%s terminates %s (%s)", by, i.Node, i.ID)
	if by == account.Outsider {
		o.Disturb()
	} else {
		o.JudgeRemoval(i.Node, by)
	}
	for _, see := range o.terminations {
		see(i, by)
	}
}
