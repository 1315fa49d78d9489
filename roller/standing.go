package roller

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
	"zoneroller/internal/history"
	"zoneroller/internal/metrics"
	"zoneroller/internal/reason"
	"zoneroller/internal/status"
	"zoneroller/roller/fleet"
	"zoneroller/roller/news"
	"zoneroller/roller/planner"
	"zoneroller/roller/stranded"
)

// subject is what a standing reason is about: a group, one of its instances or warnings, or a pod.
type subject struct {
	group    cloud.GroupID
	instance cloud.InstanceID
	pod      types.UID
	detail   string
}

// maxStranded is how many stranded pods get a warning of their own. The metric counts them all.
const maxStranded = 100

// isNews records the reason, and reports whether it differs from the last for its subject.
func (r *Reporter) isNews(about subject, why reason.Reason) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.said == nil {
		r.said = map[subject]reason.Reason{}
	}
	last := r.said[about]
	r.said[about] = why
	// The text of a failed call holds a request ID, which makes it no new failure.
	return withoutRequestID(last) != withoutRequestID(why)
}

func withoutRequestID(why reason.Reason) reason.Reason {
	if before, after, found := strings.Cut(why.Message, "RequestID: "); found {
		_, after, _ = strings.Cut(after, ",")
		why.Message = before + after
	}
	return why
}

// standing reports the holds, blocks, waits and stranded pods that are new since the last pass, and sets the gauges.
func (r *Reporter) standing(plan *planner.Plan) {
	stands := map[subject]bool{}
	isNew := func(about subject, why reason.Reason) bool {
		stands[about] = true
		return why.Holds() && r.isNews(about, why)
	}
	for _, g := range plan.Groups {
		r.standingOf(g.Status, isNew)
		for _, t := range g.Lost {
			if isNew(subject{group: g.ID, instance: t.Instance, detail: "lost"}, reason.Reason{Code: t.Reason.Code}) {
				r.report(g.ID, t)
				r.History.Record(history.Entry{
					Event: history.NodeLost, Group: g.ID, Node: t.Node, Instance: t.Instance, Zone: t.Zone, Reason: t.Reason.Code, Message: t.Message,
				})
			}
		}
		for _, blocker := range g.Blocking {
			if isNew(subject{group: g.ID, pod: blocker.Pod.UID}, blocker.Reason) {
				r.blocks(blocker)
			}
		}
		// A failure is told when it happens, and shows in the status only from the next pass.
		// A hold is told again once a node has gone, or it would seem to have been lifted.
		went := slices.ContainsFunc(g.Transitions, func(t news.Transition) bool { return t.Ended == status.NodeState(fleet.Terminating) })
		stands[subject{group: g.ID}] = (g.Status.Reason.Holds() || g.Acts()) && !went
	}
	for _, why := range plan.Warnings {
		if isNew(subject{detail: why.Message}, why) {
			r.line(news.Warning(why)).Msg(why.Message)
		}
	}
	for _, finding := range lo.Slice(plan.Stranded, 0, maxStranded) {
		if isNew(subject{pod: finding.Pod.UID}, finding.Reason) {
			r.stranded(finding)
		}
	}
	r.mu.Lock()
	maps.DeleteFunc(r.said, func(about subject, _ reason.Reason) bool { return !stands[about] })
	r.mu.Unlock()
	r.Metrics.Publish(gaugesOf(plan))
}

