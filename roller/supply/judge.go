package supply

import (
	"cmp"
	"slices"

	"github.com/samber/lo"

	"zoneroller/internal/reason"
	"zoneroller/roller/boot"
	"zoneroller/roller/fleet"
	"zoneroller/roller/likeness"
	"zoneroller/roller/news"
)

// judge notes which extras have become usable, and finds a fault with the revision when they cannot.
func (o *observer) judge() {
	g := o.Group
	for _, extra := range slices.Clone(o.Extras) {
		switch m := g.Live(extra.Instance); {
		case m == nil || extra.Stage == Faulty || extra.For == m.ID:
		case m.Failure != "":
			o.reject(extra)
			o.shortOf(extra.Zone, reason.LaunchFailed.Because("%s did not launch in %s: %s", m.ID, extra.Zone, m.Failure))
		case m.Drift != "":
			o.judgeOutdated(extra, m)
		case extra.Stage == Booting:
			o.judgeBooting(extra, m)
		}
	}
	var v boot.Verdict
	o.Boots, v = o.Boots.Unasked(g, len(o.Extras) > 0, o.APIServer)
	o.Fault = cmp.Or(o.Fault, v.Reason)
}

func (o *observer) boot(extra *Extra) boot.Boot {
	return boot.Boot{Group: o.Group, Instance: extra.Instance, Zone: extra.Zone, Since: extra.Since, Dear: extra.Refills != nil}
}

// enter takes what boot has made of a useless instance.
func (o *observer) enter(extra *Extra, next boot.State, v boot.Verdict) {
	if o.Boots = next; v.Halts {
		o.Fault = cmp.Or(o.Fault, v.Reason)
	} else if v.Holds() {
		o.news.Tell(news.Warning(v.Reason).About(extra.Instance, "", extra.Zone))
	}
}

func (o *observer) judgeOutdated(extra *Extra, m *fleet.Member) {
	switch w := o.User(extra); {
	case extra.Revision == o.Group.Revision && extra.Stage == Booting:
		next, v := o.Boots.Outdated(o.boot(extra), m.Drift)
		if o.enter(extra, next, v); !v.Holds() {
			o.news.Tell(m.About(news.ReplacementLost.Say("%s came outdated from the warm pool (%s), and another is launched", m, m.Drift)))
		}
		if extra.Refills != nil && o.Group.Backfills() {
			extra.Revision = "" // it has counted once, and the next node still waits until it is usable
			return
		}
		o.reject(extra)
	case m.Node == nil && o.Group.Overdue(extra.Since):
		o.reject(extra)
	case extra.Refills != nil && (o.Unusable(m, nil) == "" || o.Group.Overdue(extra.Since)):
		o.drop(extra)
	case w != nil && w.Phase == fleet.Launching: // the revision has moved on, but a drain keeps the node that its pods are moving to
		extra.For = ""
	}
}

func (o *observer) judgeBooting(extra *Extra, m *fleet.Member) {
	g, old := o.Group, lo.FromPtr(o.User(extra)).Old
	if extra.Refills != nil { // the node that it replaces is gone, so one that is still to go says what the pods rely on
		old, _ = lo.Find(g.Members, func(old *fleet.Member) bool { return old.Outdated() && old.Node != nil })
	}
	switch lacks, tooNew := o.Unusable(m, old), boot.TooNew(m, o.APIServer); {
	case (tooNew.Halts || lacks != "" && g.Overdue(extra.Since)) && !g.Fresh:
		o.news.Await(g.ReadAgain()) // the API server's version is read with the groups
	case tooNew.Halts:
		o.enter(extra, o.Boots, tooNew)
		o.reject(extra)
	case lacks == "":
		extra.Stage, o.Boots = Usable, o.Boots.Usable(o.boot(extra))
		delete(o.Shortages, m.Zone)
		if o.news.Tell(m.About(news.Usable.Say("%s is usable", m))); extra.Refills != nil {
			o.drop(extra)
		}
	case g.Overdue(extra.Since):
		next, v := o.Boots.Overdue(o.boot(extra), lacks)
		o.enter(extra, next, v)
		o.reject(extra)
	case lacks == likeness.NotInService && m.Node != nil:
		o.news.Await(g.ReadAgain()) // only the cloud can tell, and nothing would wake the loop when it does
	}
}

// reject has the instance returned. A refill of a group that backfills stays, since the group would only launch another.
func (o *observer) reject(extra *Extra) {
	if extra.Refills != nil && o.Group.Backfills() {
		o.drop(extra)
	} else if extra.Refills != nil {
		again := *extra
		again.await(o.Group.Now)
		o.Extras = append(o.Extras, &again)
	}
	extra.Stage, extra.For, extra.Rescues, extra.Refills = Faulty, "", "", nil
}
