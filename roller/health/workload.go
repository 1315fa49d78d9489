// Package health knows what each workload wants and has, and whether it has recovered from the pods that were moved.
package health

import (
	"slices"
	"sync"

	"github.com/samber/lo"

	"zoneroller/internal/cluster"
	"zoneroller/internal/operators"
	"zoneroller/internal/reason"
)

// Workloads is every workload of one snapshot. A workload's pods are counted on first use, so that a pass
// costs little for those that it does not trip.
type Workloads struct {
	cluster *cluster.State
	byID    map[cluster.Workload]*Workload
	// opened holds the namespaces whose stateful pods have been counted.
	opened map[string]*cluster.Kinds
	// owned maps StatefulSets that have a controller, and that controller, to their workload.
	owned func() map[cluster.Workload]cluster.Workload
	// templates holds what Templates returns. It is nil until that is asked.
	templates map[cluster.Workload][]*cluster.Pod
	// charts holds the stateful workloads that share a value of chartLabel.
	charts map[chart][]*Workload
	// troubled holds the namespaces with a workload that is harmed, or cannot create pods.
	troubled func() map[string]bool
	// unplaced holds the trips whose successor has no node, with the pod that stands for it, if there is one.
	unplaced map[*Trip]*cluster.Pod
}

// Workload is the pods of one controller, or of one quorum.
type Workload struct {
	ID cluster.Workload
	// Members lists the pods of a stateful workload, terminating ones too.
	Members []*cluster.Pod
	// Samples has a pod for each set of labels that its pods have.
	Samples []*cluster.Pod
	// Trips are those in flight, of all steps.
	Trips []*Trip
	// Ready counts pods, and Unready lists the others, with a node or without. Both leave out terminating pods.
	Ready   int
	Unready []*cluster.Pod
	// Serving is one of the Ready pods, or nil.
	Serving *cluster.Pod
	// Released counts the pods that have left their ReplicaSet to wait for a successor. Nothing else counts them.
	Released int
	// Terminating counts pods that are shutting down.
	Terminating int

	chart       chart
	harmed      bool
	bound       int
	controllers []cluster.Controller
	// size is what Wants has answered.
	size             cluster.Size
	sized, sizeKnown bool
}

// Of returns the workloads of a cluster.
func Of(state *cluster.State) *Workloads {
	return &Workloads{
		cluster: state, troubled: sync.OnceValue(state.NamespacesRefusingPods), unplaced: map[*Trip]*cluster.Pod{},
		owned: sync.OnceValue(func() map[cluster.Workload]cluster.Workload { return ownedSets(state) }), charts: map[chart][]*Workload{},
		byID: map[cluster.Workload]*Workload{}, opened: map[string]*cluster.Kinds{},
	}
}

// ID is zero for a pod that nothing will recreate, or whose successor nobody waits for.
func (ws *Workloads) ID(pod *cluster.Pod) cluster.Workload {
	switch {
	case !pod.Movable():
	case ws.cluster.Stateful(pod):
		if quorum := operators.Quorum(pod.Labels); quorum != "" {
			return cluster.Workload{Namespace: pod.Namespace, Kind: "quorum", Name: quorum}
		}
		return ws.withOwner(controllerOf(pod))
	case pod.Replicated(), !pod.RunsOnce && !pod.Pinned:
		return controllerOf(pod)
	}
	return cluster.Workload{}
}

// Lasting is ID for the pods that are meant to stay Ready. A task that has a disk stops being so as it ends.
// A DaemonSet counts too, since a node's agents are the first to fail on a bad image.
func (ws *Workloads) Lasting(pod *cluster.Pod) cluster.Workload {
	if pod.Daemon() {
		return controllerOf(pod)
	}
	if pod.RunsOnce && !pod.Replicated() {
		return cluster.Workload{}
	}
	return ws.ID(pod)
}

func controllerOf(pod *cluster.Pod) cluster.Workload {
	if pod.Controller.Kind == "" {
		return cluster.Workload{}
	}
	return cluster.Workload{Namespace: pod.Namespace, Kind: pod.Controller.Kind, Name: pod.Controller.Name}
}

// Owning returns the pod's workload.
func (ws *Workloads) Owning(pod *cluster.Pod) *Workload { return ws.Named(ws.ID(pod)) }

// Named returns an empty workload for the zero ID, and for one that has no pod.
func (ws *Workloads) Named(id cluster.Workload) *Workload {
	if id.Kind == "" {
		return &Workload{}
	}
	id = ws.withOwner(id)
	if w := ws.byID[id]; w != nil {
		return w
	}
	sets := ws.open(id.Namespace)
	w := ws.byID[id]
	if w == nil {
		w = &Workload{ID: id}
		ws.byID[id] = w
		for _, siblings := range sets.Stateless[id] {
			ws.count(siblings)
		}
	}
	return w
}

// open counts a namespace's pods that may be stateful at once, since only a look at each tells its quorum.
func (ws *Workloads) open(namespace string) *cluster.Kinds {
	sets := ws.opened[namespace]
	if sets == nil {
		sets = ws.cluster.Space(namespace).Kinds()
		ws.opened[namespace] = sets
		for _, siblings := range sets.MayBeStateful {
			ws.count(siblings)
		}
	}
	return sets
}

