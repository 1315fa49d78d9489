package world

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	core "k8s.io/api/core/v1"

	"zoneroller/test/account"
	"zoneroller/test/kube"
)

// mostIdleWrites bounds how often the roller may write one thing while nothing else happens. A few are
// timers that run out.
const mostIdleWrites = 10

// progress is what the judge remembers of the roller's pace.
type progress struct {
	active   time.Time            // when the roller last changed something, started, or was hindered
	cordoned map[string]time.Time // by node: when the roller last cordoned it
	stepped  map[string]time.Time // by group: when it last cordoned an outdated node
	// idle counts, by object, the writes that changed only records since the transcript had so many happenings.
	idle      map[string]int
	idleSince int
	lastIdle  time.Time
}

// substance is all that the roller can change in the account, except the tags that may hold its journal.
func (w *World) substance() string {
	var text strings.Builder
	for _, g := range w.AWS.Groups {
		fmt.Fprint(&text, g.Min, g.Max, g.Desired, g.Suspended)
		for _, i := range g.Instances {
			fmt.Fprint(&text, i.ID, i.State, i.Protected)
		}
	}
	return text.String()
}

// nodeSubstance leaves out the annotations in which the roller keeps records.
func nodeSubstance(n *core.Node) []string {
	if n == nil {
		return nil
	}
	return slices.DeleteFunc(marks(n), func(mark string) bool { return strings.HasPrefix(mark, "annotation zoneroller/") })
}

// noteCordon remembers a cordon by the roller, which shows that what held the node up before does so no longer.
func (w *World) noteCordon(n *core.Node) {
	w.cordoned[n.Name] = time.Now()
	if i := w.AWS.Instance(n.Name); i != nil && i.Outdated() {
		w.stepped[i.Group.Name] = time.Now()
	}
	if pool := n.Labels[poolLabel]; pool != "" {
		w.stepped[pool] = time.Now()
	}
}

// attempts reports whether a request is a try at something that may be refused, and so has an outcome worth recording.
func attempts(r Request) bool {
	return slices.Contains([]string{
		"LaunchInstances", "SetDesiredCapacity", "TerminateInstanceInAutoScalingGroup",
		"POST pods/eviction", "POST nodeclaims", "DELETE nodeclaims",
	}, r.Action)
}

// judgePace counts a write as progress only if it changed more than a record. A roller at rest writes nothing.
func (w *World) judgePace(r Request, changed bool) {
	if changed {
		w.active = time.Now()
	}
	if changed || r.Replica == nil {
		w.happenings++
		return
	}
	if w.idleSince != w.happenings {
		w.idleSince = w.happenings
		clear(w.idle)
	}
	name, _, _ := strings.Cut(r.Object, " ")
	object := r.Action + " " + name
	w.idle[object]++
	w.lastIdle = time.Now()
	if w.idle[object] > mostIdleWrites {
		w.Fault("the roller repeated %s more than %d times while nothing happened", object, mostIdleWrites)
	}
}

// awaitRest gives a roller that still writes the time to show that it would never stop.
func (w *World) awaitRest() {
	const pause = 2 * time.Second
	for range mostIdleWrites + 1 {
		writes := w.Writes
		if time.Since(w.lastIdle) > pause || !w.Until(pause, func() bool { return w.Writes > writes }) {
			return
		}
	}
}

// watchSilence requires a roll that has stopped moving to have said why, and what to do.
func (w *World) watchSilence() {
	if !w.rollerRuns() || w.apiDown() {
		return
	}
	for _, g := range w.groups {
		left := g.Outdated()
		if len(left) == 0 || g.Unmanaged {
			continue
		}
		idle := w.clock.Passed(w.active, w.Limits.Silence)
		if w.clock.Held("outdated", g.Name, w.Limits.Silence) && idle {
			w.requireReasons(g.Name, lo.Map(g.Live(), machineOf), lo.Map(left, machineOf))
		}
	}
}

// machine is an instance or a claim, with its node.
type machine struct{ id, node string }

func machineOf(i *account.Instance, _ int) machine { return machine{i.ID, i.Node} }

func (m machine) in(line Line) bool {
	return line.Instance != "" && line.Instance == m.id || line.Node != "" && line.Node == m.node
}

var (
	// halts hold a whole group, whichever node they name.
	halts = []string{"NeverUsable", "OutdatedAtBirth", "KubeletTooNew", "NotRecovered"}
	// asides are warnings that hold nothing up.
	asides = []string{
		"Downtime", "BadAnnotation", "NeedsRecreate", "Unjudged", "SurgeCapped", "ZonesUneven", "Intervention",
		"StaleAttachment", "GroupGrew", "MaximumKept", "JournalLost", "WarmPool", "Resized", "Stalled",
	}
)

// requireReasons needs a current reason for each outdated node: its own, its group's, or that of a step which it waits behind.
// That one node is blocked does not explain the others.
func (w *World) requireReasons(group string, all, outdated []machine) {
	for _, line := range w.Log {
		ours := line.Group == group || strings.HasSuffix(line.Group, "/"+group)
		if line.Reason == "" || line.Remedy == "" || line.Event == "Stranded" || slices.Contains(asides, line.Reason) || w.passesOn(line, all) {
			continue
		}
		m, present := lo.Find(all, func(m machine) bool { return m.in(line) })
		switch {
		case line.Group == "" && current(line, lo.Latest(lo.Values(w.stepped)...)):
			return
		case !ours:
		case line.Node == "" && line.Instance == "" || slices.Contains(halts, line.Reason):
			if current(line, w.stepped[group]) {
				return
			}
		case !present || !current(line, lo.Latest(w.cordoned[m.node], w.lastEviction(m.node))):
		case line.Event != "Blocked":
			return
		default:
			outdated = lo.Without(outdated, m)
		}
	}
	if len(outdated) > 0 {
		w.Fault("the roll of %s has stood still for %s, and no log line gives a reason and a remedy that hold for %s",
			group, w.Limits.Silence, outdated[0].node)
	}
}

// passesOn reports whether a line only says that a step waits its turn within the group. That is explained by the reason
// of the step ahead, or by none. One that names another group's node is explained when that group is judged.
func (w *World) passesOn(line Line, group []machine) bool {
	return line.Reason == "Queued" && strings.Contains(line.Remedy, "ROLLER_STALL_TIMEOUT") &&
		!slices.ContainsFunc(kube.Nodes.List(w), func(n *core.Node) bool {
			return Names(line.Message, n.Name) && !slices.ContainsFunc(group, func(m machine) bool { return m.node == n.Name })
		})
}

// current reports whether a reason is no older than the last sign that it had been overcome.
func current(line Line, overcome time.Time) bool { return !line.At.Add(noticeTime).Before(overcome) }

func (w *World) lastEviction(node string) time.Time {
	move, _, _ := lo.FindLastIndexOf(w.Moves, func(m Move) bool { return m.Pod.Spec.NodeName == node })
	return move.At
}

// watchSpinning kills a roller that floods the world within a second, which would all but hang the test.
func (w *World) watchSpinning(r Request) {
	const most = 2000
	if now := time.Now(); now.Sub(w.instant) > time.Second {
		w.instant, w.requests = now, 0
	}
	if w.requests++; w.requests > most && r.Replica != nil {
		w.Fault("the roller made %d requests without a pause, the last being %s", most, r.Action)
		r.Replica.Kill()
	}
}
