package simulation

import (
	"slices"
	"time"

	"github.com/samber/lo"
	core "k8s.io/api/core/v1"

	"zoneroller/test/kube"
	"zoneroller/test/world"
)

// when says which of deadlines, owners' holds, consent, no surge and a handover a seed has.
type when struct {
	// wishes are dice of their own, so that a seed without any of these plays as it would if they did not exist.
	wishes                                            dice
	hasDeadline, hasHold, allows, noSurge, isHandover bool
	// neverOpen is set if no window of the platform's opens during the run.
	neverOpen bool
	// heldForGood is set if the hold outlasts the run.
	heldForGood bool
}

// held is the workload whose owners say when it may be moved.
const held = "held"

func newWhen(d dice) when {
	return when{
		wishes: d, hasDeadline: d.chance(*whens), hasHold: d.chance(*whens), allows: d.chance(*whens), noSurge: d.chance(*whens),
		isHandover: d.chance(4 * *whens),
	}
}

// farWindow opens long after any run has ended.
const farWindow = "12:00-13:00"

// setWhen comes after the other workloads and controls.
func (r *roll) setWhen() {
	usual := r.dice
	r.dice = r.wishes
	defer func() { r.dice = usual }()
	if r.hasHold && r.build(builder{held, 1, 500, (*roll).hold}, oneOf(r.dice, r.homes...)) {
		r.tally.Cases["owner-hold"]++
	}
	if r.allows {
		r.needConsent()
	}
	if r.hasDeadline {
		r.setDeadlines()
	}
	if r.noSurge {
		r.borrowNothing()
	}
}

// hold keeps a workload, or the whole namespace, for a while or for good.
func (r *roll) hold(l workload) {
	soon := time.Now().Add(r.seconds(20, 100)).UTC()
	key, value := world.HoldUntil, soon.Format(time.RFC3339)
	switch r.IntN(5) {
	case 0:
		key, value = world.Windows, soon.Add(time.Minute).Format("15:04")+"-01:00"
	case 1:
		value, r.Env["ROLLER_MAX_HOLD"] = "after the sale", "1m"
	case 2:
		value, r.heldForGood = "2000-01-03", true
	}
	if !r.heldForGood && r.chance(25) {
		r.AnnotateNamespace(key, value)
	} else {
		l.options = l.with(world.Annotation(key, value))
	}
	r.Note("%s has %s=%s", l.app, key, value)
	r.Deployment(l.app, r.between(1, 2), l.options...)
}

func (r *roll) keptForGood(p *core.Pod) bool { return r.heldForGood && appOf(p) == held && r.Held(p) }

// setAside are the blockers that `allow` lifts.
var setAside = []string{"DoNotDisrupt", "LocalData", "NoController", "OwnerHold", "MemberDown"}

// needConsent has an operator allow a node early and blindly, or once the status shows what blocks it.
func (r *roll) needConsent() {
	r.tally.Cases["allow"]++
	if kind := oneOf(r.dice, protected, "bare"); len(r.Pods(kind)) == 0 {
		b, _ := lo.Find(builders, func(b builder) bool { return b.kind == kind })
		r.build(b, oneOf(r.dice, r.homes...))
	}
	allow := func(node string) bool { return r.Command("allow", node, "--reason", "a simulation").Code == 0 }
	if node, after := oneOf(r.dice, kube.Nodes.List(r)...).Name, r.seconds(1, 10); r.chance(40) {
		r.onBegin = append(r.onBegin, func() {
			r.Sleep(after)
			allow(node)
		})
	}
	r.cures = append(r.cures, func(shown []groupStatus) (bool, string) {
		for _, g := range shown {
			for _, n := range g.Nodes {
				if n.State == "blocked" && slices.Contains(setAside, n.Reason.Code) && !r.Allowed(n.Node) {
					r.tally.Faults["owner-allows"]++
					return allow(n.Node), ""
				}
			}
		}
		return false, ""
	})
}

// setDeadlines gives some of a group's nodes a deadline that is near or far, but in any case after the run.
func (r *roll) setDeadlines() {
	r.tally.Cases["deadline"]++
	g, left := oneOf(r.dice, r.groups...), oneOf(r.dice, time.Hour, time.Hour, time.Hour, 11*time.Hour)
	some, by := g.Live()[:r.between(1, len(g.Live()))], time.Now().Add(left)
	r.Note("%v have to go within %s", nodesOf(some), left)
	switch r.IntN(3) {
	case 0:
		for _, i := range some {
			i.Schedule("instance-retirement", by)
		}
	case 1:
		g.MaxLifetime = 7 * 24 * time.Hour
		for _, i := range some {
			i.Born = by.Add(-g.MaxLifetime)
		}
	default:
		r.onBegin = append(r.onBegin, func() {
			r.Sleep(2 * time.Second)
			if nodes := nodesOf(lo.Intersect(some, g.Live())); len(nodes) > 0 {
				r.Command(slices.Concat([]string{"replace", "--by", by.Format(time.RFC3339)}, nodes)...)
			}
		})
	}
	// The owners in the hard cases count on a roll to bring their pods back.
	if r.neverOpen = !r.hasFieldCase && r.chance(60); r.neverOpen {
		r.Env["ROLLER_WINDOWS"], r.windowShut = farWindow, time.Time{}
		r.Limits.Silence = time.Hour // a closed window needs no remedy
	}
}

// yields reports whether a reason is a soft rule that has to give way for a node.
func (r *roll) yields(node string, why reason) bool {
	return slices.Contains([]string{"OutsideWindow", "LowerPriority", "OwnerHold"}, why.Code) && r.Urgent(node)
}

func (r *roll) borrowNothing() {
	r.tally.Cases["no-surge"]++
	r.Env["ROLLER_MAX_SURGE"] = "0"
	for _, g := range r.groups {
		g.BorrowsNothing()
	}
	if r.pool != nil {
		r.pool.BorrowsNothing()
	}
}

// lacksRoom reports whether a node's pods do not all fit on the other nodes that there are.
func (r *roll) lacksRoom(node string) bool {
	return !allFit(r.trial(), r.podsOn(node), kube.Nodes.Where(r, func(n *core.Node) bool { return n.Name != node }))
}
