package roller

import (
	"errors"
	"sync"

	"github.com/rs/zerolog"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"

	"zoneroller/cloud"
	"zoneroller/drain"
	"zoneroller/internal/history"
	"zoneroller/internal/metrics"
	"zoneroller/internal/notify"
	"zoneroller/internal/reason"
	"zoneroller/roller/journal"
	"zoneroller/roller/news"
)

// Reporter turns each transition into one log line, one Event, and the metrics and notifications that go with it.
type Reporter struct {
	Log     zerolog.Logger
	Metrics *metrics.Metrics
	// Events, Notifier and History may be nil.
	History  *history.Recorder
	Events   record.EventRecorder
	Notifier *notify.Notifier
	// Told, unless nil, is handed each transition. It may be called from any goroutine.
	Told func(cloud.GroupID, news.Transition)
	// Namespace holds the journals, which carry the Events of their groups.
	Namespace string

	owners owners
	mu     sync.Mutex
	// said is the last reason given for each thing that still stands, so that it is not given again.
	said map[subject]reason.Reason
}

func (r *Reporter) transitions(group cloud.GroupID, all []news.Transition) {
	for _, t := range all {
		r.report(group, t)
		if r.Told != nil {
			r.Told(group, t)
		}
		if t.Reason.Holds() && t.Instance != "" {
			r.isNews(subject{group: group, instance: t.Instance}, t.Reason)
		}
		if t.Ended != "" {
			r.Metrics.PhaseDone(group, string(t.Ended), t.Took)
		}
		switch t.Event {
		case news.Replaced:
			r.Metrics.Replaced(group)
		case news.Event(reason.Stalled):
			r.Metrics.Stalled(group)
		case news.RollStarted, news.RollFinished, news.RollHalted, news.RollBlocked, news.MoveCancelled:
			r.Notifier.Send("zoneroller: " + text(t))
		default:
		}
	}
}

func (r *Reporter) report(group cloud.GroupID, t news.Transition) {
	object := &corev1.ObjectReference{APIVersion: "v1", Kind: "ConfigMap", Namespace: r.Namespace, Name: journal.Name(group)}
	if t.Node != "" {
		// kubectl describe finds a node's Events by this UID, as it does the kubelet's.
		object = &corev1.ObjectReference{APIVersion: "v1", Kind: "Node", Name: string(t.Node), UID: types.UID(t.Node)}
	}
	r.line(t).Str("group", string(group)).Msg(t.Message)
	r.event(object, t)
}

func (r *Reporter) line(t news.Transition) *zerolog.Event {
	level := zerolog.InfoLevel
	if t.Reason.Holds() {
		level = zerolog.WarnLevel
	}
	line := r.Log.WithLevel(level).Str("event", string(t.Event))
	for _, field := range [][2]string{
		{"node", string(t.Node)}, {"instance", string(t.Instance)}, {"zone", string(t.Zone)},
		{"reason", string(t.Reason.Code)}, {"remedy", t.Reason.Remedy},
	} {
		if field[1] != "" {
			line.Str(field[0], field[1])
		}
	}
	return line
}

func (r *Reporter) event(object *corev1.ObjectReference, t news.Transition) {
	switch {
	case r.Events == nil:
	case t.Reason.Holds():
		r.Events.Event(object, corev1.EventTypeWarning, string(t.Event), text(t))
	default:
		r.Events.Event(object, corev1.EventTypeNormal, string(t.Event), text(t))
	}
}

func text(t news.Transition) string {
	return reason.Reason{Message: t.Message, Remedy: t.Reason.Remedy}.String()
}

func (r *Reporter) evicted(group cloud.GroupID, e queued, err error) {
	pod := e.Pod
	if err == nil {
		r.owners.tell(e.Owner.UID, news.Evicted.Say("evicted pod %s, because %s", pod.Name, e.cause), func(t news.Transition) { r.event(&e.Owner, t) })
	}
	var refused *drain.RefusedError
	if err == nil || errors.As(err, &refused) {
		r.Metrics.Evicted(group, err == nil)
	}
	r.Log.Debug().Str("group", string(group)).Str("node", string(pod.Node)).Stringer("pod", pod.Key()).Err(err).Msg("asked for an eviction")
}

func (r *Reporter) callFailed(group cloud.GroupID, action action, why reason.Reason) {
	r.Metrics.WriteFailed(group, string(action))
	if r.isNews(subject{group: group}, why) {
		r.report(group, news.Warning(why))
	}
}

func (r *Reporter) passFailed(why reason.Reason) {
	if r.isNews(subject{}, why) {
		r.line(news.Warning(why)).Msg(why.Message)
	}
}
