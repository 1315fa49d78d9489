package karpenter

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
)

// draft is a claim in the making. Each step narrows its requirements, and never beyond what the pool allows.
type draft struct {
	pool     *nodePool
	required requirements
}

// newClaim mirrors how Karpenter makes a claim from a pool, so that Karpenter adopts it as its own.
func newClaim(rawPool *unstructured.Unstructured, launch cloud.Launch, now view) (*unstructured.Unstructured, error) {
	pool := decodePool(rawPool)
	if pool.Damage != "" {
		return nil, errors.New(pool.Damage)
	}
	if why := pool.cannotLaunch(); why.Holds() {
		return nil, errors.New(why.String())
	}
	d := draft{pool: pool, required: pool.requirements()}
	if !d.narrow(in(corev1.LabelTopologyZone, string(launch.Zone))) {
		return nil, fmt.Errorf("the requirements of %s do not allow %s", pool.id(), launch.Zone)
	}
	for _, pod := range launch.Pods {
		d.honour(pod)
	}
	old := now.replacedBy(launch)
	if old == nil && len(launch.Pods) == 0 {
		old = now.modelFor(pool.Name, launch.Zone)
	}
	if old != nil {
		d.resemble(*old, launch.Pods)
	}
	requests := d.share(launch, old, now)
	if err := d.size(requests, now); err != nil {
		return nil, err
	}
	return d.render(rawPool, launch, requests)
}

// setAtLaunch reports whether the cloud provider gives a node this label. A claim must bring every other.
func (d *draft) setAtLaunch(key string) bool {
	return strings.HasPrefix(key, d.pool.class().Group+"/") || slices.Contains([]string{
		corev1.LabelTopologyZone, corev1.LabelTopologyRegion, zoneIDLabel, corev1.LabelInstanceTypeStable,
		corev1.LabelArchStable, corev1.LabelOSStable, corev1.LabelWindowsBuild, capacityTypeLabel,
	}, key)
}

// narrow adds all of the requirements, or none if the pool cannot meet them.
func (d *draft) narrow(more ...requirement) bool {
	narrowed := d.required
	for _, r := range more {
		if !d.setAtLaunch(r.Key) && len(narrowed.on(r.Key)) == 0 {
			if r.needsLabel() {
				return false
			}
			continue // The node will lack the label, as is asked.
		}
		if narrowed = narrowed.with(r); !narrowed.satisfiable(r.Key) {
			return false
		}
	}
	d.required = narrowed.merged()
	return true
}

// honour takes as much of a pod's selectors as the pool allows. The planner proves placement on the real node.
func (d *draft) honour(pod *cluster.Pod) {
	for _, r := range fromLabels(pod.NodeSelector) {
		d.narrow(r)
	}
	required := lo.FromPtr(lo.FromPtr(pod.Affinity).NodeAffinity).RequiredDuringSchedulingIgnoredDuringExecution
	terms := lo.Map(lo.FromPtr(required).NodeSelectorTerms, func(term corev1.NodeSelectorTerm, _ int) requirements {
		return requirements(lo.Map(term.MatchExpressions, func(r corev1.NodeSelectorRequirement, _ int) requirement { return requirement(r) })).normalized()
	})
	for _, term := range terms {
		if len(term) > 0 && d.narrow(term...) {
			return
		}
	}
	for _, r := range lo.FirstOrEmpty(terms) {
		d.narrow(r)
	}
}

// resemble keeps what the pods may rely on without selecting it: the values of the pool's own keys,
// the architecture that their images run on, and the capacity type.
func (d *draft) resemble(old member, pods []*cluster.Pod) {
	keys := lo.Reject(d.required.keys(), func(key string, _ int) bool { return d.setAtLaunch(key) })
	// Unless the old type is still allowed, its architecture may contradict the new template.
	if d.keepsType(old) {
		keys = append(keys, corev1.LabelArchStable)
	}
	if slices.ContainsFunc(pods, spreadByCapacityType) {
		keys = append(keys, capacityTypeLabel)
	}
	for _, r := range fromLabels(lo.PickByKeys(old.Labels, keys)) {
		d.narrow(r)
	}
	// Karpenter prefers Spot wherever it may, so a Spot node needs nothing, and keeps its fallback to On-Demand.
	// A reservation may be full, not least with the old node.
	if was := old.Labels[capacityTypeLabel]; was == onDemand || was == reserved {
		d.narrow(in(capacityTypeLabel, lo.Uniq([]string{onDemand, was})...))
	}
}

func spreadByCapacityType(pod *cluster.Pod) bool {
	return slices.ContainsFunc(pod.Spread, func(s corev1.TopologySpreadConstraint) bool { return s.TopologyKey == capacityTypeLabel })
}

// mayRequire reports whether a claim's requirements can have this key. The CRD admits only listed keys of the
// provider's domain, and that of Karpenter 1.0 does not list the NodeClass's. The pool's own have passed the same rule.
func (d *draft) mayRequire(key string) bool {
	if len(d.pool.Spec.Template.Spec.Requirements.on(key)) > 0 {
		return true
	}
	if name, providers := strings.CutPrefix(key, d.pool.class().Group+"/"); providers {
		return strings.HasPrefix(name, "instance-") || strings.HasPrefix(name, "capacity-reservation-")
	}
	return d.setAtLaunch(key)
}

func (d *draft) render(
	rawPool *unstructured.Unstructured, launch cloud.Launch, requests corev1.ResourceList,
) (*unstructured.Unstructured, error) {
	labels := d.pool.labels()
	for _, key := range d.required.keys() {
		// Without a value for each of the pool's own keys, the claim would be drifted at birth.
		if value, ok := d.required.pick(key); ok && !d.setAtLaunch(key) && d.required.needsLabel(key) {
			labels[key] = value
		}
	}
	var chosen struct {
		Requirements requirements                `json:"requirements"`
		Resources    corev1.ResourceRequirements `json:"resources"`
	}
	chosen.Resources.Requests = requests
	chosen.Requirements = lo.Filter(d.required.merged(), func(r requirement, _ int) bool { return d.mayRequire(r.Key) })
	changes, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&chosen)
	if err != nil {
		return nil, err
	}
	// The template's spec is copied whole, so that fields unknown here carry over.
	spec, _, err := unstructured.NestedMap(rawPool.Object, "spec", "template", "spec")
	if err != nil {
		return nil, err
	}
	claim := &unstructured.Unstructured{Object: map[string]any{"apiVersion": apiVersion, "kind": "NodeClaim", "spec": lo.Assign(spec, changes)}}
	claim.SetName(claimName(d.pool.id(), launch.Token))
	claim.SetLabels(labels)
	claim.SetAnnotations(lo.Assign(d.pool.Spec.Template.Metadata.Annotations, launch.Marks,
		lo.PickByKeys(d.pool.Annotations, inheritedAnnotations)))
	claim.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: apiVersion, Kind: "NodePool", Name: d.pool.Name, UID: d.pool.UID, BlockOwnerDeletion: new(true)}})
	return claim, nil
}
