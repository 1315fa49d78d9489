package karpenter

import (
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"zoneroller/cloud"
)

const (
	apiGroup   = "karpenter.sh"
	apiVersion = apiGroup + "/v1"

	poolLabel         = "karpenter.sh/nodepool"
	capacityTypeLabel = "karpenter.sh/capacity-type"
	zoneIDLabel       = "topology.k8s.aws/zone-id"

	onDemand = "on-demand"
	reserved = "reserved"

	// kubeletAnnotation holds the kubelet's settings of a pool that Karpenter 1.0 converted from v1beta1.
	kubeletAnnotation = "compatibility.karpenter.sh/v1beta1-kubelet-conversion"

	hashAnnotation        = "karpenter.sh/nodepool-hash"
	hashVersionAnnotation = "karpenter.sh/nodepool-hash-version"
	ownPrefix             = "zoneroller/"
	marksAnnotation       = ownPrefix + "marks"
	doNotDisrupt          = string(cloud.DoNotDisrupt)

	nodePools  resourceName = "nodepools"
	nodeClaims resourceName = "nodeclaims"
)

// inheritedAnnotations go from a pool to its claims.
var inheritedAnnotations = []string{hashAnnotation, hashVersionAnnotation, kubeletAnnotation}

// resourceName is one of Karpenter's resources.
type resourceName string

func (r resourceName) at(version string) schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: apiGroup, Version: version, Resource: string(r)}
}

// object is what pools and claims have in common. Both are shared once decoded, so never change them.
type object struct {
	metav1.ObjectMeta `json:"metadata"`
	// Damage says why the rest could not be decoded.
	Damage string `json:"-"`
}

type nodePool struct {
	object
	Spec struct {
		Replicas   *int64              `json:"replicas"`
		Limits     corev1.ResourceList `json:"limits"`
		Disruption struct {
			Budgets []budget `json:"budgets"`
		} `json:"disruption"`
		Template struct {
			Metadata struct {
				Labels      map[string]string `json:"labels"`
				Annotations map[string]string `json:"annotations"`
			} `json:"metadata"`
			Spec struct {
				Class         classRef       `json:"nodeClassRef"`
				Requirements  requirements   `json:"requirements"`
				Taints        []corev1.Taint `json:"taints"`
				StartupTaints []corev1.Taint `json:"startupTaints"`
			} `json:"spec"`
		} `json:"template"`
	} `json:"spec"`
	Status struct {
		Conditions conditions `json:"conditions"`
	} `json:"status"`
}

type nodeClaim struct {
	object
	Spec struct {
		Class        classRef     `json:"nodeClassRef"`
		Requirements requirements `json:"requirements"`
		ExpireAfter  string       `json:"expireAfter"`
		Resources    struct {
			Requests corev1.ResourceList `json:"requests"`
		} `json:"resources"`
	} `json:"spec"`
	Status struct {
		NodeName    string              `json:"nodeName"`
		ProviderID  string              `json:"providerID"`
		Capacity    corev1.ResourceList `json:"capacity"`
		Allocatable corev1.ResourceList `json:"allocatable"`
		Conditions  conditions          `json:"conditions"`
	} `json:"status"`
}

type classRef struct {
	Group string `json:"group"`
	Kind  string `json:"kind"`
	Name  string `json:"name"`
}

type conditions []metav1.Condition

func (all conditions) get(kind string) metav1.Condition {
	return lo.FromPtr(meta.FindStatusCondition(all, kind))
}

func (all conditions) holds(kind string) bool { return meta.IsStatusConditionTrue(all, kind) }

func decodePool(raw *unstructured.Unstructured) *nodePool {
	pool := &nodePool{}
	pool.object = decode(raw, pool)
	pool.Spec.Template.Spec.Requirements = pool.Spec.Template.Spec.Requirements.normalized()
	return pool
}

func decodeClaim(raw *unstructured.Unstructured) *nodeClaim {
	claim := &nodeClaim{}
	claim.object = decode(raw, claim)
	// The other requirements can list hundreds of instance types.
	claim.Spec.Requirements = claim.Spec.Requirements.on(corev1.LabelTopologyZone)
	return claim
}

// decode fills into, and returns its trimmed metadata. It never fails, since one odd object would stop an informer.
func decode[T any](raw *unstructured.Unstructured, into *T) object {
	trimmed := object{ObjectMeta: metav1.ObjectMeta{
		Name: raw.GetName(), UID: raw.GetUID(), ResourceVersion: raw.GetResourceVersion(), Generation: raw.GetGeneration(), Labels: raw.GetLabels(),
		CreationTimestamp: raw.GetCreationTimestamp(), DeletionTimestamp: raw.GetDeletionTimestamp(),
		Annotations: lo.PickBy(raw.GetAnnotations(), func(key, _ string) bool {
			return slices.Contains(inheritedAnnotations, key) || strings.HasPrefix(key, ownPrefix)
		}),
	}}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(lo.PickByKeys(raw.Object, []string{"spec", "status"}), into); err != nil {
		trimmed.Damage = raw.GetKind() + " " + raw.GetName() + " cannot be decoded: " + err.Error()
	}
	return trimmed
}

func (pool *nodePool) id() cloud.GroupID { return cloud.NodePool.Group(pool.Name) }

func (pool *nodePool) class() classRef { return pool.Spec.Template.Spec.Class }

// labels are those that Karpenter gives every claim of the pool.
func (pool *nodePool) labels() map[string]string {
	class := pool.class()
	return lo.Assign(pool.Spec.Template.Metadata.Labels, map[string]string{
		poolLabel: pool.Name, class.Group + "/" + strings.ToLower(class.Kind): class.Name,
	})
}

// requirements hold for every node of the pool. Its labels are among them.
func (pool *nodePool) requirements() requirements {
	return pool.Spec.Template.Spec.Requirements.with(fromLabels(pool.labels())...)
}

func (claim *nodeClaim) pool() string { return claim.Labels[poolLabel] }

func (claim *nodeClaim) launched() bool { return claim.Status.ProviderID != "" }

func (claim *nodeClaim) launchMarked() bool { return lo.HasKey(claim.Annotations, marksAnnotation) }

func (claim *nodeClaim) zone() string {
	pinned, _ := claim.Spec.Requirements.only(corev1.LabelTopologyZone)
	return lo.CoalesceOrEmpty(claim.Labels[corev1.LabelTopologyZone], pinned)
}
