// Package rescue launches a node for a pod that is stranded already, with ROLLER_RESCUE_STRANDED.
package rescue

import (
	"cmp"
	"slices"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/roller/fleet"
	"zoneroller/roller/limit"
	"zoneroller/roller/news"
	"zoneroller/roller/roll"
	"zoneroller/roller/setback"
	"zoneroller/roller/stranded"
	"zoneroller/roller/supply"
)

// State holds back the stranded pods that a node was launched for in vain.
type State map[types.UID]setback.Setback

// Outcome is what a group's rescues want.
type Outcome struct {
	// Keep are the nodes that their pods run on, and Over the pods that need theirs no longer.
	Keep []*fleet.Member
	Over []types.UID
	Want *supply.Want
	// Busy is true while a node is being got.
	Busy bool
}

// Find returns the stranded pods, without those that a step is still seeing to.
func Find(f *fleet.Fleet) []stranded.Finding {
	groups := lo.Map(f.Groups, func(g *fleet.Group, _ int) cloud.Group { return g.Group })
	return slices.DeleteFunc(stranded.Diagnose(f.Cluster, groups), func(found stranded.Finding) bool { return f.Workloads.OnItsWay(found.Pod) })
}

// Follow leaves a node to the group once its pod runs on it, frees one that was of no use, and wants the next.
// It launches for one pod at a time, and adds to a finding why it cannot.
func Follow(s State, stock *supply.Stock, d *roll.Decision, findings []stranded.Finding, n *news.News) (next State, o Outcome) {
	g, stall := stock.Group, stock.Group.Settings.StallTimeout
	for _, extra := range stock.Where(func(e *supply.Extra) bool { return e.Rescues != "" }) {
		switch m, uid := g.Instance(extra.Instance), extra.Rescues; {
		case m != nil && among(m.Pods(), uid):
			o.Keep = append(o.Keep, m)
			n.Tell(m.About(news.Rescued.Say("the stranded pod runs on %s, which %s keeps", m, g.ID)))
		case !among(g.Cluster.Pending, uid), d.Hold.Effect == roll.Unwind:
		case extra.Stage == supply.Usable && g.Lasted(extra.Since, g.Settings.ReadyTimeout):
			// A pod that the node did not help waits longer for each further one.
			s = lo.Assign(s, State{uid: s[uid].Again(reason.Reason{}, g.Now, 6*stall, 144*stall)})
		default:
			o.Busy = true
			continue
		}
		o.Over = append(o.Over, extra.Rescues)
	}
	s = lo.PickBy(s, func(uid types.UID, _ setback.Setback) bool { return among(g.Cluster.Pending, uid) })
	if !g.Settings.RescueStranded || o.Busy || g.OnlyByOrder || d.Standing.Holds() {
		return s, o
	}
	for i, found := range findings {
		if found.Rescue == nil || found.Rescue.Group != g.ID || g.Now.Before(s[found.Pod.UID].Until) {
			continue
		}
		want := supply.Want{Zone: found.Rescue.Zone, Count: 1, Like: lo.FirstOrEmpty(g.Members), Rescues: found.Pod.UID}
		if why := cmp.Or(stock.Shortage(want.Zone), limit.Over(stock, want)); why.Holds() {
			findings[i].Reason.Remedy = "it cannot be rescued: " + why.String()
			continue
		}
		if o.Busy, want.Like = true, nil; !n.Await(stock.MayBorrow(want)) {
			o.Want = &want
			n.Tell(news.Rescuing.Say("launching a node in %s for the stranded pod %s", want.Zone, found.Pod.Key()).About("", "", want.Zone))
		}
		break
	}
	return s, o
}

func among(pods []*cluster.Pod, uid types.UID) bool {
	return slices.ContainsFunc(pods, func(pod *cluster.Pod) bool { return pod.UID == uid })
}
