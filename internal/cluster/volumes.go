package cluster

import (
	"path"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/storage/ephemeral"

	"zoneroller/internal/operators"
)

// Claim is a pod's use of a PersistentVolumeClaim.
type Claim struct {
	Name string
	// Ephemeral is set for a generic ephemeral volume, whose successor gets a new claim of this spec.
	Ephemeral *corev1.PersistentVolumeClaimSpec
	// ReadOnly is true when the pod mounts it, but nowhere writable.
	ReadOnly bool
}

// EmptyDir is a volume that an eviction discards.
type EmptyDir struct {
	Name     string
	InMemory bool
	// Scratch is empty, or says how it is known to hold nothing of worth.
	Scratch string
}

// HostPath is a folder or file of its node that a pod can write to.
type HostPath struct{ Name, Path string }

// The rules by which an emptyDir is scratch.
const (
	neverWritten  = "no container can write to it"
	writtenAtInit = "only init containers write to it"
	temporary     = "it is mounted where temporary files, sockets or caches go"
	besideClaim   = "its pod has a claim, and mounts it where settings, sockets, logs, temporary files or a home folder go"
)

var (
	temporaryFolders = []string{"/run", "/var/run", "/var/cache", "/dev/shm", "/csi", "/var/lib/csi/sockets"}
	// tmpFolders are trusted, but no folder in them: some products keep their data there by default.
	tmpFolders = []string{"/tmp", "/var/tmp"}
	// supportNames are those of the folders that a program needs beside its data.
	supportNames = []string{"conf", "conf.d", "config", "configs", "etc", "log", "logs", "run", "socket", "sockets", "temp", "tmp"}
	// systemFolders hold nothing that outlasts a reboot.
	systemFolders = []string{"/dev", "/proc", "/sys", "/run", "/var/run"}
)

// use is how a pod's containers mount one volume.
type use struct {
	mounted, writtenAtInit bool
	// written holds its writable mounts in the containers that keep running.
	written []writableMount
}

type writableMount struct {
	container *corev1.Container
	path      string
}

func useOf(spec *corev1.PodSpec, volume string) (u use) {
	visit := func(c *corev1.Container, keepsRunning bool) {
		for _, m := range c.VolumeMounts {
			if m.Name != volume {
				continue
			}
			u.mounted = true
			switch {
			case m.ReadOnly:
			case keepsRunning:
				u.written = append(u.written, writableMount{c, path.Join("/", m.MountPath)})
			default:
				u.writtenAtInit = true
			}
		}
	}
	for i := range spec.InitContainers {
		visit(&spec.InitContainers[i], sidecar(&spec.InitContainers[i]))
	}
	for i := range spec.Containers {
		visit(&spec.Containers[i], true)
	}
	return u
}

func (u use) writable() bool { return u.writtenAtInit || len(u.written) > 0 }

func (p *Pod) addVolumes(pod *corev1.Pod) {
	for _, v := range pod.Spec.Volumes {
		switch {
		case v.PersistentVolumeClaim != nil:
			u := useOf(&pod.Spec, v.Name)
			readOnly := v.PersistentVolumeClaim.ReadOnly || u.mounted && !u.writable()
			p.Claims = append(p.Claims, Claim{Name: v.PersistentVolumeClaim.ClaimName, ReadOnly: readOnly})
		case v.Ephemeral != nil && v.Ephemeral.VolumeClaimTemplate != nil:
			p.Claims = append(p.Claims, Claim{Name: ephemeral.VolumeClaimName(pod, &v), Ephemeral: &v.Ephemeral.VolumeClaimTemplate.Spec})
		case v.HostPath != nil && holdsFiles(v.HostPath) && useOf(&pod.Spec, v.Name).writable():
			p.HostPaths = append(p.HostPaths, HostPath{v.Name, v.HostPath.Path})
		case v.CSI != nil:
			p.InlineDrivers = append(p.InlineDrivers, Driver(v.CSI.Driver))
		}
	}
	for _, v := range pod.Spec.Volumes {
		if v.EmptyDir == nil {
			continue
		}
		dir := EmptyDir{Name: v.Name, InMemory: v.EmptyDir.Medium != corev1.StorageMediumDefault, Scratch: useOf(&pod.Spec, v.Name).scratch(p)}
		if product := operators.Rebuilder(pod.Labels, v.Name); product != "" {
			dir.Scratch = product + " rebuilds it"
		}
		p.EmptyDirs = append(p.EmptyDirs, dir)
	}
}

