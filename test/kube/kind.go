// Package kube is how the simulated world reads and writes a cluster, whichever control plane
// serves it.
package kube

import (
	"path"

	admission "k8s.io/api/admissionregistration/v1"
	apps "k8s.io/api/apps/v1"
	batch "k8s.io/api/batch/v1"
	coordination "k8s.io/api/coordination/v1"
	core "k8s.io/api/core/v1"
	policy "k8s.io/api/policy/v1"
	storage "k8s.io/api/storage/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Object is any Kubernetes object, typed or unstructured.
type Object interface {
	meta.Object
	runtime.Object
}

// Kind describes one resource of the API.
type Kind struct {
	schema.GroupVersionKind
	Resource   string
	Namespaced bool
	New        func() Object
	// Scalable kinds have a scale subresource over spec.replicas.
	Scalable bool
}

// GroupResource names the kind in API errors.
func (k *Kind) GroupResource() schema.GroupResource {
	return schema.GroupResource{Group: k.Group, Resource: k.Resource}
}

// Root is the URL path of the kind's API group and version.
func (k *Kind) Root() string {
	if k.Group == "" {
		return path.Join("/api", k.Version)
	}
	return path.Join("/apis", k.Group, k.Version)
}

const namespaced, clusterWide = true, false

// The built-in kinds.
var (
	Nodes          = builtin[core.Node](core.SchemeGroupVersion, "Node", "nodes", clusterWide)
	Pods           = builtin[core.Pod](core.SchemeGroupVersion, "Pod", "pods", namespaced)
	Namespaces     = builtin[core.Namespace](core.SchemeGroupVersion, "Namespace", "namespaces", clusterWide)
	Claims         = builtin[core.PersistentVolumeClaim](core.SchemeGroupVersion, "PersistentVolumeClaim", "persistentvolumeclaims", namespaced)
	Volumes        = builtin[core.PersistentVolume](core.SchemeGroupVersion, "PersistentVolume", "persistentvolumes", clusterWide)
	ConfigMaps     = builtin[core.ConfigMap](core.SchemeGroupVersion, "ConfigMap", "configmaps", namespaced)
	Services       = builtin[core.Service](core.SchemeGroupVersion, "Service", "services", namespaced)
	Events         = builtin[core.Event](core.SchemeGroupVersion, "Event", "events", namespaced)
	StorageClasses = builtin[storage.StorageClass](storage.SchemeGroupVersion, "StorageClass", "storageclasses", clusterWide)
	CSIDrivers     = builtin[storage.CSIDriver](storage.SchemeGroupVersion, "CSIDriver", "csidrivers", clusterWide)
	CSINodes       = builtin[storage.CSINode](storage.SchemeGroupVersion, "CSINode", "csinodes", clusterWide)
	Attachments    = builtin[storage.VolumeAttachment](storage.SchemeGroupVersion, "VolumeAttachment", "volumeattachments", clusterWide)
	Budgets        = builtin[policy.PodDisruptionBudget](policy.SchemeGroupVersion, "PodDisruptionBudget", "poddisruptionbudgets", namespaced)
	Deployments    = builtin[apps.Deployment](apps.SchemeGroupVersion, "Deployment", "deployments", namespaced)
	ReplicaSets    = builtin[apps.ReplicaSet](apps.SchemeGroupVersion, "ReplicaSet", "replicasets", namespaced)
	StatefulSets   = builtin[apps.StatefulSet](apps.SchemeGroupVersion, "StatefulSet", "statefulsets", namespaced)
	DaemonSets     = builtin[apps.DaemonSet](apps.SchemeGroupVersion, "DaemonSet", "daemonsets", namespaced)
	Jobs           = builtin[batch.Job](batch.SchemeGroupVersion, "Job", "jobs", namespaced)
	Leases         = builtin[coordination.Lease](coordination.SchemeGroupVersion, "Lease", "leases", namespaced)
	Webhooks       = builtin[admission.ValidatingWebhookConfiguration](admission.SchemeGroupVersion, "ValidatingWebhookConfiguration", "validatingwebhookconfigurations", clusterWide)
	Mutators       = builtin[admission.MutatingWebhookConfiguration](admission.SchemeGroupVersion, "MutatingWebhookConfiguration", "mutatingwebhookconfigurations", clusterWide)
	Policies       = builtin[admission.ValidatingAdmissionPolicy](admission.SchemeGroupVersion, "ValidatingAdmissionPolicy", "validatingadmissionpolicies", clusterWide)
	PolicyBindings = builtin[admission.ValidatingAdmissionPolicyBinding](admission.SchemeGroupVersion, "ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings", clusterWide)
)

// Builtin lists those kinds with owners before what they own, which is the order for a wipe.
var Builtin = []*Kind{
	Deployments.Kind, ReplicaSets.Kind, StatefulSets.Kind, DaemonSets.Kind, Jobs.Kind, Budgets.Kind,
	Pods.Kind, Nodes.Kind, CSINodes.Kind, Attachments.Kind, Claims.Kind, Volumes.Kind, StorageClasses.Kind,
	CSIDrivers.Kind, Services.Kind, Webhooks.Kind, Mutators.Kind, PolicyBindings.Kind, Policies.Kind,
	ConfigMaps.Kind, Leases.Kind, Events.Kind, Namespaces.Kind,
}

func builtin[T any, P interface {
	*T
	Object
}](version schema.GroupVersion, kind, resource string, scoped bool) Of[P] {
	return Of[P]{&Kind{
		GroupVersionKind: version.WithKind(kind), Resource: resource, Namespaced: scoped, New: func() Object { return P(new(T)) },
		Scalable: version == apps.SchemeGroupVersion && kind != "DaemonSet",
	}}
}

// Custom describes a custom resource.
func Custom(gvk schema.GroupVersionKind, resource string, scoped bool) Of[*unstructured.Unstructured] {
	return Of[*unstructured.Unstructured]{&Kind{GroupVersionKind: gvk, Resource: resource, Namespaced: scoped, New: func() Object {
		u := &unstructured.Unstructured{}
		u.SetGroupVersionKind(gvk)
		return u
	}}}
}

// WithScale gives a custom resource the scale subresource.
func (k Of[T]) WithScale() Of[T] {
	k.Scalable = true
	return k
}
