package eviction

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	storage "k8s.io/component-helpers/storage/volume"

	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/roller/placement"
)

// discardLocalVolumes, on a node, gives up the PersistentVolumes that depend on it.
const discardLocalVolumes = "zoneroller/discard-local-volumes"

// Volumes finds the bound PersistentVolumes that depend on a node, whether or not a pod uses them.
// The zero value is ready for one state, which it indexes on first use.
type Volumes struct {
	// local is by what the volumes call their node. Those whose node is unknown are under the empty name.
	local map[string][]bound
	// zonal has the first volume for each list of zones.
	zonal map[string]zonal
}

type bound struct{ volume, claim string }

type zonal struct {
	bound
	zones []string
}

func byVolume(a, b bound) int { return cmp.Compare(a.volume, b.volume) }

// eachBound leaves out generic ephemeral volumes, which end with their pods.
func eachBound(state *cluster.State, visit func(*corev1.PersistentVolumeClaim, *corev1.PersistentVolume)) {
	for _, claim := range state.Claims {
		if pv := state.Volumes[claim.Spec.VolumeName]; pv != nil && lo.FirstOrEmpty(claim.OwnerReferences).Kind != "Pod" {
			visit(claim, pv)
		}
	}
}

func (v *Volumes) indexLocal(state *cluster.State) {
	v.local = map[string][]bound{}
	eachBound(state, func(claim *corev1.PersistentVolumeClaim, pv *corev1.PersistentVolume) {
		host, local := placement.Host(pv)
		if !local {
			return
		}
		b := bound{pv.Name, claim.Namespace + "/" + claim.Name}
		seenOn, seen := state.SeenOn(pv.Name)
		if host != "" || !seen {
			host = cmp.Or(host, claim.Annotations[storage.AnnSelectedNode])
			v.local[host] = append(v.local[host], b)
			return
		}
		for _, node := range seenOn {
			v.local[string(node)] = append(v.local[string(node)], b)
		}
	})
}

// Local lists the volumes whose data is on the node. Unless the node is new, that includes those which may be on any.
func (v *Volumes) Local(state *cluster.State, node *cluster.Node, isNew bool) (losses []Loss) {
	if v.local == nil {
		v.indexLocal(state)
	}
	if len(v.local) == 0 {
		return nil
	}
	here := lo.FlatMap(placement.HostNames(node), func(name string, _ int) []bound { return v.local[name] })
	for _, b := range slices.SortedFunc(slices.Values(here), byVolume) {
		user, _ := lo.Find(node.Pods, func(pod *cluster.Pod) bool { return lo.FromPtr(placement.LocalVolume(state, pod)).Name == b.volume })
		why := reason.LocalVolume.Because("the claim %s is bound to the local volume %s, which ends with node %s", b.claim, b.volume, node.Name).
			Fix("move the data and delete the claim, or annotate node %s with %s=true", node.Name, discardLocalVolumes)
		if user != nil {
			why = usesLocalVolume(user, b.volume)
		}
		losses = append(losses, b.loss(node, user, "local volume", why))
	}
	if isNew {
		return losses
	}
	for _, b := range slices.SortedFunc(slices.Values(v.local[""]), byVolume) {
		losses = append(losses, b.loss(node, nil, "part, if any, of the local volume", reason.LocalVolume.
			Because("the claim %s is bound to the hostPath volume %s, which names no node and has no pod, so its data may be on node %s", b.claim, b.volume, node.Name).
			Fix("give the volume a node affinity, start its pod, delete the claim, or annotate node %s with %s=true", node.Name, discardLocalVolumes)))
	}
	return losses
}

func usesLocalVolume(pod *cluster.Pod, volume string) reason.Reason {
	return reason.LocalVolume.Because("pod %s uses the local volume %s, which ends with its node", pod.Key(), volume).
		Fix("move the data, or annotate node %s with %s=true", pod.Node, discardLocalVolumes)
}

func (b bound) loss(node *cluster.Node, user *cluster.Pod, noun string, objection reason.Reason) Loss {
	loss := Loss{Kind: PersistentVolume, Name: b.volume, Pod: user, what: fmt.Sprintf("the %s %s of the claim %s", noun, b.volume, b.claim)}
	if givesUpVolumes(node) {
		loss.Rule = byNodeAnnotation
	} else {
		loss.Objection = objection
	}
	return loss
}

const byNodeAnnotation = "its node is annotated " + discardLocalVolumes

func givesUpVolumes(node *cluster.Node) bool {
	return IsTrue(node.Object.Annotations[discardLocalVolumes])
}

func (v *Volumes) indexZonal(state *cluster.State) {
	v.zonal = map[string]zonal{}
	eachBound(state, func(claim *corev1.PersistentVolumeClaim, pv *corev1.PersistentVolume) {
		zones := placement.ZonesOf(pv)
		key := strings.Join(zones, ",")
		if first, found := v.zonal[key]; key != "" && (!found || pv.Name < first.volume) {
			if _, local := placement.Host(pv); !local {
				v.zonal[key] = zonal{bound{pv.Name, claim.Namespace + "/" + claim.Name}, zones}
			}
		}
	})
}

// OutOfReach names a volume that no node could mount once this one is gone. keepsNode reports whether a zone has
// another node that outlasts it.
func (v *Volumes) OutOfReach(state *cluster.State, node *cluster.Node, keepsNode func(cluster.Zone) bool) (loss Loss, found bool) {
	if keepsNode(node.Zone) {
		return Loss{}, false
	}
	if v.zonal == nil {
		v.indexZonal(state)
	}
	cutOff := lo.FilterMapToSlice(v.zonal, func(_ string, z zonal) (bound, bool) {
		return z.bound, slices.Contains(z.zones, string(node.Zone)) && !lo.SomeBy(z.zones, func(zone string) bool { return keepsNode(cluster.Zone(zone)) })
	})
	if len(cutOff) == 0 {
		return Loss{}, false
	}
	b := slices.MinFunc(cutOff, byVolume)
	return b.loss(node, nil, fmt.Sprintf("last node in %s, and with it the way to the volume", node.Zone), reason.LastInZone.
		Because("node %s is the last in %s, where the claim %s has its volume %s", node.Name, node.Zone, b.claim, b.volume).
		Fix("add a node in that zone, delete the claim, or annotate node %s with %s=true", node.Name, discardLocalVolumes)), true
}
