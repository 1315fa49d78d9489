package placement

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/internal/cluster"
)

// Model is a cluster in which pods can be moved about. Its indexes are built when first needed.
type Model struct {
	roster
	undoLog
	nodes nodeIndex
	// cordons holds the nodes that the model has cordoned.
	cordons []*host
	// predicted nodes exist for one proof or one outlook only.
	predicted []*host
	// replicas is nil until pendingReplicas is called.
	replicas   [][]*resident
	daemons    []*resident
	topologies map[string]*topology
	surveys    surveys
}

// host is a node, with the changes that the model has made to it.
type host struct {
	*cluster.Node
	cordoned, predicted bool
	// original holds the pods that the state has here, wherever the model has moved them. Each is nil until it is asked for.
	original []*resident
	// residents are the pods that the model has here. They are nil until load.
	residents []*resident
	// free is valid once summed is true.
	free   cluster.Resources
	summed bool

	// These spare a scan of many nodes the look into each one's object.
	facts         hostFacts
	lastSelection *selection
	lastSelected  bool
}

// hostFacts are what nearly every pod asks of a node.
type hostFacts struct {
	hostname, zone       string
	hasHostname, hasZone bool
	known                bool
	// tainted leaves out taints that are only a preference.
	tainted bool
}

// resident is a pod, with its place in the model.
type resident struct {
	// Pod is the successor once the model has lifted it, and until then the same as listed.
	*cluster.Pod
	// listed is the pod as the state has it.
	listed *cluster.Pod
	// host is nil while the pod has no place.
	host *host
	// moved is true when the model chose that place, so the pod is not there yet.
	moved bool
	// followed is true when a proof needs the pod to stay where it is.
	followed bool
	// repelled is set for a Pending pod whose anti-affinity closes every zone that has a node.
	repelled *domains
	promise  *promise
	needs    *needs
}

func newResident(pod *cluster.Pod) *resident { return &resident{Pod: pod, listed: pod} }

// New is cheap: it looks at no pod that has a node.
func New(state *cluster.State) *Model {
	m := &Model{roster: newRoster(state), topologies: map[string]*topology{}}
	m.nodes = nodeIndex{all: nodeSet{m.hosts}, byLabel: map[string]map[string]*nodeSet{}, unions: map[string]*nodeSet{}}
	for _, pod := range state.Pending {
		// The scheduler keeps a nominated pod's room for it, while the pods that it has preempted end.
		m.pending[pod].relocate(pod, m.host(pod.Nominated), false)
	}
	return m
}

// Cordon makes the scheduler see the node as cordoned from now on.
func (m *Model) Cordon(name types.NodeName) {
	if h := m.host(name); h != nil {
		m.cordon(h)
	}
}

func (m *Model) cordon(h *host) {
	if !h.cordoned && m.host(h.Name) == h {
		set(m, &m.cordons, append(m.cordons, h))
	}
	set(m, &h.cordoned, true)
}

// Reserve sets room aside for a pod that does not exist just now.
func (m *Model) Reserve(name types.NodeName, r cluster.Resources) {
	if h := m.host(name); h != nil {
		h.free, m.surveys = h.room().Minus(r), surveys{}
	}
}

// keep makes the changes so far final.
func (m *Model) keep() { m.undo, m.surveys = nil, surveys{} }

func (h *host) load() *host {
	if h.residents == nil {
		h.residents = make([]*resident, len(h.Pods))
		for i := range h.Pods {
			h.residents[i] = h.originalAt(i)
		}
	}
	return h
}

// originalAt leaves the node's other pods alone: most nodes matter only for the replicas of a pod that moves.
func (h *host) originalAt(i int) *resident {
	if h.original == nil {
		h.original = make([]*resident, len(h.Pods))
	}
	if h.original[i] == nil {
		h.original[i] = &resident{Pod: h.Pods[i], listed: h.Pods[i], host: h}
	}
	return h.original[i]
}

func (h *host) room() *cluster.Resources {
	if !h.summed {
		h.summed, h.free = true, h.Allocatable
		for _, pod := range h.Pods {
			h.free = h.free.Minus(pod.Requests)
		}
	}
	return &h.free
}

func (h *host) known() *hostFacts {
	if f := &h.facts; !f.known {
		f.hostname, f.hasHostname = h.Object.Labels[corev1.LabelHostname]
		f.zone, f.hasZone = h.Object.Labels[corev1.LabelTopologyZone]
		f.tainted = slices.ContainsFunc(h.Object.Spec.Taints, func(t corev1.Taint) bool { return t.Effect != corev1.TaintEffectPreferNoSchedule })
		f.known = true
	}
	return &h.facts
}

func (h *host) label(key string) (string, bool) {
	switch f := h.known(); key {
	case corev1.LabelHostname:
		return f.hostname, f.hasHostname
	case corev1.LabelTopologyZone:
		return f.zone, f.hasZone
	}
	value, ok := h.Object.Labels[key]
	return value, ok
}

// staying is false for a pod that has no place, is about to lose it, or is only nominated for it.
// A moved pod stands for its successor.
func (r *resident) staying() bool {
	return r.host != nil && (r.moved || !r.Terminating() && r.Nominated == "")
}

func (m *Model) lift(r *resident) { m.seat(r, nil) }

func (m *Model) seat(r *resident, to *host) {
	pod, from, moved := r.Pod, r.host, r.moved
	r.relocate(m.successor(r.listed), to, true)
	m.undo = append(m.undo, func() { r.relocate(pod, from, moved) })
}

func (r *resident) relocate(as *cluster.Pod, to *host, moved bool) {
	if from := r.host; from != nil {
		from.residents = slices.DeleteFunc(from.load().residents, func(other *resident) bool { return other == r })
		from.free = from.room().Plus(r.Requests)
	}
	if as != r.Pod {
		r.Pod, r.needs = as, nil
	}
	if to != nil {
		to.load()
		to.residents = append(to.residents, r)
		to.free = to.room().Minus(r.Requests)
	}
	r.host, r.moved = to, moved
}
