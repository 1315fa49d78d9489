package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"zoneroller/cloud"
	"zoneroller/cmd/lookup"
	"zoneroller/internal/leader"
	"zoneroller/internal/orders"
	"zoneroller/internal/reason"
	"zoneroller/internal/settings"
	"zoneroller/internal/status"
	"zoneroller/internal/stored"
	"zoneroller/roller/journal"
)

const (
	pollEvery = 500 * time.Millisecond
	// probeFor is how long a service without a Lease has to show that it runs.
	probeFor = 5 * time.Second
)

// installation is what a namespace shows of the service, which may be running, stopped, or never have been there.
type installation struct {
	namespace string
	groups    []status.Group
	// seen are the groups as they were before this command asked anything.
	seen   []status.Group
	orders orders.Orders
	// leader is empty when nobody holds the Lease, and settings nil when none are published.
	leader   string
	settings settings.Published
}

func (a *app) readInstallation(ctx context.Context) (in installation, err error) {
	in.namespace = a.settings.Namespace
	if in.groups, err = a.published(ctx); err != nil {
		return in, err
	}
	in.seen = in.groups
	object, err := orders.Fetch(ctx, a.configMaps())
	if err != nil {
		return in, err
	}
	in.orders, _ = orders.Decode(object) // the roller publishes the trouble as each group's reason
	if in.leader, err = leader.Current(ctx, a.kube, a.settings.Namespace); err != nil {
		return in, err
	}
	// The roles of release 0.1.0 do not grant this read, and all but a warning can do without it.
	if in.settings, err = a.serviceSettings(ctx); apierrors.IsForbidden(err) || errors.Is(err, stored.ErrTooNew) {
		return in, nil
	}
	return in, err
}

func (in installation) empty() bool { return len(in.groups) == 0 && !in.hasService() }

// leaseless reports whether the service runs without election, so that only its answer shows that it is alive.
func (in installation) leaseless() bool { return in.leader == "" && !in.settings.Elects() }

// answered reports whether every group's status is newer than a question.
func answered(groups []status.Group, question int) bool {
	return len(groups) > 0 && !slices.ContainsFunc(groups, func(g status.Group) bool { return g.Answered < question && !tooNew(g) })
}

// tooNew is true for a group of which this release can read nothing.
func tooNew(g status.Group) bool { return g.Version > status.Version }

// olderService reports whether the running service is of an earlier release, which would refuse today's orders.
func (in installation) olderService() bool {
	return in.leader != "" && len(in.groups) > 0 && !slices.ContainsFunc(in.groups, func(g status.Group) bool { return g.Version >= status.Version })
}

// stale reports whether nobody is known to keep the status current.
func (in installation) stale() bool {
	if in.leaseless() {
		return !answered(in.groups, in.orders.Asked)
	}
	return in.leader == ""
}

// published returns what the service has written beside each journal.
func (a *app) published(ctx context.Context) ([]status.Group, error) {
	list, err := a.configMaps().List(ctx, metav1.ListOptions{LabelSelector: journal.Selector})
	if err != nil {
		return nil, fmt.Errorf("read the journals: %w", err)
	}
	var groups []status.Group
	for i := range list.Items {
		id, ok := journal.GroupOf(&list.Items[i])
		if !ok {
			continue
		}
		g, err := journal.StatusOf(&list.Items[i])
		switch {
		case errors.Is(err, stored.ErrTooNew):
			g = status.Group{Version: status.Version + 1, ID: id, State: status.Waiting, Reason: reason.JournalTooNew.Because("%v", err).Fix("use that release's command")}
		case err != nil:
			g = status.Group{Version: status.Version, ID: id, State: status.Waiting, Reason: reason.JournalLost.Because("%v", err)}
		}
		groups = append(groups, g)
	}
	slices.SortFunc(groups, func(a, b status.Group) int { return cmp.Compare(a.ID, b.ID) })
	return groups, nil
}

// ask requests a status from a fresh read, and returns the number by which the answer is known.
func (a *app) ask(ctx context.Context, published []status.Group) (question int, err error) {
	// The orders may have been deleted since the last answer, and their count with them.
	last := lo.Max(lo.Map(published, func(g status.Group, _ int) int { return g.Answered }))
	if question, err = orders.Ask(ctx, a.configMaps(), last); err != nil {
		return 0, fmt.Errorf("ask the service for a fresh status: %w", err)
	}
	return question, nil
}

// outwaitReuse makes sure that the next reading shows all that was changed before the command began.
func outwaitReuse(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-time.After(cloud.ReadLag + pollEvery/5):
	}
}

// refresh asks, and waits for the answer. Without one it returns the groups as they were last published.
func (a *app) refresh(ctx context.Context, published []status.Group, within time.Duration) (groups []status.Group, fresh bool, err error) {
	question, err := a.ask(ctx, published)
	if err != nil {
		return nil, false, err
	}
	until := time.Now().Add(within)
	err = wait.PollUntilContextCancel(ctx, pollEvery/5, false, func(ctx context.Context) (done bool, err error) {
		groups, err = a.published(ctx)
		return answered(groups, question) || !time.Now().Before(until), err
	})
	return groups, answered(groups, question), err
}

// complete has a service without a Lease publish every group. It publishes none until it has something to say or is
// asked, and then one by one, so only a second answer shows that the first was whole.
func (a *app) complete(ctx context.Context, groups []status.Group) ([]status.Group, error) {
	if slices.ContainsFunc(groups, func(g status.Group) bool { return g.Answered > 0 }) {
		return groups, nil
	}
	groups, alive, err := a.refresh(ctx, groups, probeFor)
	if err == nil && alive {
		groups, _, err = a.refresh(ctx, groups, probeFor)
	}
	return groups, err
}

// runner names the service that is alive, if one is.
func (a *app) runner(ctx context.Context, in installation) (string, error) {
	alive, err := a.runs(ctx, in)
	return lo.Ternary(alive, cmp.Or(in.leader, "a service without leader election"), ""), err
}

// runs reports whether a service is alive. Without a Lease to go by, it asks.
func (a *app) runs(ctx context.Context, in installation) (bool, error) {
	if !in.leaseless() {
		return in.leader != "", nil
	}
	groups, _, err := a.refresh(ctx, in.groups, probeFor)
	return slices.ContainsFunc(groups, func(g status.Group) bool { return g.Answered > lookup.ByID(in.groups, g.ID).Answered }), err
}