// NoteHarm says that the workload has not recovered from a trip that is no longer watched.
func (ws *Workloads) NoteHarm(id cluster.Workload) {
	ws.Named(id).harmed, ws.troubled()[id.Namespace] = true, true
}

func (ws *Workloads) count(pods []*cluster.Pod) {
	var w *Workload
	// Such replicas are all of one workload, and none is a member, so a look at the first will do.
	alike := pods[0].Replicated() && len(pods[0].Claims) == 0 && !pods[0].DeclaredMember()
	for i, pod := range pods {
		if i == 0 || !alike {
			w = ws.enter(pod, w)
		}
		switch {
		case pod.Terminating():
			w.Terminating++
			continue
		case pod.Release != nil:
			w.Released++
			continue
		case pod.Ready:
			w.Ready, w.Serving = w.Ready+1, pod
		default:
			w.Unready = append(w.Unready, pod)
		}
		if pod.Node != "" {
			w.bound++
		}
	}
}

// enter returns the pod's workload, given that of the sibling before it, or nil.
func (ws *Workloads) enter(pod *cluster.Pod, w *Workload) *Workload {
	if id := ws.ID(pod); w == nil || w.ID != id {
		w = ws.Named(id)
		w.Samples = append(w.Samples, pod)
	}
	w.addController(pod.Controller)
	if ws.cluster.Stateful(pod) {
		w.Members = append(w.Members, pod)
		ws.noteChart(w, pod)
	}
	return w
}

func (w *Workload) addController(c cluster.Controller) {
	if c.Kind != "" && !slices.Contains(w.controllers, c) {
		w.controllers = append(w.controllers, c)
	}
}

// Pods counts those that are not terminating.
func (w *Workload) Pods() int { return w.Ready + len(w.Unready) }

// Wants is what the workload's controllers ask for. It is known only if each of them could be read.
func (ws *Workloads) Wants(w *Workload) (total cluster.Size, known bool) {
	if !w.sized {
		w.size, w.sizeKnown = ws.sumSizes(w)
		w.sized = true
	}
	return w.size, w.sizeKnown
}

func (ws *Workloads) sumSizes(w *Workload) (total cluster.Size, known bool) {
	for _, c := range slices.Concat(w.controllers, ws.withoutPods(w)) {
		size, ok := ws.cluster.SizeOf(w.ID.Namespace, c)
		if !ok {
			return cluster.Size{}, false
		}
		total.Replicas += size.Replicas
		if size.Failure != "" {
			total.Failure = size.Failure
		}
	}
	return total, len(w.controllers) > 0
}

// MustStay says why the workload cannot spare a pod: its controller cannot create pods, another member of its
// quorum is down, or trips have left it no other. Pods that share a volume go down together, and a pod that is down
// already has nothing to lose, unless it is a member that runs, and so may vote.
func (ws *Workloads) MustStay(pod *cluster.Pod) reason.Reason {
	stateful := ws.cluster.Stateful(pod)
	if !pod.Ready && !pod.Running || !stateful && (!pod.Ready || !ws.troubled()[pod.Namespace]) {
		return reason.Reason{}
	}
	w := ws.Owning(pod)
	down := func(peer string) reason.Reason {
		return reason.MemberDown.Because("pod %s has to stay up, because %s of %s is not %s", pod.Key(), peer, w.ID, lo.Ternary(pod.Ready, "Ready", "running")).
			Fix("repair that member, or scale it away")
	}
	for _, peer := range w.Members {
		up := !peer.Terminating() && (peer.Ready || !pod.Ready && peer.Running)
		if stateful && peer != pod && !up && !ws.cluster.ShareDisk(pod, peer) {
			return down("pod " + peer.Key().String())
		}
	}
	switch size, _ := ws.Wants(w); {
	case size.Failure != "" && w.Pods() < size.Replicas:
		return reason.MemberDown.Because("pod %s has to stay up, because %s cannot create pods: %s", pod.Key(), w.ID, size.Failure).
			Fix("remove what refuses its pods")
	case stateful && w.Pods()+w.Terminating < size.Replicas:
		return down("a member that has no pod")
	case w.harmed && w.Ready == 1 && pod.Ready:
		return reason.MemberDown.
			Because("pod %s has to stay up, as the last Ready pod of %s, which has not recovered from an eviction", pod.Key(), w.ID).
			Fix("repair its other pods, or scale them away")
	}
	return reason.Reason{}
}

// Trouble says what a workload lacks, for a halt or a wait.
func (ws *Workloads) Trouble(w *Workload) string {
	switch size, known := ws.Wants(w); {
	case size.Failure != "":
		return "it cannot create pods: " + size.Failure
	case len(w.Unready) > 0:
		pod := slices.MaxFunc(w.Unready, byAge)
		if pod.Node == "" {
			return "pod " + pod.Name + " has no node"
		}
		return "pod " + pod.Name + " is not Ready on node " + string(pod.Node)
	case !known:
		return "it has no new pod, and how many it wants cannot be read"
	}
	return "it has no new pod"
}

func byAge(a, b *cluster.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) }
