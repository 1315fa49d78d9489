package placement

import (
	"cmp"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	storage "k8s.io/component-helpers/storage/volume"

	"zoneroller/internal/cluster"
)

const ebsDriver cluster.Driver = "ebs.csi.aws.com"

const (
	ebsZoneLabel = "topology.ebs.csi.aws.com/zone"
	inTreeEBS    = "kubernetes.io/aws-ebs"
)

// volume is a claim as the pod's successor will find it.
type volume struct {
	name string
	// claim is nil when it is missing, pv while it is unbound, and class when it is bound or has none.
	claim *corev1.PersistentVolumeClaim
	pv    *corev1.PersistentVolume
	class *storagev1.StorageClass
	// fresh marks an ephemeral claim that does not exist yet.
	fresh bool
}

func volumesOf(state *cluster.State, pod *cluster.Pod) (volumes []volume) {
	for _, c := range pod.Claims {
		if slices.ContainsFunc(volumes, func(v volume) bool { return v.name == c.Name }) {
			continue
		}
		v := volume{name: c.Name, claim: state.Claim(pod, c)}
		v.fresh = c.Ephemeral != nil && (pod.Node != "" || v.claim == nil || v.claim.DeletionTimestamp != nil)
		if v.fresh {
			v.claim = &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: c.Name}, Spec: *c.Ephemeral}
		}
		switch {
		case v.claim == nil:
		case v.claim.Spec.VolumeName != "":
			v.pv = state.Volumes[v.claim.Spec.VolumeName]
		case storage.PersistentVolumeClaimHasClass(v.claim):
			v.class = state.Classes[storage.GetPersistentVolumeClaimClass(v.claim)]
		default:
			v.class = defaultClass(state)
		}
		volumes = append(volumes, v)
	}
	return volumes
}

// defaultClass is the newest class so marked, as the API server chooses it.
func defaultClass(state *cluster.State) (chosen *storagev1.StorageClass) {
	for _, class := range state.Classes {
		if class.Annotations["storageclass.kubernetes.io/is-default-class"] == "true" && (chosen == nil ||
			cmp.Or(class.CreationTimestamp.Compare(chosen.CreationTimestamp.Time), cmp.Compare(chosen.Name, class.Name)) > 0) {
			chosen = class
		}
	}
	return chosen
}

// usable is false when the scheduler would wait for the claim, on any node.
func (v *volume) usable() bool {
	if v.claim == nil || v.claim.DeletionTimestamp != nil {
		return false
	}
	return v.pv != nil || v.class != nil && (v.fresh || lo.FromPtr(v.class.VolumeBindingMode) == storagev1.VolumeBindingWaitForFirstConsumer)
}

// static is true for an unbound claim that can only take a volume that already exists.
func (v *volume) static() bool {
	return v.class != nil && v.class.Provisioner == storage.NotSupportedProvisioner
}

// driver is empty for a volume that needs none. A provisioner with a slash in its name is not a CSI driver.
func (v *volume) driver() cluster.Driver {
	switch {
	case v.pv != nil && v.pv.Spec.CSI != nil:
		return cluster.Driver(v.pv.Spec.CSI.Driver)
	case v.pv != nil && v.pv.Spec.AWSElasticBlockStore != nil, v.class != nil && v.class.Provisioner == inTreeEBS:
		return ebsDriver
	case v.class != nil && !strings.Contains(v.class.Provisioner, "/"):
		return cluster.Driver(v.class.Provisioner)
	}
	return ""
}

// attachment is equal for volumes that take one slot between them.
func (v *volume) attachment() string {
	if v.pv != nil {
		return v.pv.Name
	}
	return v.claim.Namespace + "/" + v.name
}

// exclusive is true for a volume that attaches to one node at a time.
func (v *volume) exclusive() bool {
	if v.claim == nil || v.driver() == "" {
		return false
	}
	modes := v.claim.Spec.AccessModes
	if v.pv != nil && len(v.pv.Spec.AccessModes) > 0 {
		modes = v.pv.Spec.AccessModes
	}
	return !slices.Contains(modes, corev1.ReadWriteMany) && !slices.Contains(modes, corev1.ReadOnlyMany)
}

