// Package placementtest builds small clusters for tests of placement and of what rests on it.
package placementtest

import (
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/internal/cluster"
)

// Names that the builder uses.
const (
	Namespace    = "apps"
	Driver       = "ebs.csi.aws.com"
	EBSZoneLabel = "topology.ebs.csi.aws.com/zone"
)

// Builder collects objects. What its methods return may be changed until State is called.
type Builder struct{ cluster.Objects }

// State takes a snapshot.
func (b *Builder) State() *cluster.State { return cluster.NewState(b.Objects) }

// Node adds a Ready node with 4 CPUs, 16 GiB and the EBS driver. Labels are written key=value.
func (b *Builder) Node(name, zone string, labels ...string) *corev1.Node {
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name, corev1.LabelTopologyZone: zone, EBSZoneLabel: zone}},
		Spec:       corev1.NodeSpec{ProviderID: "aws:///" + zone + "/" + name},
		Status: corev1.NodeStatus{
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
			Allocatable: corev1.ResourceList{
				corev1.ResourceCPU: resource.MustParse("4"), corev1.ResourceMemory: resource.MustParse("16Gi"), corev1.ResourcePods: resource.MustParse("110"),
			},
		},
	}
	for _, label := range labels {
		key, value, _ := strings.Cut(label, "=")
		node.Labels[key] = value
	}
	b.Nodes = append(b.Nodes, node)
	b.CSINodes = append(b.CSINodes, &storagev1.CSINode{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: storagev1.CSINodeSpec{Drivers: []storagev1.CSINodeDriver{
			{Name: Driver, Allocatable: &storagev1.VolumeNodeResources{Count: lo.ToPtr[int32](25)}},
		}},
	})
	return node
}

// Pod adds a pod that asks for a tenth of a CPU. Its Deployment and its label app are its name up to the first dash.
// It is Ready, or unschedulable when the node is empty.
func (b *Builder) Pod(name, node string, options ...Option) *cluster.Pod {
	app, _, _ := strings.Cut(name, "-")
	pod := &cluster.Pod{
		Namespace: Namespace, Name: name, Labels: map[string]string{"app": app},
		Controller: cluster.Controller{Kind: "Deployment", Name: app},
		Node:       types.NodeName(node), Ready: node != "", Unschedulable: node == "",
		Spec: &cluster.Spec{Requests: cluster.Resources{MilliCPU: 100, Pods: 1}},
	}
	for _, option := range options {
		option(pod)
	}
	b.Pods = append(b.Pods, pod)
	return pod
}

// Disk adds a ReadWriteOnce claim bound to an EBS volume, which is named pv-<claim>.
func (b *Builder) Disk(claim, zone string) *corev1.PersistentVolume {
	pv := &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: "pv-" + claim},
		Spec: corev1.PersistentVolumeSpec{
			AccessModes:            []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: Driver}},
			NodeAffinity:           &corev1.VolumeNodeAffinity{Required: Requiring(EBSZoneLabel, zone)},
		},
	}
	b.Volumes = append(b.Volumes, pv)
	b.Claim(claim, "").Spec.VolumeName = pv.Name
	return pv
}

// Claim adds an unbound ReadWriteOnce claim.
func (b *Builder) Claim(name, class string) *corev1.PersistentVolumeClaim {
	claim := &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, Name: name},
		Spec:       corev1.PersistentVolumeClaimSpec{StorageClassName: &class, AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}},
	}
	b.Claims = append(b.Claims, claim)
	return claim
}

// Class adds an EBS class that waits for its first consumer, and allows only the zone.
func (b *Builder) Class(name, zone string) *storagev1.StorageClass {
	class := &storagev1.StorageClass{
		ObjectMeta: metav1.ObjectMeta{Name: name}, Provisioner: Driver,
		VolumeBindingMode: lo.ToPtr(storagev1.VolumeBindingWaitForFirstConsumer),
		AllowedTopologies: []corev1.TopologySelectorTerm{
			{MatchLabelExpressions: []corev1.TopologySelectorLabelRequirement{{Key: corev1.LabelTopologyZone, Values: []string{zone}}}},
		},
	}
	b.Classes = append(b.Classes, class)
	return class
}

// Attach attaches the volume of a Disk to the node.
func (b *Builder) Attach(claim, node string) {
	b.Attachments = append(b.Attachments, &storagev1.VolumeAttachment{
		ObjectMeta: metav1.ObjectMeta{Name: claim + "-" + node},
		Spec:       storagev1.VolumeAttachmentSpec{Attacher: Driver, NodeName: node, Source: storagev1.VolumeAttachmentSource{PersistentVolumeName: lo.ToPtr("pv-" + claim)}},
		Status:     storagev1.VolumeAttachmentStatus{Attached: true},
	})
}

// Requiring selects the nodes whose label has one of the values.
func Requiring(key string, values ...string) *corev1.NodeSelector {
	return &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{
		{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: corev1.NodeSelectorOpIn, Values: values}}},
	}}
}