// scratch expects the pod to have its claims.
func (u use) scratch(pod *Pod) string {
	switch {
	case !u.writable():
		return neverWritten
	case len(u.written) == 0:
		return writtenAtInit
	case pod.ClaimlessMember():
		return ""
	case !slices.ContainsFunc(u.written, writableMount.mayHoldData):
		return temporary
	case pod.writesToClaim() && lo.EveryBy(u.written, writableMount.supportsData):
		return besideClaim
	}
	return ""
}

// mayHoldData knows a CSI socket folder by the socket's name. Any socket would not do: MySQL keeps its own among its data.
func (m writableMount) mayHoldData() bool {
	namesSocket := func(text string) bool { return strings.HasSuffix(text, m.path+"/csi.sock") }
	return !slices.Contains(tmpFolders, m.path) && !within(m.path, temporaryFolders) && !slices.ContainsFunc(m.container.Args, namesSocket) &&
		!slices.ContainsFunc(m.container.Env, func(e corev1.EnvVar) bool { return namesSocket(e.Value) })
}

// supportsData reports whether it is where a program keeps settings, sockets, logs or temporary files, or is a home
// folder. A folder in a home may hold data, unless it is hidden.
func (m writableMount) supportsData() bool {
	parent, name := path.Dir(m.path), path.Base(m.path)
	return !m.mayHoldData() || slices.Contains(supportNames, name) || slices.Contains([]string{"etc", "log", "run"}, path.Base(parent)) ||
		within(m.path, []string{"/etc", "/var/log"}) || parent == "/home" || m.path == "/root" || strings.HasPrefix(name, ".")
}

func holdsFiles(v *corev1.HostPathVolumeSource) bool {
	special := []corev1.HostPathType{corev1.HostPathSocket, corev1.HostPathCharDev, corev1.HostPathBlockDev}
	return (v.Type == nil || !slices.Contains(special, *v.Type)) && path.Ext(v.Path) != ".sock" && !within(path.Clean(v.Path), systemFolders)
}

func within(name string, folders []string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool {
		rest, ok := strings.CutPrefix(name, folder)
		return ok && (rest == "" || rest[0] == '/')
	})
}

// DeclaredMember reports whether it is one of a quorum whatever its volumes are.
func (p *Pod) DeclaredMember() bool {
	return p.StatefulSetMember() || p.Labels[operators.QuorumLabel] != "" && p.Controller.Kind != "Job" && !p.Daemon()
}

// ClaimlessMember reports whether it is a member whose data can only be on its node, wherever that is mounted.
func (p *Pod) ClaimlessMember() bool { return !p.writesToClaim() && p.DeclaredMember() }

func (p *Pod) writesToClaim() bool {
	return slices.ContainsFunc(p.Claims, func(c Claim) bool { return !c.ReadOnly })
}

// Stateful reports whether a pod may be one of a quorum, whose members go one at a time: it is in a StatefulSet,
// or it is no Job's, and says so by a label or writes to a disk of its own. A shared file system makes no quorum.
func (s *State) Stateful(pod *Pod) bool {
	return pod.DeclaredMember() || pod.Controller.Kind != "Job" &&
		slices.ContainsFunc(pod.Claims, func(c Claim) bool { return !c.ReadOnly && s.disk(pod, c) })
}

// HasDisk reports whether a pod has a lasting claim that only one node or pod may mount.
func (s *State) HasDisk(pod *Pod) bool {
	return slices.ContainsFunc(pod.Claims, func(c Claim) bool { return s.disk(pod, c) })
}

// ShareDisk reports whether two pods use one volume that only one node can mount.
func (s *State) ShareDisk(a, b *Pod) bool {
	return a.Namespace == b.Namespace && slices.ContainsFunc(a.Claims, func(c Claim) bool {
		return slices.ContainsFunc(b.Claims, func(other Claim) bool { return other.Name == c.Name }) &&
			s.Claim(a, c) != nil && s.disk(a, c)
	})
}

// disk takes a claim that it cannot see for one, which is the careful side.
func (s *State) disk(pod *Pod, c Claim) bool {
	if c.Ephemeral != nil {
		return false
	}
	claim := s.Claim(pod, c)
	return claim == nil ||
		!slices.Contains(claim.Spec.AccessModes, corev1.ReadWriteMany) && !slices.Contains(claim.Spec.AccessModes, corev1.ReadOnlyMany)
}
