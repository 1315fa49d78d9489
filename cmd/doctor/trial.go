package doctor

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"time"

	"github.com/samber/lo"

	"zoneroller/cloud"
	"zoneroller/internal/reason"
	"zoneroller/internal/status"
	"zoneroller/roller/journal"
	"zoneroller/roller/supply"
	"zoneroller/roller/trial"
)

const (
	// retryFor is how long calls may fail before a trial is given up.
	retryFor = time.Minute
	// windUp is how long the instance of an interrupted trial is waited for, beyond ROLLER_DEREGISTER_DELAY.
	windUp = 3 * time.Minute
)

// Conductor gives the order for a trial, or withdraws it when given none. It then shows done each state of the group
// until that is content. The journal is nil while the group has none.
type Conductor func(ctx context.Context, order cloud.TrialID, done func(*journal.Journal, status.Group) bool) error

// Discount is for a trial that the service conducts, where the caller's rights prove nothing.
func Discount(checks []Check) []Check {
	return lo.Map(checks, func(c Check, _ int) Check {
		if c.Outcome == Failed && slices.Contains([]Topic{aboutRights, aboutAccess, aboutLaunch}, c.Topic) {
			c.Outcome, c.Remedy = NotCheckable, "run helm test, which checks with the service's rights"
		}
		return c
	})
}

// Bar says why a trial should not begin, if the checks give a reason.
func Bar(checks []Check, group cloud.GroupID) (Check, bool) {
	failed, found := lo.Find(checks, func(c Check) bool { return c.Outcome == Failed && (c.Group == "" || c.Group == group) })
	bar := aboutTrial.unknown("nothing was launched, because the check %q failed", failed.Topic.Words()).fix("mend that first")
	bar.Group = group
	return bar, found
}

// With adds a trial's checks to those of its group, in place of the advice to run one.
func With(checks []Check, trial ...Check) []Check {
	group := trial[0].Group
	checks = lo.Reject(checks, func(c Check, _ int) bool { return c.Group == group && c.Topic == aboutWrites })
	_, last, _ := lo.FindLastIndexOf(checks, func(c Check) bool { return c.Group == group })
	return slices.Insert(checks, lo.Ternary(last < 0, len(checks), last+1), trial...)
}

// Try has one instance launched and returned, and reports how that went. Its checks stand beside an error, too.
// When ctx ends, it calls the trial off, and waits a while for the instance to be returned.
func (d Doctor) Try(ctx context.Context, group cloud.GroupID, conduct Conductor) ([]Check, error) {
	before := d.readOne(ctx, group)
	w := &watch{order: cloud.TrialID(rand.Text())}
	err := conduct(ctx, w.order, w.ended)

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), windUp+d.Settings.DeregisterDelay)
	defer cancel()
	// Once a call has failed, an order may stand although nothing shows it.
	if withdrawal := conduct(ctx, "", w.withdrawn); !errors.Is(withdrawal, context.DeadlineExceeded) {
		err = cmp.Or(err, withdrawal)
	}
	checks := w.checks()
	if w.trial.Zone != "" {
		checks = append(checks, d.checkReturned(ctx, before, w))
	}
	return lo.Map(checks, func(c Check, _ int) Check { c.Group = group; return c }), err
}

// watch follows one trial through its group's journal.
type watch struct {
	order cloud.TrialID
	trial trial.State
	// trouble is what keeps the trial from going on, and since when anything has.
	trouble reason.Reason
	since   time.Time
}

func (w *watch) ended(j *journal.Journal, shown status.Group) bool {
	j = lo.CoalesceOrEmpty(j, journal.New())
	if j.Trial.Order == w.order && w.order != "" {
		w.trial = j.Trial
	}
	switch code := shown.Reason.Code; {
	case slices.Contains([]reason.Code{reason.CallFailed, reason.GroupUnreadable, reason.GroupMissing, reason.JournalTooNew}, code),
		code == reason.Paused && shown.Reason.Remedy != "": // the trial's own pause of an outdated group has none
		w.trouble = shown.Reason
	case w.trial.Stage == trial.Returning && j.Supply.Has(supply.Is(supply.Awaited)):
		w.trouble = reason.NoCapacity.Because("the group has yet to launch the instance that it was raised for")
	default:
		w.trouble, w.since = reason.Reason{}, time.Time{}
		return w.trial.Stage == trial.Ended
	}
	w.since = cmp.Or(w.since, time.Now())
	return w.trial.Stage == trial.Ended || time.Since(w.since) >= retryFor
}

func (w *watch) withdrawn(j *journal.Journal, shown status.Group) bool {
	if j != nil && j.Trial.Order == "" && w.trial.Order != "" {
		w.trial = w.trial.End() // the record went with its order
	}
	ended := w.ended(j, shown)
	return j == nil || j.Trial.Order == "" || ended && w.trial.Stage != trial.Ended
}

func (w *watch) checks() []Check {
	t := w.trial
	checks := lo.Map(t.Findings, func(f cloud.Finding, _ int) Check {
		switch topic := Topic(f.Assumption); f.Verdict {
		case cloud.Confirmed:
			return topic.passed("%s", f.Seen)
		case cloud.Tolerated:
			return topic.passed("%s", f.Seen).fix("nothing; but it is not what the tests assume, so please report it")
		case cloud.Refuted:
			return topic.failed("%s", f.Seen).fix("mend the cause, or set ROLLER_LAUNCH_INSTANCES=false")
		default:
			return topic.unknown("%s", f.Seen)
		}
	})
	calledOff := !t.Failure.Holds() || t.Failure.Code == reason.Aborted
	switch {
	case !t.Usable.IsZero():
		return append(checks, aboutTrial.passed("instance %s in %s was usable after %s", t.Instance, t.Zone, t.Usable.Sub(t.Began).Round(time.Second)))
	case calledOff && w.trouble.Holds():
		return append(checks, aboutTrial.because(Failed, w.trouble))
	case calledOff:
		return append(checks, aboutTrial.unknown("it was called off before a node was usable"))
	}
	return append(checks, aboutTrial.because(Failed, t.Failure))
}

func (d Doctor) readOne(ctx context.Context, id cloud.GroupID) cloud.Group {
	var provider cloud.Provider = d.Groups
	if id.Kind() == cloud.NodePool {
		provider = d.Pools
	}
	groups, err := provider.Read(ctx, []cloud.GroupID{id})
	return lo.FindOrElse(groups, cloud.Group{ID: id, Unread: reason.GroupUnreadable.Because("%v", err)}, func(g cloud.Group) bool { return g.ID == id })
}
