package world

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"
	core "k8s.io/api/core/v1"

	"zoneroller/test/account"
	"zoneroller/test/kube"
)

const (
	safeToEvict    = "cluster-autoscaler.kubernetes.io/safe-to-evict"
	doNotDisrupt   = "karpenter.sh/do-not-disrupt"
	discardVolumes = "zoneroller/discard-local-volumes"
	deleteData     = "zoneroller/delete-local-data"
	rebuilds       = "world.test/rebuilds"
)

// Rebuilds tells the judge that the pod keeps nothing of worth on its node, wherever it mounts its volumes.
func Rebuilds(t *core.PodTemplateSpec) { Annotation(rebuilds, "true")(t) }

func yes(text string) bool {
	value, _ := strconv.ParseBool(strings.TrimSpace(text))
	return value
}

func listed(list, name string) bool {
	return slices.ContainsFunc(strings.Split(list, ","), func(item string) bool { return strings.Trim(item, " +") == name })
}

// judgeConsent sees each evicted pod. The settings that count are those of Env.
func (w *World) judgeConsent(p *core.Pod) {
	if fault := cmp.Or(refused(p), w.lostWork(p), w.lostData(p)); fault != "" && !w.Allowed(p.Spec.NodeName) {
		w.Fault("pod %s was evicted without consent, %s", p.Name, fault)
	}
}

func refused(p *core.Pod) string {
	if value := strings.TrimSpace(p.Annotations[safeToEvict]); value != "" && !yes(value) {
		return "against " + safeToEvict
	}
	value := strings.ToLower(strings.TrimSpace(p.Annotations[doNotDisrupt]))
	if long, err := time.ParseDuration(value); value != "" && value != "false" && (err != nil || time.Since(p.CreationTimestamp.Time) < long) {
		return "against " + doNotDisrupt
	}
	return ""
}

func (w *World) lostWork(p *core.Pod) string {
	switch owner := kube.Owner(p); {
	case owner.Kind == "Job" && !neverBegan(p) && w.Env["ROLLER_JOB_TIMEOUT"] == "" && p.Name != w.Env["HOSTNAME"]:
		return "before it had finished"
	case owner.UID == "" && p.Annotations["zoneroller/released"] == "" && !yes(w.Env["ROLLER_DRAIN_FORCE"]) &&
		!yes(p.Annotations[safeToEvict]) && !yes(p.Annotations["cluster-autoscaler.kubernetes.io/daemonset-pod"]):
		return "although nothing recreates it"
	}
	return ""
}

// neverBegan reports whether a job's pod has had a node for an hour without running.
func neverBegan(p *core.Pod) bool {
	return kube.Owner(p).Kind == "Job" && p.Status.Phase == core.PodPending && p.Status.StartTime != nil && time.Since(p.Status.StartTime.Time) >= time.Hour
}

func (w *World) lostData(p *core.Pod) string {
	if neverBegan(p) || yes(p.Annotations[rebuilds]) || yes(p.Annotations[safeToEvict]) {
		return ""
	}
	// A member without a claim has nowhere else for its data.
	claimless := kube.Owner(p).Kind == "StatefulSet" && len(kube.ClaimNames(p)) == 0
	for _, v := range p.Spec.Volumes {
		given := listed(p.Annotations[safeToEvict+"-local-volumes"], v.Name)
		switch paths := writtenAt(p, v.Name); {
		case given, len(paths) == 0:
		case v.HostPath != nil && claimless && !w.givesUpVolumes(p.Spec.NodeName):
			return "with data in the hostPath " + v.Name
		case v.EmptyDir == nil, strings.HasPrefix(v.Name, "istio-"), listed(w.Env["ROLLER_DISPOSABLE_VOLUMES"], v.Name), w.deletesData(p.Spec.NodeName):
		case claimless, v.EmptyDir.Medium == "" && !lo.EveryBy(paths, transient):
			return "with data in the emptyDir " + v.Name
		}
	}
	return ""
}

// writtenAt lists the writable mounts of a volume in the containers that keep running.
func writtenAt(p *core.Pod, volume string) (paths []string) {
	sidecars := lo.Filter(p.Spec.InitContainers, func(c core.Container, _ int) bool { return c.RestartPolicy != nil })
	for _, c := range slices.Concat(p.Spec.Containers, sidecars) {
		for _, m := range c.VolumeMounts {
			if m.Name == volume && !m.ReadOnly {
				paths = append(paths, path.Clean(m.MountPath))
			}
		}
	}
	return paths
}

func transient(folder string) bool {
	return folder == "/tmp" || lo.SomeBy([]string{"/run/", "/var/run/", "/var/cache/", "/var/lib/csi/sockets/"}, func(root string) bool {
		return strings.HasPrefix(folder+"/", root)
	})
}

func (w *World) givesUpVolumes(node string) bool {
	return w.Allowed(node) || yes(lo.FromPtr(kube.Nodes.Named(w, node)).Annotations[discardVolumes])
}

// deletesData lets the word of the node's group outrank the setting.
func (w *World) deletesData(node string) bool {
	var own string
	if i := w.AWS.Instance(node); i != nil {
		own = i.Group.Tags[deleteData]
	} else if name := lo.FromPtr(kube.Nodes.Named(w, node)).Labels[poolLabel]; name != "" {
		if pool := nodePools.Named(w, name); pool != nil {
			own = pool.GetAnnotations()[deleteData]
		}
	}
	return yes(cmp.Or(own, w.Env["ROLLER_DELETE_LOCAL_DATA"]))
}

// judgeVolumes checks that no bound volume ends, or goes out of reach, with a node that is about to go.
func (w *World) judgeVolumes(name string, by account.Actor) {
	node := kube.Nodes.Named(w, name)
	if node == nil || w.givesUpVolumes(name) {
		return
	}
	for _, claim := range kube.Claims.List(w) {
		volume := kube.Volumes.Named(w, claim.Spec.VolumeName)
		if volume == nil || volume.Spec.NodeAffinity == nil {
			continue
		}
		if fault := w.needs(volume, node); fault != "" {
			w.Fault("%s terminated %s, %s", by, name, fault)
		}
	}
}

// needs asks about the zone only of a node that was there before the roll, since a spare's return takes nothing away.
func (w *World) needs(volume *core.PersistentVolume, node *core.Node) string {
	term := volume.Spec.NodeAffinity.Required.NodeSelectorTerms[0].MatchExpressions[0]
	if !slices.Contains(term.Values, node.Labels[term.Key]) {
		return ""
	}
	if term.Key == core.LabelHostname {
		return "which had the local volume " + volume.Name
	}
	stays := func(n *core.Node) bool {
		i := w.AWS.Instance(n.Name)
		return n.Name != node.Name && slices.Contains(term.Values, n.Labels[core.LabelTopologyZone]) && (i == nil || i.Alive() || !n.Spec.Unschedulable)
	}
	if lo.FromPtr(w.AWS.Instance(node.Name)).Founding && !w.excused() && !slices.ContainsFunc(kube.Nodes.List(w), stays) {
		return "which was the last node in the zone of the volume " + volume.Name
	}
	return ""
}
