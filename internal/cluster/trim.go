package cluster

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/volume"

	"zoneroller/internal/settings"
)

const defaultClassAnnotation = "storageclass.kubernetes.io/is-default-class"

// These drop what a roll never reads.

func trimNamespace(o *corev1.Namespace) *corev1.Namespace {
	o.ObjectMeta = trimWishing(o.ObjectMeta, Windows, HoldUntil)
	return o
}

// Misspelt ends the name under which the cache keeps the key of an annotation that is a near miss of Windows or HoldUntil.
// No real annotation can have it.
const Misspelt = "?"

// trimWishing is trimMeta for an object whose owners may say when its pods move.
func trimWishing(meta metav1.ObjectMeta, annotations ...string) metav1.ObjectMeta {
	kept := trimMeta(meta, annotations...)
	for key := range meta.Annotations {
		for _, meant := range [...]string{Windows, HoldUntil} {
			if settings.Misspells(key, meant) {
				metav1.SetMetaDataAnnotation(&kept, meant+Misspelt, max(key, kept.Annotations[meant+Misspelt]))
			}
		}
	}
	return kept
}

func trimClaim(o *corev1.PersistentVolumeClaim) *corev1.PersistentVolumeClaim {
	o.ObjectMeta = trimOwned(o.ObjectMeta, volume.AnnSelectedNode, volume.AnnBindCompleted, corev1.BetaStorageClassAnnotation)
	o.Labels, o.Status = nil, corev1.PersistentVolumeClaimStatus{Phase: o.Status.Phase}
	return o
}

func trimVolume(o *corev1.PersistentVolume) *corev1.PersistentVolume {
	o.ObjectMeta = trimMeta(o.ObjectMeta)
	if o.Spec.CSI != nil {
		o.Spec.CSI.VolumeAttributes = nil
	}
	return o
}

func trimClass(o *storagev1.StorageClass) *storagev1.StorageClass {
	o.ObjectMeta = trimMeta(o.ObjectMeta, defaultClassAnnotation)
	return o
}

func trimAttachment(o *storagev1.VolumeAttachment) *storagev1.VolumeAttachment {
	o.ObjectMeta, o.Status.AttachmentMetadata = trimMeta(o.ObjectMeta), nil
	return o
}

func trimBudget(o *policyv1.PodDisruptionBudget) *budget {
	o.ObjectMeta, o.Status.Conditions = trimMeta(o.ObjectMeta), nil
	return newBudget(o)
}

// trimNode keeps every annotation, label and taint, because marks are patched against this copy.
func trimNode(node *corev1.Node) {
	node.ManagedFields = nil
	node.Status = corev1.NodeStatus{
		Capacity:        node.Status.Capacity,
		Allocatable:     node.Status.Allocatable,
		Conditions:      slices.Clone(slices.DeleteFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type != corev1.NodeReady })),
		NodeInfo:        corev1.NodeSystemInfo{KubeletVersion: node.Status.NodeInfo.KubeletVersion},
		VolumesInUse:    node.Status.VolumesInUse,
		VolumesAttached: node.Status.VolumesAttached,
	}
}

func trimMeta(meta metav1.ObjectMeta, annotations ...string) metav1.ObjectMeta {
	kept := metav1.ObjectMeta{
		Namespace: meta.Namespace, Name: meta.Name, UID: meta.UID, ResourceVersion: meta.ResourceVersion,
		CreationTimestamp: meta.CreationTimestamp, DeletionTimestamp: meta.DeletionTimestamp, Labels: meta.Labels,
	}
	for _, key := range annotations {
		if value, ok := meta.Annotations[key]; ok {
			metav1.SetMetaDataAnnotation(&kept, key, value)
		}
	}
	return kept
}
