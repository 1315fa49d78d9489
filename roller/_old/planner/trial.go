package planner

import (
	"cmp"

	"github.com/samber/lo"

	"zoneroller/internal/reason"
	"zoneroller/roller/old/journal"
)

const (
	trialBegan  Event = "TrialBegan"
	trialJudged Event = "TrialJudged"
)

// followTrial borrows an instance on order, and holds it until there is a verdict. It is then returned like any spare.
func (g *group) followTrial() {
	j, order := g.journal, g.order.Trial
	settled := len(j.Extras) == 0 && len(g.steps) == 0 && (!j.Owes() || g.excess() > 0)
	if j.Trial.In(journal.TrialReturning) && (settled || g.rolling() || j.Trial.Zone == "") {
		j.Trial.State = journal.TrialEnded
	}
	if j.Trial.In(journal.TrialEnded) && j.Trial.Order != order {
		j.Trial = nil
	}
	if j.Trial == nil && order != "" {
		j.Trial = &journal.Trial{Order: order, State: journal.TrialLaunching, Began: g.now}
	}
	t := j.Trial
	if !t.In(journal.TrialLaunching) {
		return
	}
	// It began with no extra, and ends when a roll begins.
	extra := lo.FromPtr(lo.FirstOrEmpty(j.Extras))
	m := g.byID[extra.Instance]
	switch t.Failure = g.trialFailure(t, extra); {
	case t.Failure.Holds():
		g.report(Warning(t.Failure))
	case t.Zone == "":
		g.launchTrial(t)
		return
	case m == nil:
		return
	case extra.State != journal.Usable:
		t.Instance, t.Zone = m.ID, m.Zone
		return
	default:
		t.Instance, t.Zone, t.Node, t.Usable = m.ID, m.Zone, m.nodeName(), g.now
		m.report(tell(trialJudged, "the trial's %s is usable, and is returned", m))
	}
	t.State = journal.TrialReturning
}

// launchTrial names the fullest zone, where the group would not launch by itself. A raise lands in the emptiest.
func (g *group) launchTrial(t *journal.Trial) {
	zones := g.emptiestFirst()
	zone := lo.LastOrEmpty(zones)
	if g.raises() {
		zone = lo.FirstOrEmpty(zones)
	}
	like := lo.FirstOrEmpty(g.members)
	t.Failure = cmp.Or(g.shortage(zone), g.overLimit(like, zone, 1))
	if zone == "" {
		t.Failure = reason.ZoneNotAllowed.Because("no zone is known in which %s launches", g.ID)
	}
	if t.Failure.Holds() {
		t.State = journal.TrialEnded
		g.report(Warning(t.Failure))
		return
	}
	g.journal.Roll = cmp.Or(g.journal.Roll, &journal.Roll{Revision: g.Revision})
	extra := journal.Extra{Zone: zone, Units: g.weightFor(like)}
	wait := g.mayBorrow(extra)
	if g.await(wait); !wait.Holds() {
		t.Zone = zone
		g.borrow(extra)
		g.report(tell(trialBegan, "launching an instance of %s in %s for a trial", g.ID, zone).about("", "", zone))
	}
}

// trialFailure takes the trial's extra, which is zero when there is none.
func (g *group) trialFailure(t *journal.Trial, extra journal.Extra) reason.Reason {
	m := g.byID[extra.Instance]
	switch hold := g.standingHold(); {
	case t.Order != g.order.Trial:
		return reason.Aborted.Because("the trial of %s was called off", g.ID)
	case extra.State == journal.Faulty && m != nil:
		return cmp.Or(g.shortage(m.Zone), reason.NeverUsable.
			Because("%s was not usable within ROLLER_READY_TIMEOUT: it %s", m, cmp.Or(m.unusable(nil), "is outdated, or too new for the API server")).
			Fix("check the image, user data and permissions of %s", g.ID))
	case hold.Holds():
		return hold.Reason
	case g.OnlyByOrder:
		return reason.ManagedElsewhere.Because("%s is a managed node group that was found by tag", g.ID).Fix("name it in ROLLER_ASG")
	case g.rolling() || t.Zone == "" && g.journal.Owes():
		return reason.Queued.Because("%s is being rolled", g.ID).Fix("wait for the roll, which shows all that a trial would")
	case t.Zone == "":
	case extra.State == "":
		return cmp.Or(g.shortage(t.Zone), reason.LaunchFailed.Because("%s has no instance for the trial in %s", g.ID, t.Zone).
			Fix("see the findings and the log; if it cannot launch into a chosen zone, set ROLLER_LAUNCH_INSTANCES=false"))
	case t.Instance != "" && extra.Instance != t.Instance:
		return reason.NeverUsable.Because("instance %s was removed before it had become usable", t.Instance).Fix("see the activity history of %s", g.ID)
	case extra.State == journal.Awaited && g.overdue(extra.Since):
		return launchCode(g.Scaling.LaunchFailureCode).Because("%s has launched nothing: %s", g.ID, cmp.Or(g.Scaling.LaunchFailure, "AWS gives no cause"))
	}
	return reason.Reason{}
}

// onlyTrial keeps a roller that runs for a trial's sake from rolling.
func (g *group) onlyTrial() reason.Wait {
	if !g.pass.snapshot.OnlyTrial {
		return reason.Wait{}
	}
	return reason.Paused.Because("%s is on trial, and is not rolled", g.ID).Wait()
}