func (r *Reporter) standingOf(g status.Group, isNew func(subject, reason.Reason) bool) {
	// A halt was told as a transition, and a blocked group is told node by node.
	if g.State.Held() && g.Reason.Code != reason.OwnerHold && isNew(subject{group: g.ID}, g.Reason) {
		r.report(g.ID, news.Warning(g.Reason))
		if g.Reason.Code == reason.NeedsApproval {
			r.Notifier.Send("zoneroller: " + g.Reason.String())
		}
	}
	if g.State == status.Halted && isNew(subject{group: g.ID}, g.Reason) {
		r.line(news.Warning(g.Reason)).Str("group", string(g.ID)).Msgf("%s stays halted: %s", g.ID, g.Reason.Message)
	}
	if missed := g.Deadline.Missed; isNew(subject{group: g.ID, detail: "deadline"}, missed) {
		r.report(g.ID, news.Warning(missed))
	}
	for _, why := range g.Warnings {
		if isNew(subject{group: g.ID, detail: why.Message}, why) {
			r.report(g.ID, news.Warning(why))
		}
	}
	for _, node := range g.Nodes {
		t := news.Warning(node.Reason)
		t.Node, t.Instance, t.Zone = node.Name, node.Instance, node.Zone
		about := subject{group: g.ID, instance: node.Instance}
		switch {
		case node.Reason == g.Reason && g.State == status.Waiting && g.Reason.Code != reason.OwnerHold:
		case node.State == status.NodeBlocked:
			t.Event, t.Message = "Blocked", fmt.Sprintf("%s is blocked: %s", node.Label(), t.Message)
			if isNew(about, node.Reason) {
				r.report(g.ID, t)
			}
		case node.Reason.Remedy != "":
			t.Event, t.Message = "Waiting", fmt.Sprintf("%s waits: %s", node.Label(), t.Message)
			if isNew(about, node.Reason) {
				r.report(g.ID, t)
			}
		default:
			isNew(about, reason.Reason{})
			r.routine(g.ID, node, isNew)
		}
	}
}

// routine logs the waits that need nobody: those that are meant to be long, and with ROLLER_VERBOSE all.
func (r *Reporter) routine(group cloud.GroupID, node status.Node, isNew func(subject, reason.Reason) bool) {
	if !isNew(subject{group: group, instance: node.Instance, detail: "routine"}, node.Reason) {
		return
	}
	line := r.Log.Debug()
	if node.Reason.Code == reason.JobsRunning || node.Reason.Code == reason.Soaking {
		line = r.Log.Info()
	}
	line.Str("event", "Waiting").Str("group", string(group)).Str("node", string(node.Name)).Str("instance", string(node.Instance)).
		Str("reason", string(node.Reason.Code)).Msgf("%s waits: %s", node.Label(), node.Reason.Message)
}

func (r *Reporter) stranded(finding stranded.Finding) {
	pod, t := finding.Pod, news.Warning(finding.Reason)
	t.Event = "Stranded"
	r.line(t).Stringer("pod", pod.Key()).Msg(t.Message)
	r.event(podReference(pod), t)
}

func podReference(pod *cluster.Pod) *corev1.ObjectReference {
	return &corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}
}

// dryRun reports what a roll would do to each node, once.
func (r *Reporter) dryRun(plan *planner.Plan) {
	for _, g := range plan.Groups {
		for i, node := range g.Status.Nodes {
			if node.LaunchZone != "" && !node.Reason.Holds() {
				g.Status.Nodes[i].Reason = reason.DryRun.Because("it would be replaced by a launch in %s (%s)", node.LaunchZone, node.Why).
					Fix("unset ROLLER_DRY_RUN")
			}
		}
	}
	r.standing(plan)
}

func gaugesOf(plan *planner.Plan) metrics.Gauges {
	gauges := metrics.Gauges{Stranded: map[reason.Code]int{}}
	for _, finding := range plan.Stranded {
		gauges.Stranded[finding.Reason.Code]++
	}
	for _, p := range plan.Groups {
		s := p.Status
		g := metrics.Group{
			ID: s.ID, Nodes: map[metrics.NodeKey]int{}, Blocked: map[reason.Code]int{},
			Halted: s.State == status.Halted, Rolling: s.State == status.Rolling, LastProgress: s.LastProgress,
			Deadline: s.Deadline.At, DeadlineMissed: s.Deadline.Missed.Holds(),
		}
		if s.State.Held() {
			g.Held = s.Reason.Code
		}
		for _, zone := range s.Zones {
			g.Nodes[metrics.NodeKey{Zone: zone.Name, State: "current"}] = zone.Current
			g.Nodes[metrics.NodeKey{Zone: zone.Name, State: "outdated"}] = zone.Outdated
			g.Nodes[metrics.NodeKey{Zone: zone.Name, State: "blocked"}] = zone.Blocked
			g.Nodes[metrics.NodeKey{Zone: zone.Name, State: "replacing"}] = zone.Replacing
		}
		for _, node := range s.Nodes {
			if node.State == status.NodeBlocked {
				g.Blocked[node.Reason.Code]++
			}
		}
		gauges.Groups = append(gauges.Groups, g)
	}
	return gauges
}
