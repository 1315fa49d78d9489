package world

import (
	"fmt"

	"github.com/samber/lo"
	core "k8s.io/api/core/v1"
	storage "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"zoneroller/test/kube"
)

const attacherFinalizer = "external-attacher/ebs-csi-aws-com"

// runDriver stands in for the EBS driver's attacher and provisioner.
func (w *World) runDriver() {
	for _, a := range kube.Attachments.List(w) {
		w.runAttachment(a)
	}
	for _, claim := range kube.Claims.List(w) {
		node := kube.Nodes.Named(w, claim.Annotations[kube.SelectedNode])
		if node != nil && claim.Spec.VolumeName == "" && node.Labels[DriverZone] != "" && kube.Volumes.Named(w, claim.Name) == nil {
			volume := w.volume(claim.Name, DriverZone, node.Labels[DriverZone])
			volume.Spec.StorageClassName, volume.Spec.ClaimRef.UID = *claim.Spec.StorageClassName, claim.UID
			kube.Volumes.Create(w, volume)
		}
	}
}

func (w *World) runAttachment(a *storage.VolumeAttachment) {
	volume, id := *a.Spec.Source.PersistentVolumeName, string(a.UID)
	switch {
	case a.DeletionTimestamp != nil:
		hangs := w.NeverDetach[volume] && kube.Nodes.Named(w, a.Spec.NodeName) != nil
		if !hangs && w.clock.Held("detaching", id, w.Timing.Detach) {
			w.Note("volume %s detaches from %s", volume, a.Spec.NodeName)
			kube.Attachments.Edit(w, a, func(a *storage.VolumeAttachment) { a.Finalizers = nil })
		}
	case !a.Status.Attached && kube.CSINodes.Named(w, a.Spec.NodeName) != nil && w.clock.Held("attaching", id, w.Timing.Attach):
		kube.Attachments.Edit(w, a, func(a *storage.VolumeAttachment) {
			if a.DeletionTimestamp == nil {
				a.Finalizers = []string{attacherFinalizer}
			}
		})
		kube.Attachments.EditStatus(w, a, func(a *storage.VolumeAttachment) { a.Status.Attached = true })
	}
}

func diskSize() core.ResourceList {
	return core.ResourceList{core.ResourceStorage: resource.MustParse("20Gi")}
}

func claimSpec(class, volume string) core.PersistentVolumeClaimSpec {
	return core.PersistentVolumeClaimSpec{
		AccessModes: []core.PersistentVolumeAccessMode{core.ReadWriteOnce}, StorageClassName: &class, VolumeName: volume,
		Resources: core.VolumeResourceRequirements{Requests: diskSize()},
	}
}

// volume is an EBS volume for the claim of the same name, or a local one if key is the hostname.
func (w *World) volume(name, key, value string) *core.PersistentVolume {
	source := core.PersistentVolumeSource{CSI: &core.CSIPersistentVolumeSource{Driver: Driver, VolumeHandle: fmt.Sprintf("vol-%d-%s", w.tag, name)}}
	if key == core.LabelHostname {
		source = core.PersistentVolumeSource{Local: &core.LocalVolumeSource{Path: "/mnt/" + name}}
	}
	return &core.PersistentVolume{ObjectMeta: meta.ObjectMeta{Name: name}, Spec: core.PersistentVolumeSpec{
		Capacity: diskSize(), AccessModes: []core.PersistentVolumeAccessMode{core.ReadWriteOnce}, PersistentVolumeSource: source,
		ClaimRef:     &core.ObjectReference{APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: Namespace, Name: name},
		NodeAffinity: &core.VolumeNodeAffinity{Required: nodeSelector(key, value)},
	}}
}

// Disk creates an EBS volume in a zone and its claim, both called name.
func (w *World) Disk(name, zone string) { w.DiskAt(name, DriverZone, zone) }

// DiskAt is Disk for nodes labelled key=value. With the hostname as key, the volume is local.
func (w *World) DiskAt(name, key, value string) {
	kube.Volumes.Create(w, w.volume(name, key, value))
	kube.Claims.Create(w, &core.PersistentVolumeClaim{ObjectMeta: named(name), Spec: claimSpec("", name)})
}

// StorageClass creates a WaitForFirstConsumer class, limited to zones if any are given.
func (w *World) StorageClass(name string, zones ...string) {
	allowed := []core.TopologySelectorTerm{{MatchLabelExpressions: []core.TopologySelectorLabelRequirement{{Key: DriverZone, Values: zones}}}}
	kube.StorageClasses.Create(w, &storage.StorageClass{
		ObjectMeta: meta.ObjectMeta{Name: name}, Provisioner: Driver,
		VolumeBindingMode: new(storage.VolumeBindingWaitForFirstConsumer), AllowedTopologies: lo.Ternary(len(zones) > 0, allowed, nil),
	})
}

// UnboundClaim creates a claim that gets its volume when a pod first uses it.
func (w *World) UnboundClaim(name, class string) {
	kube.Claims.Create(w, &core.PersistentVolumeClaim{ObjectMeta: named(name), Spec: claimSpec(class, "")})
}

// StaleAttachment leaves a volume that no pod uses attached to a node for good.
func (w *World) StaleAttachment(volume, node string) {
	w.NeverDetach[volume] = true
	w.Disk(volume, kube.Nodes.Named(w, node).Labels[core.LabelTopologyZone])
	kube.Attachments.Create(w, &storage.VolumeAttachment{
		ObjectMeta: meta.ObjectMeta{Name: "csi-" + volume, Finalizers: []string{attacherFinalizer}},
		Spec:       storage.VolumeAttachmentSpec{Attacher: Driver, NodeName: node, Source: storage.VolumeAttachmentSource{PersistentVolumeName: &volume}},
		Status:     storage.VolumeAttachmentStatus{Attached: true},
	})
}

// SharedDisk creates a file system that any node can mount and its claim, both called name.
func (w *World) SharedDisk(name string) {
	volume, spec := w.volume(name, "", ""), claimSpec("", name)
	spec.AccessModes = []core.PersistentVolumeAccessMode{core.ReadWriteMany}
	volume.Spec.AccessModes, volume.Spec.NodeAffinity = spec.AccessModes, nil
	volume.Spec.PersistentVolumeSource = core.PersistentVolumeSource{NFS: &core.NFSVolumeSource{Server: "files.invalid", Path: "/" + name}}
	kube.Volumes.Create(w, volume)
	kube.Claims.Create(w, &core.PersistentVolumeClaim{ObjectMeta: named(name), Spec: spec})
}
