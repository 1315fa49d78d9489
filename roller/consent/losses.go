package consent

import (
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/roller/health"
)

// Kind is what sort of thing would be lost.
type Kind string

// The kinds.
const (
	PersistentVolume Kind = "PersistentVolume"
	EmptyDir         Kind = "emptyDir"
	HostPath         Kind = "hostPath"
	// WholePod is a pod that nothing recreates, and Work what a job has done so far.
	WholePod Kind = "pod"
	Work     Kind = "work"
	// Protection is a refusal that an operator has set aside.
	Protection Kind = "protection"
)

// Loss is one thing that would end with a node. It has either a rule or an objection.
type Loss struct {
	Kind Kind
	// Name is a volume's. Pod may be nil for a PersistentVolume.
	Name string
	Pod  *cluster.Pod
	// Rule says why it may end, in words that follow "because". Scratch is set when that takes nobody's consent.
	Rule      string
	Scratch   bool
	Objection reason.Reason

	what, by string
}

// Discard words a loss that has a rule.
func (l Loss) Discard() health.Discard {
	what := l.what
	switch l.Kind {
	case EmptyDir, HostPath:
		what = fmt.Sprintf("the %s %s of pod %s", l.Kind, l.Name, l.Pod.Key())
	case WholePod:
		what = fmt.Sprintf("pod %s, which nothing recreates", l.Pod.Key())
	case Work:
		what = fmt.Sprintf("the unfinished work of pod %s", l.Pod.Key())
	case PersistentVolume, Protection:
	}
	return health.Discard{What: what, Rule: l.Rule, By: l.by, Scratch: l.Scratch}
}

// Losses lists what the pod's eviction would end. Volumes has the rest of what ends with its node.
func (c *Rules) Losses(pod *cluster.Pod) []Loss { return c.appendLosses(nil, pod) }

func (c *Rules) appendLosses(all []Loss, pod *cluster.Pod) []Loss {
	if pod.Controller.Kind == "" {
		all = append(all, c.wholePod(pod))
	}
	if c.Awaited(pod) {
		all = append(all, c.work(pod))
	}
	for _, dir := range pod.EmptyDirs {
		if !c.NeverBegan(pod) {
			all = append(all, c.emptyDir(pod, dir))
		}
	}
	for _, path := range pod.HostPaths {
		if pod.ClaimlessMember() {
			all = append(all, c.hostPath(pod, path))
		}
	}
	if !c.Allows(pod) {
		return all
	}
	for _, why := range lo.Compact([]reason.Reason{c.protected(pod), c.Wishes.of(pod).holds(c.Now).Reason, c.Workloads.MustStay(pod)}) {
		all = append(all, Loss{Kind: Protection, Pod: pod, Objection: why, what: fmt.Sprintf("a protection (%s)", why.Message)})
	}
	return c.Allow(pod.Node, all...)
}

// Allow gives the losses of a node the operator's consent, where there is one.
func (c *Rules) Allow(node types.NodeName, losses ...Loss) []Loss {
	for i, loss := range losses {
		if a, allowed := c.Allowed[node]; allowed && loss.Objection.Holds() {
			losses[i].Rule, losses[i].by, losses[i].Objection = fmt.Sprintf("%s allowed it, with the reason %q", a.By, a.Reason), a.By, reason.Reason{}
		}
	}
	return losses
}

const byPodAnnotation = "the pod's annotation allows it"

func (c *Rules) wholePod(pod *cluster.Pod) Loss {
	loss := Loss{Kind: WholePod, Pod: pod}
	switch {
	case pod.LikeDaemon:
		return LikeDaemon(pod)
	case IsTrue(pod.Annotations[cluster.SafeToEvict]):
		loss.Rule = byPodAnnotation
	case c.Settings.DrainForce:
		loss.Rule = "ROLLER_DRAIN_FORCE is on"
	default:
		loss.Objection = reason.NoController.Because("pod %s has no controller to recreate it", pod.Key()).
			Fix("annotate it %s=true, or set ROLLER_DRAIN_FORCE=true", cluster.SafeToEvict)
	}
	return loss
}

// LikeDaemon is the loss of a pod that asks to be treated as a DaemonSet's.
func LikeDaemon(pod *cluster.Pod) Loss {
	return Loss{Kind: WholePod, Pod: pod, Rule: "it is annotated " + cluster.DaemonSetPod, Scratch: true}
}

// work that has begun is given up only by a timeout that the user has set. The drain sees to it that the time has passed.
func (c *Rules) work(pod *cluster.Pod) Loss {
	switch {
	case c.NeverBegan(pod):
		return Loss{Kind: Work, Pod: pod, Rule: "none of its containers has started within " + reason.Span(startsWithin)}
	case c.Settings.EvictsJobs && !pod.OnCompletion():
		return Loss{Kind: Work, Pod: pod, Rule: "ROLLER_JOB_TIMEOUT has passed"}
	}
	return Loss{Kind: Work, Pod: pod, Objection: reason.JobsRunning.Because("pod %s is left to finish", pod.Key())}
}

func (c *Rules) emptyDir(pod *cluster.Pod, dir cluster.EmptyDir) Loss {
	loss := Loss{Kind: EmptyDir, Name: dir.Name, Pod: pod}
	switch {
	case dir.InMemory && !pod.ClaimlessMember():
		loss.Rule, loss.Scratch = "it is in memory", true
	case dir.Scratch != "" && c.Settings.ScratchRules:
		loss.Rule, loss.Scratch = dir.Scratch, true
	case slices.Contains(c.Settings.DisposableVolumes, dir.Name):
		loss.Rule, loss.Scratch = "ROLLER_DISPOSABLE_VOLUMES names it", true
	case givesUp(pod, dir.Name):
		loss.Rule = byPodAnnotation
	case c.DeleteLocalData:
		loss.Rule = "ROLLER_DELETE_LOCAL_DATA is on"
	default:
		loss.Objection = reason.LocalData.Because("pod %s keeps data in the emptyDir %q, and ROLLER_DELETE_LOCAL_DATA is off", pod.Key(), dir.Name).
			Fix("annotate the pod %s=%s, or set ROLLER_DISPOSABLE_VOLUMES=+%[2]s", cluster.SafeToEvictVolumes, dir.Name)
	}
	return loss
}

// hostPath is covered by no setting, as a local PersistentVolume is not.
func (c *Rules) hostPath(pod *cluster.Pod, path cluster.HostPath) Loss {
	loss := Loss{Kind: HostPath, Name: path.Name, Pod: pod}
	switch {
	case givesUp(pod, path.Name):
		loss.Rule = byPodAnnotation
	case givesUpVolumes(c.Cluster.Node(pod.Node)):
		loss.Rule = byNodeAnnotation
	default:
		loss.Objection = reason.LocalData.Because("pod %s has no writable claim, and keeps data in the hostPath %q, at %s on its node", pod.Key(), path.Name, path.Path).
			Fix("annotate the pod %s=%s, or node %s with %s=true", cluster.SafeToEvictVolumes, path.Name, pod.Node, discardLocalVolumes)
	}
	return loss
}

func givesUp(pod *cluster.Pod, volume string) bool {
	listed := func(name string) bool { return strings.TrimSpace(name) == volume }
	return IsTrue(pod.Annotations[cluster.SafeToEvict]) || slices.ContainsFunc(strings.Split(pod.Annotations[cluster.SafeToEvictVolumes], ","), listed)
}
