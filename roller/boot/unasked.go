package boot

import (
	"cmp"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/version"

	"zoneroller/internal/reason"
	"zoneroller/roller/fleet"
	"zoneroller/roller/likeness"
)

// Unasked enters the instances that the group has launched by itself, unless the roller has launched its own.
// One proves the revision as well as a canary does. It condemns it only where a roll without surge waits for it.
func (s State) Unasked(g *fleet.Group, hasExtras bool, server *version.Version) (State, Verdict) {
	since := cmp.Or(s.Stalling, g.Now)
	s.Stalling = time.Time{}
	if s.Proven || hasExtras || g.AssumeOutdated || !g.Open && g.Going == 0 && !g.Receives() {
		return s, Verdict{}
	}
	old, _ := lo.Find(g.Members, (*fleet.Member).Outdated)
	if g.Has(func(m *fleet.Member) bool {
		return m.Drift == "" && likeness.Unusable(m, lo.FromPtr(old).Node) == "" && !TooNew(m, server).Halts
	}) {
		return s.Usable(Boot{}), Verdict{}
	}
	m, lacks := Unready(g)
	if m == nil || !g.HasStep(func(w *fleet.Work) bool { return w.Waits.Code == reason.Refilling }) {
		return s, Verdict{}
	}
	if s.Stalling = since; !g.Overdue(since) {
		return s, Verdict{}
	}
	return s.Overdue(Boot{Group: g, Instance: m.ID, Zone: m.Zone, Since: since}, lacks)
}

// Unready returns an up-to-date instance that is still on its way to being usable, or nil. lacks completes "it ...".
func Unready(g *fleet.Group) (_ *fleet.Member, lacks string) {
	for _, m := range g.Members {
		if !m.Outdated() && m.Young() {
			if lacks := likeness.Unusable(m, nil); lacks != "" {
				return m, lacks
			}
		}
	}
	return nil, ""
}
