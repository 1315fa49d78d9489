package placement

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	storage "k8s.io/component-helpers/storage/volume"

	"zoneroller/internal/cluster"
)

// mount is a volume, prepared for being tried on many nodes.
type mount struct {
	volume
	affinity *nodeaffinity.LazyErrorNodeSelector
	// migrated replaces affinity for an in-tree EBS volume on a node whose driver has registered.
	migrated *nodeaffinity.LazyErrorNodeSelector
	// legacy holds the volume's topology labels.
	legacy map[string][]string
	// where describes the volume in a refusal.
	where string
}

// topologyLabels maps each label that a volume may carry to the one that stands in for it on a node.
var topologyLabels = map[string]string{
	corev1.LabelFailureDomainBetaZone:   corev1.LabelTopologyZone,
	corev1.LabelFailureDomainBetaRegion: corev1.LabelTopologyRegion,
	corev1.LabelTopologyZone:            corev1.LabelTopologyZone,
	corev1.LabelTopologyRegion:          corev1.LabelTopologyRegion,
}

func newMount(v volume) mount {
	mt := mount{volume: v, where: "claim " + v.name, legacy: map[string][]string{}}
	if limits := v.zoneLimits(); limits != nil {
		mt.where += " in " + strings.Join(common(limits), " or ")
	}
	for key := range topologyLabels {
		if values := v.labelled(key); values != nil {
			mt.legacy[key] = values
		}
	}
	if selector := v.nodeSelector(); selector != nil {
		mt.affinity = nodeaffinity.NewLazyErrorNodeSelector(selector)
		if v.pv != nil && v.pv.Spec.AWSElasticBlockStore != nil {
			mt.migrated = nodeaffinity.NewLazyErrorNodeSelector(migrate(selector))
		}
	}
	return mt
}

func migrate(selector *corev1.NodeSelector) *corev1.NodeSelector {
	selector = selector.DeepCopy()
	for _, term := range selector.NodeSelectorTerms {
		for i, e := range term.MatchExpressions {
			if slices.Contains(cluster.ZoneLabels, e.Key) {
				term.MatchExpressions[i].Key = ebsZoneLabel
			}
		}
	}
	return selector
}

func (mt *mount) reaches(h *host) bool {
	if selected := mt.claim.Annotations[storage.AnnSelectedNode]; mt.pv == nil && selected != "" && selected != string(h.Name) {
		return false
	}
	affinity := mt.affinity
	if mt.migrated != nil && lo.HasKey(h.Object.Labels, ebsZoneLabel) {
		affinity = mt.migrated
	}
	if affinity != nil {
		if ok, _ := affinity.Match(h.Object); !ok {
			return false
		}
	}
	for key, values := range mt.legacy {
		value, ok := h.label(key)
		if !ok {
			value = h.Object.Labels[topologyLabels[key]]
		}
		if !slices.Contains(values, value) {
			// The scheduler takes a node without any topology label for part of a cluster that has only one zone.
			return !lo.SomeBy(lo.Keys(topologyLabels), func(key string) bool { return lo.HasKey(h.Object.Labels, key) })
		}
	}
	return true
}

// bindable reports whether the node has a free volume for each static claim, after those of the pods moved there.
// Such volumes appear with their node, so a predicted node is trusted to bring them.
func (m *Model) bindable(r *resident, h *host) bool {
	taken := map[string]*corev1.PersistentVolume{}
	bind := func(mt mount) bool {
		if !mt.static() {
			return true
		}
		claim := *mt.claim
		claim.Spec.StorageClassName = &mt.class.Name
		pv, _ := storage.FindMatchingVolume(&claim, m.unclaimedVolumes(mt.class.Name), h.Object, taken, true, true)
		if pv != nil {
			taken[pv.Name] = pv
		}
		return pv != nil
	}
	for _, other := range h.load().residents {
		if other.moved {
			lo.EveryBy(m.needs(other).mounts, bind)
		}
	}
	return h.predicted || lo.EveryBy(m.needs(r).mounts, bind)
}

// spareSlots is how many more volumes of the driver the node could attach once it has the pod's. It may be negative.
func (m *Model) spareSlots(r *resident, h *host, driver cluster.Driver) int64 {
	limit := int64(math.MaxInt32)
	for _, d := range h.Drivers {
		if cluster.Driver(d.Name) == driver && d.Allocatable != nil && d.Allocatable.Count != nil {
			limit = int64(*d.Allocatable.Count)
		}
	}
	mounted := map[string]bool{}
	mountAll := func(r *resident) {
		for _, v := range m.volumes(r) {
			if v.driver() == driver {
				mounted[v.attachment()] = true
			}
		}
	}
	for _, other := range h.load().residents {
		mountAll(other)
	}
	before, stale := len(mounted), 0
	for _, a := range h.Attachments {
		if pv := a.Spec.Source.PersistentVolumeName; cluster.Driver(a.Spec.Attacher) == driver && pv != nil && !mounted[*pv] {
			stale++
		}
	}
	mountAll(r)
	spare := limit - int64(len(mounted)+stale)
	if len(mounted) == before {
		return max(spare, 0)
	}
	return spare
}

// volumes returns what a pod has attached where the model has it. Until it moves, that includes its ephemeral volumes.
func (m *Model) volumes(r *resident) []volume {
	if len(r.Claims) == 0 {
		return nil
	}
	volumes := volumesOf(m.state, r.Pod)
	for i, v := range volumes {
		if pv := m.state.Volume(r.Pod, cluster.Claim{Name: v.name}); v.fresh && !r.moved && pv != nil {
			volumes[i].pv = pv
		}
	}
	return volumes
}

// sharers returns the other pods that mount a volume of this one which attaches to one node at a time.
func (ro *roster) sharers(r *resident) []*resident {
	n := ro.needs(r)
	if n.sharers != nil {
		return n.sharers
	}
	found := []*resident{}
	for _, mt := range n.mounts {
		if mt.fresh || !mt.exclusive() {
			continue
		}
		for _, other := range ro.users(r.Namespace, mt.name) {
			// Two pods that run on different nodes prove that the driver does not enforce the access mode.
			if unenforced := r.Ready && other.Ready && r.Node != other.Node; other != r && !unenforced {
				found = append(found, other)
			}
		}
	}
	n.sharers = lo.Uniq(found)
	return n.sharers
}

// claimRefusal says why the scheduler would consider no node at all.
func (m *Model) claimRefusal(r *resident) verdict {
	for _, mt := range m.needs(r).mounts {
		if !mt.usable() {
			return verdict{claimUnusable, mt.name}
		}
		if mt.fresh || !slices.Contains(mt.claim.Spec.AccessModes, corev1.ReadWriteOncePod) {
			continue
		}
		for _, other := range m.users(r.Namespace, mt.name) {
			if other != r && other.staying() {
				return verdict{claimInUse, fmt.Sprintf("%s, by %s", mt.name, other.Name)}
			}
		}
	}
	return verdict{}
}
