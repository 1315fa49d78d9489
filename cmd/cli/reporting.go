package cli

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes/scheme"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"

	"zoneroller/internal/history"
	"zoneroller/internal/notify"
	"zoneroller/internal/reason"
	"zoneroller/roller"
)

// lastWords is how long a process that ends waits for its notifications.
const lastWords = 5 * time.Second

// startReporting adds notifications, Events and the history. They outlast ctx, so that the end of a roll is told.
func (s *session) startReporting(ctx context.Context, reporter *roller.Reporter) (stop func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	reporter.Notifier = notify.New(s.settings.NotifyURL, s.Transport, s.log)
	go reporter.Notifier.Run(ctx)
	if s.kube != nil {
		// The default filter drops an object's Events beyond 25, and a group's all go on one object.
		events := record.NewBroadcaster(record.WithContext(ctx),
			record.WithCorrelatorOptions(record.CorrelatorOptions{BurstSize: 1000, QPS: 5, MaxEvents: 1000}))
		events.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: s.kube.CoreV1().Events("")})
		reporter.Events = events.NewRecorder(scheme.Scheme, corev1.EventSource{Component: "zoneroller"})
		reporter.History = history.NewRecorder(s.records().ConfigMaps(), func(err error) {
			s.warnUnwritten(history.Name, "the history is kept only in memory", err)
		})
	}
	return func() {
		defer cancel()
		if err := reporter.History.Flush(ctx); err != nil {
			s.log.Warn().Err(err).Msg("the latest entries of the history are lost")
		}
		reporter.Notifier.Flush(lastWords)
	}
}

// warnUnwritten says what is lost with one of the ConfigMaps that a roll can do without.
func (s *session) warnUnwritten(name, loss string, err error) {
	if apierrors.IsForbidden(err) {
		s.log.Warn().Str("reason", string(reason.MissingRight)).Str("remedy", "upgrade the chart, or grant those rights").
			Msgf("%s, for want of the rights to get and update ConfigMap %s", loss, name)
		return
	}
	s.log.Warn().Err(err).Msgf("%s, until ConfigMap %s can be written", loss, name)
}
