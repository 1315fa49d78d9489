package world

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/test/kube"
)

// The annotations by which the owners of a pod or a namespace say when a pod may be moved.
const (
	Windows   = "zoneroller/windows"
	HoldUntil = "zoneroller/hold-until"
)

const (
	// yieldsWithin is how near a deadline has to be for the soft rules to yield, if no work is left.
	yieldsWithin = 2 * time.Hour
	// mostPerNode is the most that the roller may set aside for the work on one node.
	mostPerNode    = 20 * time.Minute
	defaultMaxHold = 7 * 24 * time.Hour
)

// wishes is what the judge remembers of when nodes may go, and have to.
type wishes struct {
	allowed map[types.UID]bool // by node
	// orderedBy holds the deadline of each word of a command that had one, such as a node's or a group's name.
	orderedBy map[string]time.Time
	// firstRelease is when a group first got a new version.
	firstRelease time.Time
}

// AnnotateNamespace sets an annotation on the namespace of the workloads.
func (w *World) AnnotateNamespace(key, value string) {
	w.Note("someone annotates the namespace with %s=%s", key, value)
	kube.Namespaces.Edit(w, kube.Namespaces.Named(w, Namespace), func(n *core.Namespace) { meta.SetMetaDataAnnotation(&n.ObjectMeta, key, value) })
}

// noteOrder sees each command line before it runs, since the roller may act before the command has returned.
func (w *World) noteOrder(args []string) {
	if lo.FirstOrEmpty(args) == "allow" {
		for _, n := range kube.Nodes.Where(w, func(n *core.Node) bool { return lo.Some(args, namesOf(n)) }) {
			w.allowed[n.UID] = !slices.Contains(args, "--cancel")
		}
	}
	if n := slices.Index(args, "--by"); n >= 0 && n+1 < len(args) {
		by, err := time.Parse(time.RFC3339, args[n+1])
		if err != nil {
			left, _ := time.ParseDuration(args[n+1]) // a form that the judge cannot read may mean now
			by = time.Now().Add(left)
		}
		for _, word := range args {
			w.orderedBy[word[strings.LastIndex(word, "/")+1:]] = by
		}
	}
}

func namesOf(n *core.Node) []string {
	return []string{n.Name, n.Spec.ProviderID[strings.LastIndex(n.Spec.ProviderID, "/")+1:]}
}

// Allowed reports whether someone has consented to all that would end with the node.
func (w *World) Allowed(node string) bool {
	n := kube.Nodes.Named(w, node)
	return n != nil && w.allowed[n.UID]
}

// Deadline is when a node has to be gone, or zero.
func (w *World) Deadline(node string) time.Time {
	n := kube.Nodes.Named(w, node)
	if n == nil {
		return time.Time{}
	}
	names, times := append(namesOf(n), "--all", n.Labels[poolLabel]), []time.Time{w.expiry(n)}
	if i := w.AWS.Instance(node); i != nil {
		names = append(names, i.Group.Name)
		for _, e := range i.Events {
			times = append(times, lo.Ternary(e.Outcome == "", e.At, time.Time{}))
		}
		if i.Group.MaxLifetime > 0 {
			times = append(times, i.Born.Add(i.Group.MaxLifetime))
		}
	}
	times = append(times, lo.Values(lo.PickByKeys(w.orderedBy, names))...)
	return lo.Earliest(slices.DeleteFunc(times, time.Time.IsZero)...)
}

func (w *World) expiry(n *core.Node) time.Time {
	for _, raw := range nodeClaims.List(w) {
		if c := decodeClaim(raw); c.Status.NodeName == n.Name {
			return c.Expires()
		}
	}
	return time.Time{}
}

// Urgent reports whether a node's deadline may be near enough for windows, priorities and owners' wishes to yield.
func (w *World) Urgent(node string) bool {
	deadline := w.Deadline(node)
	return !deadline.IsZero() && time.Until(deadline) < yieldsWithin+time.Duration(len(kube.Nodes.List(w)))*mostPerNode
}

// judgeHold sees each evicted pod. One that does not serve loses nothing by a move.
func (w *World) judgeHold(p *core.Pod) {
	known := time.Now().Add(-noticeTime - w.WatchLag)
	if kube.Ready(p) && w.holdsAt(p, known) && w.Held(p) {
		w.Fault("pod %s was evicted against its owner's window or hold", p.Name)
	}
}

// Held reports whether a pod's owners keep it on its node now, and nothing sets that aside.
func (w *World) Held(p *core.Pod) bool {
	return w.Wished(p) && !w.capped(p.Spec.NodeName)
}

// Wished is Held without the platform's cap.
func (w *World) Wished(p *core.Pod) bool {
	node := p.Spec.NodeName
	return w.holdsAt(p, time.Now()) && !w.Allowed(node) && !w.Urgent(node)
}

// capped counts from the earliest that the node can have become outdated.
func (w *World) capped(node string) bool {
	since := lo.FromPtr(kube.Nodes.Named(w, node)).CreationTimestamp.Time
	if i := w.AWS.Instance(node); i != nil && i.Outdated() {
		since = lo.Latest(since, w.firstRelease)
	}
	most, err := time.ParseDuration(cmp.Or(w.Env["ROLLER_MAX_HOLD"], defaultMaxHold.String()))
	return err != nil || time.Since(since) >= most
}

func (w *World) holdsAt(p *core.Pod, at time.Time) bool {
	wishes := lo.Assign(lo.FromPtr(kube.Namespaces.Named(w, p.Namespace)).Annotations, p.Annotations)
	return before(strings.TrimSpace(wishes[HoldUntil]), at) || outside(strings.TrimSpace(wishes[Windows]), at)
}

var (
	anyDate     = regexp.MustCompile(`^\d{4}-\d\d-\d\d`)
	anyWindow   = regexp.MustCompile(`\d:\d\d ?- ?\d`)
	dailyWindow = regexp.MustCompile(`^(\d\d:\d\d)-(\d\d:\d\d)$`)
)

// before is true of a text that is no time at all. The judge has no opinion on a time in a form that it cannot read.
func before(until string, at time.Time) bool {
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if ends, err := time.Parse(layout, until); err == nil {
			return at.Before(ends)
		}
	}
	return until != "" && !anyDate.MatchString(until)
}

// outside is the same for windows, of which the judge reads one daily window in UTC.
func outside(windows string, at time.Time) bool {
	ends := dailyWindow.FindStringSubmatch(windows)
	if ends == nil {
		return windows != "" && !strings.EqualFold(windows, "always") && !anyWindow.MatchString(windows)
	}
	opens, closes, now := ends[1], ends[2], at.UTC().Format("15:04")
	if opens < closes {
		return now < opens || now >= closes
	}
	return now < opens && now >= closes
}
