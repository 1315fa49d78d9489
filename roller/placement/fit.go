package placement

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"zoneroller/internal/cluster"
)

// ownPrefix starts the keys of the roller's own marks.
const ownPrefix = "zoneroller/"

// needs is what a pod asks of a node, wherever the other pods are.
type needs struct {
	selection   *selection
	mounts      []mount
	drivers     []cluster.Driver
	static      bool
	spreadTerms []corev1.PodAffinityTerm
	// sharers is nil until it is first needed.
	sharers []*resident
	// candidates is nil until it is first needed.
	candidates *nodeSet
}

func (ro *roster) needs(r *resident) *needs {
	if r.needs != nil {
		return r.needs
	}
	n := &needs{selection: ro.index.selection(r.Pod), drivers: Drivers(ro.state, r.Pod)}
	for _, v := range volumesOf(ro.state, r.Pod) {
		n.mounts, n.static = append(n.mounts, newMount(v)), n.static || v.static()
	}
	for i := range r.Spread {
		n.spreadTerms = append(n.spreadTerms, spreadTerm(r, &r.Spread[i]))
	}
	r.needs = n
	return n
}

// fit judges nodes for one pod, which has been lifted. It is stale once any other pod moves.
type fit struct {
	m *Model
	r *resident
	*needs
	nowhere              verdict
	attraction           attraction
	repelled, unwelcomed domains
	spreads              []*spread
	// shutOut, once set, says that repelled has every real node.
	shutOut bool
	// holders are the nodes on which other pods keep its ReadWriteOnce volumes.
	holders []*host
	// steered makes the roller's own taints count. A proof must not see them, or steering would undo its own cause.
	steered bool
}

// fit prepares the judging. Pods on the node that it is leaving, which may be nil, will let go of its volumes.
func (m *Model) fit(r *resident, leaving *host) *fit {
	f := &fit{m: m, r: r, needs: m.needs(r), nowhere: m.claimRefusal(r), attraction: m.attraction(r)}
	f.repelled, f.unwelcomed = m.repulsion(r, func(other *resident) bool { return other.host != nil })
	for i := range r.Spread {
		f.spreads = append(f.spreads, m.spread(r, i))
	}
	for _, other := range m.sharers(r) {
		if other.staying() && other.host != leaving {
			f.holders = append(f.holders, other.host)
		}
	}
	return f
}

// schedulable reports whether the scheduler could choose the node.
func (f *fit) schedulable(h *host) bool { return f.promising(h) && f.judge(h, false).passed() }

// destination reports whether the pod could also run there.
func (f *fit) destination(h *host) bool { return f.promising(h) && f.judge(h, true).passed() }

// promising puts first what is cheapest to check and most often fails.
func (f *fit) promising(h *host) bool { return !h.cordoned && lacking(f.r.Requests, h) == "" }

// judge returns the first cause against a node, in the order of the Cause constants.
// strict adds what the scheduler does not check, but the pod needs in order to start.
func (f *fit) judge(h *host, strict bool) verdict {
	if !f.nowhere.passed() {
		return f.nowhere
	}
	if v := f.judgeNode(h, strict); !v.passed() {
		return v
	}
	if !h.selectedBy(f.selection) {
		return verdict{cause: unselected}
	}
	if v := f.judgeVolumes(h, strict); !v.passed() {
		return v
	}
	if v := f.judgeNeighbours(h); !v.passed() {
		return v
	}
	return f.judgeRoom(h)
}

func (f *fit) judgeNode(h *host, strict bool) verdict {
	if h.cordoned {
		return verdict{cause: cordoned}
	}
	if strict && !h.Ready {
		return verdict{cause: notReady}
	}
	if !h.known().tainted {
		return verdict{}
	}
	if taint := untolerated(f.r.Pod, h.Node, f.steered); taint != nil {
		return verdict{tainted, taint.Key}
	}
	return verdict{}
}