// nodeSelector is the volume's node affinity, or the allowed topologies of an unbound claim. Nil allows any node.
func (v *volume) nodeSelector() *corev1.NodeSelector {
	if v.pv != nil && v.pv.Spec.NodeAffinity != nil {
		return v.pv.Spec.NodeAffinity.Required
	}
	if v.class == nil || v.static() || len(v.class.AllowedTopologies) == 0 {
		return nil
	}
	selector := &corev1.NodeSelector{}
	for _, allowed := range v.class.AllowedTopologies {
		var term corev1.NodeSelectorTerm
		for _, e := range allowed.MatchLabelExpressions {
			term.MatchExpressions = append(term.MatchExpressions, corev1.NodeSelectorRequirement{Key: e.Key, Operator: corev1.NodeSelectorOpIn, Values: e.Values})
		}
		selector.NodeSelectorTerms = append(selector.NodeSelectorTerms, term)
	}
	return selector
}

// labelled returns the values of a legacy topology label on the volume.
func (v *volume) labelled(key string) []string {
	if v.pv == nil || v.pv.Labels[key] == "" {
		return nil
	}
	return strings.Split(v.pv.Labels[key], "__")
}

// zoneLimits returns lists of zones, all of which a node's zone must be in.
func (v *volume) zoneLimits() (limits [][]string) {
	for _, key := range []string{corev1.LabelTopologyZone, corev1.LabelFailureDomainBetaZone} {
		if zones := v.labelled(key); zones != nil {
			limits = append(limits, zones)
		}
	}
	if zones, limited := allowedValues(v.nodeSelector(), func(key string) bool { return slices.Contains(cluster.ZoneLabels, key) }); limited {
		limits = append(limits, zones)
	}
	return limits
}

// allowedValues returns the values that a selector allows for keys that mean the same, if every term limits them.
func allowedValues(selector *corev1.NodeSelector, isKey func(string) bool) (values []string, limited bool) {
	if selector == nil {
		return nil, false
	}
	for _, term := range selector.NodeSelectorTerms {
		var lists [][]string
		for _, e := range slices.Concat(term.MatchExpressions, term.MatchFields) {
			if e.Operator == corev1.NodeSelectorOpIn && isKey(e.Key) {
				lists = append(lists, e.Values)
			}
		}
		if lists == nil {
			return nil, false
		}
		values = append(values, common(lists)...)
	}
	return values, true
}

// common returns, sorted, the values that are in every list.
func common(lists [][]string) []string {
	values := lo.Filter(lists[0], func(value string, _ int) bool {
		return lo.EveryBy(lists[1:], func(list []string) bool { return slices.Contains(list, value) })
	})
	slices.Sort(values)
	return slices.Compact(values)
}

// Zones returns, sorted, the zones in which the pod's volumes let it run. pinned is false when they allow any.
// A pod whose volumes are in different zones is pinned to none.
func Zones(state *cluster.State, pod *cluster.Pod) (zones []cluster.Zone, pinned bool) {
	var limits [][]string
	for _, v := range volumesOf(state, pod) {
		limits = append(limits, v.zoneLimits()...)
	}
	if limits == nil {
		return nil, false
	}
	return lo.Map(common(limits), func(zone string, _ int) cluster.Zone { return cluster.Zone(zone) }), true
}

// Drivers returns, sorted, the CSI drivers that the pod's volumes need.
func Drivers(state *cluster.State, pod *cluster.Pod) (drivers []cluster.Driver) {
	for _, v := range volumesOf(state, pod) {
		if driver := v.driver(); driver != "" {
			drivers = append(drivers, driver)
		}
	}
	drivers = append(drivers, pod.InlineDrivers...)
	slices.Sort(drivers)
	return slices.Compact(drivers)
}

// LocalVolume returns a bound volume that outlives the pod and is tied to one node, or nil.
// A hostPath volume need not name its node, and yet its data is on the pod's node and nowhere else.
func LocalVolume(state *cluster.State, pod *cluster.Pod) *corev1.PersistentVolume {
	for _, c := range pod.Claims {
		v := volume{pv: state.Volume(pod, c)}
		if c.Ephemeral != nil || v.pv == nil {
			continue
		}
		if _, local := Host(v.pv); local {
			return v.pv
		}
	}
	return nil
}

// namesNode also knows the keys of drivers for local disks, such as topology.topolvm.io/node and openebs.io/nodename.
func namesNode(key string) bool {
	return key == metav1.ObjectNameField || slices.Contains([]string{"hostname", "node", "nodename", "nodeid"}, key[strings.LastIndex(key, "/")+1:])
}

// Exclusive returns the pod's bound volumes that attach to one node at a time.
func Exclusive(state *cluster.State, pod *cluster.Pod) []*corev1.PersistentVolume {
	return lo.FilterMap(volumesOf(state, pod), func(v volume, _ int) (*corev1.PersistentVolume, bool) {
		return v.pv, v.pv != nil && v.exclusive()
	})
}
