package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"zoneroller/cloud"
	"zoneroller/cmd/doctor"
	"zoneroller/cmd/exit"
	"zoneroller/cmd/install"
	"zoneroller/cmd/lookup"
	"zoneroller/internal/leader"
	"zoneroller/internal/orders"
	"zoneroller/internal/status"
	"zoneroller/roller"
	"zoneroller/roller/journal"
)

// runTrial adds a trial's checks. The service conducts it where one runs, since only the leader may write a journal.
func runTrial(ctx context.Context, s *session, d doctor.Doctor, group cloud.GroupID, checks []doctor.Check) ([]doctor.Check, error) {
	var in install.View
	var byService bool
	var err error
	if s.kube != nil {
		if in, byService, err = serviceForTrial(ctx, s, group); err != nil {
			return checks, err
		}
	}
	if byService {
		checks = doctor.Discount(checks)
	}
	if bar, barred := doctor.Bar(checks, group); barred {
		return doctor.With(checks, bar), nil
	}
	try := func(conduct doctor.Conductor) error {
		found, err := d.Try(ctx, group, conduct)
		checks = doctor.With(checks, found...)
		return err
	}
	if byService {
		s.log.Info().Msgf("the service in %s conducts the trial, with its own rights", s.settings.Namespace)
		err = try(orderTrial(s, group))
		return checks, err
	}
	// A trial that is interrupted still needs its roller, to return the instance.
	err = runAlone(context.WithoutCancel(ctx), s, func(term context.Context, r *roller.Roller) error {
		var last *journal.Journal
		err := try(func(ctx context.Context, order cloud.TrialID, done func(*journal.Journal, status.Group) bool) error {
			ctx, stop := context.WithCancel(ctx)
			defer stop()
			defer context.AfterFunc(term, stop)()
			return r.Try(ctx, group, order, func(j *journal.Journal, shown status.Group) bool { last = j; return done(j, shown) })
		})
		if s.kube != nil && last != nil && !last.Owes() && !slices.Contains(lookup.IDs(in.Groups), group) {
			err = cmp.Or(err, unlessGone(s.records().ConfigMaps().Delete(term, journal.Name(group), metav1.DeleteOptions{})))
		}
		return err
	})
	return checks, err
}

// serviceForTrial reports whether a service runs, and fails if that one could not follow the order.
func serviceForTrial(ctx context.Context, s *session, group cloud.GroupID) (in install.View, runs bool, err error) {
	if in, err = s.records().Read(ctx); err != nil {
		return in, false, err
	}
	if runs, err = s.records().Runs(ctx, in); err != nil || !runs {
		return in, false, err
	}
	published, _, err := s.records().Refresh(ctx, in.Groups, install.ProbeFor)
	if err == nil && !slices.Contains(lookup.IDs(published), group) {
		err = exit.Usage.Errorf("the service in %s does not roll %s; add it to the service's groups", s.settings.Namespace, group)
	}
	return in, true, err
}

func orderTrial(s *session, group cloud.GroupID) doctor.Conductor {
	var given cloud.TrialID
	return func(ctx context.Context, id cloud.TrialID, done func(*journal.Journal, status.Group) bool) error {
		entry := orders.Given{At: time.Now().UTC(), By: s.user(ctx), Order: "trial", Groups: []cloud.GroupID{group}}
		err := orders.Give(ctx, s.records().ConfigMaps(), func(o *orders.Orders) {
			switch {
			case id != "":
				o.Note(entry)
			case o.For(group).Trial != given:
				return // a later trial has taken its place
			}
			o.Change(group, func(order *orders.Order) { order.Trial = id })
		})
		if given = id; err != nil {
			return fmt.Errorf("order the trial: %w", err)
		}
		return wait.PollUntilContextCancel(ctx, install.PollEvery, false, func(ctx context.Context) (bool, error) {
			// A call that fails is made again: the service goes on regardless.
			list, err := s.records().ConfigMaps().List(ctx, metav1.ListOptions{LabelSelector: journal.Selector, FieldSelector: "metadata.name=" + journal.Name(group)})
			return err == nil && slices.ContainsFunc(list.Items, func(object corev1.ConfigMap) bool {
				shown, _ := journal.StatusOf(&object)
				return shown.ID == group && done(journal.EntryOf(&object).Journal, shown)
			}), nil
		})
	}
}

// runAlone runs a roller in this process, under the Lease if there is an election.
func runAlone(ctx context.Context, s *session, run func(context.Context, *roller.Roller) error) error {
	config, err := s.commandConfig(ctx)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	err = errors.New("another zoneroller has taken the Lease")
	unelected := time.AfterFunc(time.Minute, stop)
	lead := func(term context.Context) {
		defer stop()
		unelected.Stop()
		var r *roller.Roller
		if r, err = roller.New(term, config); err == nil {
			err = run(term, r)
		}
	}
	if !s.settings.LeaderElect {
		lead(ctx)
		return err
	}
	election := leader.Election{Client: s.kube, Namespace: s.settings.Namespace, Identity: install.CommandIdentity(s.Env["USER"], "doctor")}
	config.Leader = journal.Leader{Name: election.Identity, Confirm: election.Confirm}
	if failed := election.Run(ctx, lead); failed != nil {
		return failed
	}
	return err
}