func (f *fit) judgeVolumes(h *host, strict bool) verdict {
	for i := range f.mounts {
		if !f.mounts[i].reaches(h) {
			return verdict{VolumeAffinity, f.mounts[i].where}
		}
	}
	if f.static && !f.m.bindable(f.r, h) {
		return verdict{cause: noVolume}
	}
	if !strict {
		return verdict{}
	}
	for _, driver := range f.drivers {
		if !h.HasDriver(driver) && !unsized(h.Node) {
			return verdict{noDriver, string(driver)}
		}
	}
	if slices.ContainsFunc(f.holders, func(holder *host) bool { return holder != h }) {
		return verdict{cause: heldElsewhere}
	}
	return verdict{}
}

func (f *fit) judgeNeighbours(h *host) verdict {
	switch {
	case !f.attraction.allows(h):
		return verdict{cause: PodAffinity}
	case f.shutOut && !h.predicted, f.repelled.contain(h):
		return verdict{cause: PodAntiAffinity}
	case f.unwelcomed.contain(h):
		return verdict{cause: OthersAntiAffinity}
	}
	for _, s := range f.spreads {
		if !s.allows(h) {
			return verdict{skewed, s.TopologyKey}
		}
	}
	return verdict{}
}

func (f *fit) judgeRoom(h *host) verdict {
	if len(f.r.HostPorts) > 0 && slices.ContainsFunc(h.load().residents, func(other *resident) bool { return portsClash(f.r.Pod, other.Pod) }) {
		return verdict{cause: portTaken}
	}
	if name := lacking(f.r.Requests, h); name != "" {
		return verdict{insufficient, string(name)}
	}
	for _, driver := range f.drivers {
		if f.m.spareSlots(f.r, h, driver) < 0 {
			return verdict{cause: tooManyVolumes}
		}
	}
	return verdict{}
}

// lacking names a resource that the node has too little of. One that is not asked for may be overcommitted.
func lacking(want cluster.Resources, h *host) (name corev1.ResourceName) {
	short := func(want, free int64) bool { return want > 0 && want > free }
	switch free := h.room(); {
	case short(want.Pods, free.Pods):
		return corev1.ResourcePods
	case short(want.MilliCPU, free.MilliCPU):
		return corev1.ResourceCPU
	case short(want.Memory, free.Memory):
		return corev1.ResourceMemory
	case short(want.Storage, free.Storage):
		return corev1.ResourceEphemeralStorage
	case len(want.Extended) == 0 || unsized(h.Node):
		return ""
	}
	for extended, amount := range want.Extended {
		if short(amount, h.free.Extended[extended]) {
			name = max(name, extended)
		}
	}
	return name
}

func wants(affinity nodeaffinity.RequiredNodeAffinity, node *cluster.Node) bool {
	ok, _ := affinity.Match(node.Object)
	return ok
}

func tolerates(pod *cluster.Pod, taint *corev1.Taint) bool {
	return corev1helpers.TolerationsTolerateTaint(logr.Discard(), pod.Tolerations, taint, true)
}

// ToleratesCordon reports whether the scheduler may put the pod, or its successor, on a cordoned node.
func ToleratesCordon(pod *cluster.Pod) bool {
	return tolerates(pod, &corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule})
}

func untolerated(pod *cluster.Pod, node *cluster.Node, steered bool) *corev1.Taint {
	for i := range node.Object.Spec.Taints {
		taint := &node.Object.Spec.Taints[i]
		if taint.Effect != corev1.TaintEffectPreferNoSchedule && (steered || !strings.HasPrefix(taint.Key, ownPrefix)) && !tolerates(pod, taint) {
			return taint
		}
	}
	return nil
}

func portsClash(a, b *cluster.Pod) bool {
	const anyAddress = "0.0.0.0"
	return lo.SomeBy(a.HostPorts, func(p corev1.ContainerPort) bool {
		return lo.SomeBy(b.HostPorts, func(q corev1.ContainerPort) bool {
			pAddress, qAddress := cmp.Or(p.HostIP, anyAddress), cmp.Or(q.HostIP, anyAddress)
			return p.HostPort == q.HostPort && cmp.Or(p.Protocol, corev1.ProtocolTCP) == cmp.Or(q.Protocol, corev1.ProtocolTCP) &&
				(pAddress == qAddress || pAddress == anyAddress || qAddress == anyAddress)
		})
	})
}
