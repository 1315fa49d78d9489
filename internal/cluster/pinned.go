package cluster

import (
	"bytes"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"zoneroller/internal/operators"
)

// DaemonSetPod asks that a pod be treated like a DaemonSet's.
const DaemonSetPod = "cluster-autoscaler.kubernetes.io/daemonset-pod"

// Replicated reports whether its controller puts a copy of its template in its place, whatever that template says.
func (p *Pod) Replicated() bool {
	return p.Controller.usesReplicaSets() || p.StatefulSetMember() || p.Controller.Kind == "ReplicationController" || p.Controller.Kind == "CloneSet"
}

// pinned does not take the mark's word for a replica, whose successor the scheduler is free to put elsewhere.
func (p *Pod) pinned(pod *corev1.Pod) bool {
	return p.LikeDaemon && !p.Replicated() || selectsOneHost(&pod.Spec) || createdOnNode(pod)
}

func markedAsDaemon(pod *corev1.Pod) bool {
	value, ok := pod.Annotations[DaemonSetPod]
	if !ok {
		return false
	}
	yes, _ := strconv.ParseBool(strings.TrimSpace(value))
	return yes
}

func selectsOneHost(spec *corev1.PodSpec) bool {
	if spec.NodeSelector[corev1.LabelHostname] != "" {
		return true
	}
	if spec.Affinity == nil || spec.Affinity.NodeAffinity == nil {
		return false
	}
	required := spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	if required == nil {
		return false
	}
	var hosts []string
	for _, term := range required.NodeSelectorTerms {
		requirements := slices.Concat(term.MatchFields, term.MatchExpressions)
		i := slices.IndexFunc(requirements, func(r corev1.NodeSelectorRequirement) bool {
			return (r.Key == metav1.ObjectNameField || r.Key == corev1.LabelHostname) &&
				r.Operator == corev1.NodeSelectorOpIn && len(r.Values) == 1
		})
		if i < 0 {
			return false
		}
		hosts = append(hosts, requirements[i].Values[0])
	}
	return len(slices.Compact(hosts)) == 1
}

// createdOnNode reports whether the pod's creator set spec.nodeName, and no scheduler.
// A scheduler's binding adds the PodScheduled condition and no field manager. The kubelet adds that condition
// to the other pods, but their creator is on record as the manager of the field.
func createdOnNode(pod *corev1.Pod) bool {
	if pod.Spec.NodeName == "" {
		return false
	}
	return slices.ContainsFunc(pod.ManagedFields, managesNodeName) ||
		!slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodScheduled })
}

func managesNodeName(entry metav1.ManagedFieldsEntry) bool {
	// The API server gives all the fields of a pod that had no managers to "before-first-apply".
	if entry.FieldsV1 == nil || entry.Subresource != "" || entry.Manager == "before-first-apply" {
		return false
	}
	raw := entry.FieldsV1.GetRawBytes()
	if !bytes.Contains(raw, []byte(`"f:nodeName"`)) {
		return false
	}
	var fields struct {
		Spec struct {
			NodeName *struct{} `json:"f:nodeName"`
		} `json:"f:spec"`
	}
	return json.Unmarshal(raw, &fields) == nil && fields.Spec.NodeName != nil
}

// runsOnce leaves out the pods that are never restarted only because their operator prefers to replace them, and that
// would never finish: a node's agent, which its liveness probe tells from a task, a Deployment's worker, and a member
// of a database. OnFailure alone tells nothing, since servers, notebooks and mount helpers say it too. It takes an
// owner whose kind is named as a job's, such as PyTorchJob.
func runsOnce(pod *corev1.Pod, pinned bool) bool {
	if onCompletion(pod.Annotations) {
		return true
	}
	owner, policy := lo.FromPtr(metav1.GetControllerOfNoCopy(pod)).Kind, pod.Spec.RestartPolicy
	if ends := policy == corev1.RestartPolicyNever || policy == corev1.RestartPolicyOnFailure && strings.HasSuffix(owner, "Job"); !ends {
		return false
	}
	has := func(probe func(corev1.Container) bool) bool { return slices.ContainsFunc(pod.Spec.Containers, probe) }
	agent := pinned && (has(func(c corev1.Container) bool { return c.LivenessProbe != nil }) || markedAsDaemon(pod))
	worker := owner == "Deployment"
	claims := slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil })
	// Operators put their own quorum labels on backups and builds too, which have no claim.
	member := pod.Labels[operators.QuorumLabel] != "" ||
		claims && (operators.Quorum(pod.Labels) != "" || has(func(c corev1.Container) bool { return c.ReadinessProbe != nil }))
	return !agent && !worker && !member
}

// OnCompletion reports whether the pod asks never to be evicted before it has finished.
func (p *Pod) OnCompletion() bool { return onCompletion(p.Annotations) }

func onCompletion(annotations map[string]string) bool {
	return strings.EqualFold(strings.TrimSpace(annotations[SafeToEvict]), "on-completion")
}

// SelectsHost reports whether its own selector or affinity names one host, so that a copy of it could run on no other.
func (p *Pod) SelectsHost() bool {
	return selectsOneHost(&corev1.PodSpec{NodeSelector: p.NodeSelector, Affinity: p.Affinity})
}
