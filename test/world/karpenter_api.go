package world

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/samber/lo"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	core "k8s.io/api/core/v1"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"zoneroller/test/kube"
)

// DoNotDisrupt is the annotation that keeps Karpenter from consolidating a node.
const DoNotDisrupt = "karpenter.sh/do-not-disrupt"

// Condition is a type of condition on a claim.
type Condition string

// The conditions that Karpenter sets.
const (
	Launched       Condition = "Launched"
	Registered     Condition = "Registered"
	Initialized    Condition = "Initialized"
	Drifted        Condition = "Drifted"
	Consolidatable Condition = "Consolidatable"
	Disrupting     Condition = "DisruptionReason"
)

const (
	poolLabel         = "karpenter.sh/nodepool"
	initializedLabel  = "karpenter.sh/initialized"
	capacityTypeLabel = "karpenter.sh/capacity-type"
	hashAnnotation    = "karpenter.sh/nodepool-hash"
	releaseLabel      = "release"
	instanceType      = "m6i.xlarge"
)

// LargeType is the larger of the two instance types that a pool can launch.
const LargeType = "m6i.4xlarge"

var (
	karpenterV1 = schema.GroupVersion{Group: "karpenter.sh", Version: "v1"}
	nodePools   = kube.Custom(karpenterV1.WithKind("NodePool"), "nodepools", false)
	nodeClaims  = kube.Custom(karpenterV1.WithKind("NodeClaim"), "nodeclaims", false)
)

func instanceSize() core.ResourceList {
	return core.ResourceList{
		core.ResourceCPU: resource.MustParse("4"), core.ResourceMemory: resource.MustParse("16Gi"), core.ResourcePods: resource.MustParse("58"),
	}
}

// sizeOf is the capacity of an instance type. Only the model offers the large one.
func sizeOf(name string) core.ResourceList {
	size := instanceSize()
	if name == LargeType {
		size[core.ResourceCPU], size[core.ResourceMemory] = resource.MustParse("16"), resource.MustParse("64Gi")
	}
	return size
}

type custom = *unstructured.Unstructured

type classRef struct {
	Group string `json:"group"`
	Kind  string `json:"kind"`
	Name  string `json:"name"`
}

// poolView is a copy of the parts of a pool that the world looks at.
type poolView struct {
	meta.ObjectMeta `json:"metadata"`
	Spec            struct {
		Disruption struct {
			ConsolidateAfter string `json:"consolidateAfter"`
		} `json:"disruption"`
		Template struct {
			Metadata meta.ObjectMeta `json:"metadata"`
			Spec     claimTemplate   `json:"spec"`
		} `json:"template"`
	} `json:"spec"`
	Status struct {
		Conditions []meta.Condition `json:"conditions"`
	} `json:"status"`
}

func (p poolView) ready() bool {
	return apimeta.IsStatusConditionTrue(p.Status.Conditions, "Ready") && p.Annotations[hashAnnotation] != ""
}

type claimTemplate struct {
	ExpireAfter  string                         `json:"expireAfter"`
	Requirements []core.NodeSelectorRequirement `json:"requirements"`
	Resources    core.ResourceRequirements      `json:"resources"`
	Taints       []core.Taint                   `json:"taints"`
}

// NodeClaim is a copy of the parts of a claim that the world looks at.
type NodeClaim struct {
	meta.ObjectMeta `json:"metadata"`
	Spec            claimTemplate `json:"spec"`
	Status          struct {
		NodeName   string           `json:"nodeName"`
		ProviderID string           `json:"providerID"`
		Conditions []meta.Condition `json:"conditions"`
	} `json:"status"`
}

// Is reports whether a condition is true.
func (c NodeClaim) Is(condition Condition) bool {
	return apimeta.IsStatusConditionTrue(c.Status.Conditions, string(condition))
}

// Zone is empty until the claim has launched.
func (c NodeClaim) Zone() string { return c.Labels[core.LabelTopologyZone] }

// Expires is when Karpenter deletes the claim. It is zero for "Never".
func (c NodeClaim) Expires() time.Time {
	life, err := time.ParseDuration(c.Spec.ExpireAfter)
	if err != nil {
		return time.Time{}
	}
	return c.CreationTimestamp.Add(life)
}

// marked reports whether the claim has an annotation that only the roller would set.
func (c NodeClaim) marked() bool {
	return lo.SomeBy(lo.Keys(c.Annotations), func(key string) bool { return key == DoNotDisrupt || strings.HasPrefix(key, "zoneroller/") })
}

func decodeClaim(raw custom) NodeClaim { return decodeAs[NodeClaim](raw) }

func decodeAs[T any](raw custom) (decoded T) {
	lo.Must0(runtime.DefaultUnstructuredConverter.FromUnstructured(raw.Object, &decoded))
	return decoded
}

func toJSON[T any](value T) []byte { return lo.Must(json.Marshal(value)) }

// merge applies a JSON merge patch, which is formatted first.
func merge(raw custom, format string, args ...any) {
	lo.Must0(raw.UnmarshalJSON(lo.Must(jsonpatch.MergePatch(toJSON(raw), fmt.Appendf(nil, format, args...)))))
}

// newCustom returns an object that is named, and otherwise as the patch says.
func newCustom(kind kube.Of[custom], name, format string, args ...any) custom {
	raw := kind.Empty()
	raw.SetName(name)
	merge(raw, format, args...)
	return raw
}
