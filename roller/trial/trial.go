// Package trial borrows one instance on order, and holds it until there is a verdict. It is then returned like any spare.
package trial

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/roller/boot"
	"zoneroller/roller/limit"
	"zoneroller/roller/news"
	"zoneroller/roller/supply"
)

// State stays for as long as its order does, so that the order is followed once. The zero value is no trial.
type State struct {
	Order cloud.TrialID `json:"order"`
	Stage Stage         `json:"state"`
	Began time.Time     `json:"began"`
	// Zone is set once the launch has been asked for.
	Zone     cluster.Zone     `json:"zone,omitempty"`
	Instance cloud.InstanceID `json:"instance,omitempty"`
	Node     types.NodeName   `json:"node,omitempty"`
	// Usable is when the node could have taken pods. Failure says why that never came.
	Usable   time.Time       `json:"usable,omitzero"`
	Failure  reason.Reason   `json:"failure,omitzero"`
	Findings []cloud.Finding `json:"findings,omitempty"`
}

// Stage is how far a trial has come.
type Stage string

// The stages, in order.
const (
	Launching Stage = "launching"
	Returning Stage = "returning"
	Ended     Stage = "ended"
)

// Lasts reports whether it has begun, and not ended.
func (s State) Lasts() bool { return s.Stage == Launching || s.Stage == Returning }

// End is the trial once it is known to be over.
func (s State) End() State {
	s.Stage = Ended
	return s
}

// Note keeps the first finding on each assumption, since a later request is a repeat.
func (s State) Note(launches map[cloud.Token]supply.Launched) State {
	for _, token := range slices.Sorted(maps.Keys(launches)) {
		s.Findings = append(slices.Clip(s.Findings), launches[token].Findings...)
	}
	if len(s.Findings) > 0 {
		s.Findings = lo.UniqBy(s.Findings, func(f cloud.Finding) cloud.Assumption { return f.Assumption })
	}
	return s
}

// Facts are what the other parts know of the group.
type Facts struct {
	Stock *supply.Stock
	// Hold is what holds it whether or not it has outdated nodes.
	Hold reason.Reason
	// Rolling means that it has steps or is about to, and Owes that anything is in flight, borrowed or changed.
	Rolling, Owes bool
}

// Follow returns the next state, and the launch that it wants, if any.
func Follow(s State, f Facts, n *news.News) (State, *supply.Want) {
	g := f.Stock.Group
	settled := len(f.Stock.Extras) == 0 && len(g.Steps) == 0 && (!f.Owes || f.Stock.Excess() > 0)
	if s.Stage == Returning && (settled || f.Rolling || s.Zone == "") {
		s.Stage = Ended
	}
	if !s.Lasts() && s.Order != g.Order.Trial {
		s = lo.Ternary(g.Order.Trial == "", State{}, State{Order: g.Order.Trial, Stage: Launching, Began: g.Now})
	}
	if s.Stage != Launching {
		return s, nil
	}
	// It began with no extra, and ends when a roll begins.
	extra := lo.FromPtr(lo.FirstOrEmpty(f.Stock.Extras))
	m := g.Instance(extra.Instance)
	switch s.Failure = s.failure(f, extra); {
	case s.Failure.Holds():
		s.Stage = Returning
		n.Tell(news.Warning(s.Failure))
	case s.Zone == "":
		return s.launch(f.Stock, n)
	case m == nil:
	case extra.Stage != supply.Usable:
		s.Instance, s.Zone = m.ID, m.Zone
	default:
		s.Stage, s.Instance, s.Zone, s.Node, s.Usable = Returning, m.ID, m.Zone, m.NodeName(), g.Now
		n.Tell(m.About(news.TrialJudged.Say("the trial's %s is usable, and is returned", m)))
	}
	return s, nil
}

// launch names the fullest zone, where the group would not launch by itself. A raise lands in the emptiest.
func (s State) launch(stock *supply.Stock, n *news.News) (State, *supply.Want) {
	g, zones := stock.Group, stock.EmptiestFirst()
	want := supply.Want{Zone: lo.Ternary(stock.Raises(), lo.FirstOrEmpty(zones), lo.LastOrEmpty(zones)), Count: 1, Like: lo.FirstOrEmpty(g.Members)}
	if s.Failure = cmp.Or(stock.Shortage(want.Zone), limit.Over(stock, want)); want.Zone == "" {
		s.Failure = reason.ZoneNotAllowed.Because("no zone is known in which %s launches", g.ID)
	}
	if s.Failure.Holds() {
		n.Tell(news.Warning(s.Failure))
		return s.End(), nil
	}
	if n.Await(stock.MayBorrow(want)) {
		return s, nil
	}
	s.Zone = want.Zone
	n.Tell(news.TrialBegan.Say("launching an instance of %s in %s for a trial", g.ID, s.Zone).About("", "", s.Zone))
	return s, &want
}

// failure takes the trial's extra, which is zero when there is none.
func (s State) failure(f Facts, extra supply.Extra) reason.Reason {
	stock, g := f.Stock, f.Stock.Group
	switch m := g.Instance(extra.Instance); {
	case s.Order != g.Order.Trial:
		return reason.Aborted.Because("the trial of %s was called off", g.ID)
	case extra.Stage == supply.Faulty && m != nil:
		return cmp.Or(stock.Shortage(m.Zone), reason.NeverUsable.
			Because("%s was not usable within ROLLER_READY_TIMEOUT: it %s", m, cmp.Or(stock.Unusable(m, nil), "is outdated, or too new for the API server")).
			Fix("check the image, user data and permissions of %s", g.ID))
	case f.Hold.Holds():
		return f.Hold
	case g.OnlyByOrder:
		return reason.ManagedElsewhere.Because("%s is a managed node group that was found by tag", g.ID).Fix("name it in ROLLER_ASG")
	case f.Rolling || s.Zone == "" && f.Owes:
		return reason.Queued.Because("%s is being rolled", g.ID).Fix("wait for the roll, which shows all that a trial would")
	case s.Zone == "":
	case extra.Stage == "":
		return cmp.Or(stock.Shortage(s.Zone), reason.LaunchFailed.Because("%s has no instance for the trial in %s", g.ID, s.Zone).
			Fix("see the findings and the log; if it cannot launch into a chosen zone, set ROLLER_LAUNCH_INSTANCES=false"))
	case s.Instance != "" && extra.Instance != s.Instance:
		return reason.NeverUsable.Because("instance %s was removed before it had become usable", s.Instance).Fix("see the activity history of %s", g.ID)
	case extra.Stage == supply.Awaited && g.Overdue(extra.Since):
		return boot.FailureCode(g.Scaling.LaunchFailureCode).Because("%s has launched nothing: %s", g.ID, cmp.Or(g.Scaling.LaunchFailure, "AWS gives no cause"))
	}
	return reason.Reason{}
}
