package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/wait"

	"zoneroller/cmd/doctor"
	"zoneroller/cmd/exit"
	"zoneroller/cmd/install"
	"zoneroller/internal/leader"
	"zoneroller/internal/metrics"
	"zoneroller/internal/settings"
	"zoneroller/roller"
	"zoneroller/roller/journal"
)

// service is the roller with its endpoint.
type service struct {
	*session
	config roller.Config
	// cleared is set once the service is known to have its rights.
	cleared atomic.Bool
	// leading is set for each term, and current once that term's roller has read the cluster.
	leading atomic.Bool
	current atomic.Pointer[roller.Roller]
}

// serve runs the service. Once it has started, only the end of ctx ends it.
func serve(ctx context.Context, inv *invocation) error {
	ctx, opened, err := inv.open(ctx, "")
	if err != nil {
		return err
	}
	s := &service{session: opened}
	if err := s.settings.RequireGroups(); err != nil {
		return exit.Usage.Wrap(err)
	}
	if err := s.connect(); err != nil {
		return err
	}
	if s.config, err = s.rollerConfig(ctx); err != nil {
		return err
	}
	stop, err := s.listen(ctx)
	if err != nil {
		return err
	}
	defer stop()
	if s.kube != nil {
		if err := (doctor.Doctor{Settings: s.settings, Kube: s.kube}).RequireAtStart(ctx); err != nil {
			return err
		}
	}
	s.cleared.Store(true)

	s.log.Info().Str("version", buildVersion()).Str("namespace", s.settings.Namespace).Bool("dryRun", s.settings.DryRun).Msg("started")
	defer func() { s.log.Info().Msg("stopped") }()
	if !s.settings.DryRun {
		defer s.startReporting(ctx, s.config.Reporter)()
	}
	if !s.settings.LeaderElect || s.settings.DryRun {
		s.lead(ctx)
		return nil
	}
	election := leader.Election{Client: s.kube, Namespace: s.settings.Namespace, Identity: s.config.Self + "_" + rand.String(8)}
	s.config.Leader = journal.Leader{Name: election.Identity, Confirm: election.Confirm}
	return election.Run(ctx, s.lead)
}

// lead runs a roller for one term. Nothing that it learns outlives the term.
func (s *service) lead(ctx context.Context) {
	s.leading.Store(true)
	s.metrics.SetLeader(true)
	defer func() {
		s.leading.Store(false)
		s.current.Store(nil)
		s.metrics.SetLeader(false)
		s.metrics.Publish(metrics.Gauges{})
	}()
	var publishing sync.WaitGroup
	defer publishing.Wait()
	if s.kube != nil && !s.settings.DryRun {
		publishing.Go(func() { s.publishSettings(ctx) })
	}
	r, err := roller.New(ctx, s.config)
	if err != nil {
		s.log.Info().Err(err).Msg("the term ended before the cluster had been read")
		return
	}
	s.current.Store(r)
	r.Run(ctx)
}

func (s *service) listen(ctx context.Context) (stop func(), err error) {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", s.metrics.Handler())
	mux.Handle("GET /healthz", probe("a pass has hung", func() bool {
		r := s.current.Load()
		return r == nil || !r.Wedged()
	}))
	// A standby is ready, since it can take over.
	mux.Handle("GET /readyz", probe("the cluster has not been read yet", func() bool {
		return s.cleared.Load() && (!s.leading.Load() || s.current.Load() != nil)
	}))

	if s.Endpoint != nil {
		s.Endpoint(mux)
		return func() {}, nil
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", s.settings.HTTPAddr)
	if err != nil {
		return nil, fmt.Errorf("listen on ROLLER_HTTP_ADDR: %w", err)
	}
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			s.log.Error().Err(err).Msg("the HTTP endpoint has stopped")
		}
	}()
	return func() { _ = server.Close() }, nil
}

func probe(trouble string, well func() bool) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if !well() {
			http.Error(w, trouble, http.StatusServiceUnavailable)
			return
		}
		_, _ = fmt.Fprintln(w, "ok")
	}
}

const republishAfter = time.Minute

// publishSettings tries until it succeeds or ctx ends, and warns once.
func (s *service) publishSettings(ctx context.Context) {
	var warn sync.Once
	_ = wait.PollUntilContextCancel(ctx, republishAfter, true, func(ctx context.Context) (bool, error) {
		err := s.records().PublishSettings(ctx, settings.Publish(s.Env))
		if err != nil && ctx.Err() == nil {
			warn.Do(func() {
				s.warnUnwritten(install.SettingsName, "commands cannot start from the service's settings", err)
			})
		}
		return err == nil, nil
	})
}
