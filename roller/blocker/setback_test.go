package blocker_test

import (
	"testing"

	"zoneroller/internal/orders"
	"zoneroller/internal/reason"
	"zoneroller/roller/fleet/fleettest"
	"zoneroller/roller/placement/placementtest"
	"zoneroller/roller/setback"
	"zoneroller/roller/turn/turntest"
)

func TestHowLongASetbackLasts(t *testing.T) {
	byBudget := func(last *setback.Setback) { last.ByBudget = true }
	byPod := func(last *setback.Setback) { last.Pod = "web-1" }
	byLabel := func(last *setback.Setback) { last.Pod, last.Reason.Code = "web-1", reason.NoDestination }
	for _, c := range []struct {
		rule  string
		given func(*scene)
		lasts bool
	}{
		{"until its time", func(s *scene) { s.SetBack("old") }, true},
		{"and no longer", func(s *scene) { s.SetBack("old", func(last *setback.Setback) { last.Until = fleettest.Noon }) }, false},
		{"an order to resume ends it", func(s *scene) {
			s.SetBack("old")
			s.Order(func(o *orders.Order) { o.Resumes++ })
		}, false},
		{"one for a budget lasts while that is shut", func(s *scene) {
			s.Pod("web-1", "old")
			s.Budget("web", 1, 0)
			s.SetBack("old", byBudget)
		}, true},
		{"and ends when it opens", func(s *scene) {
			s.Pod("web-1", "old")
			s.Pod("web-2", "other")
			s.Budget("web", 2, 1)
			s.SetBack("old", byBudget)
		}, false},
		{"or when the pod can start first", func(s *scene) {
			s.Sole("web-1", "old")
			s.Budget("web", 1, 0)
			s.SetBack("old", byBudget)
		}, false},
		{"unless that has been denied", func(s *scene) {
			s.Sole("web-1", "old")
			s.Budget("web", 1, 0)
			s.SetBack("old", byBudget, func(last *setback.Setback) { last.ReleaseDenied = true })
		}, true},
		{"one for a pod lasts while that is on the node", func(s *scene) {
			s.Pod("web-1", "old")
			s.SetBack("old", byPod)
		}, true},
		{"and ends when it has left", func(s *scene) { s.SetBack("old", byPod) }, false},
		{"one for a label lasts while only outdated nodes have it", func(s *scene) {
			s.Pod("web-1", "old", placementtest.On("gpu", "yes"))
			s.Outdated("gpu", "a", "gpu=yes")
			s.SetBack("old", byLabel)
		}, true},
		{"and ends when an up-to-date one has", func(s *scene) {
			s.Pod("web-1", "old", placementtest.On("gpu", "yes"))
			s.Current("gpu", "a", "gpu=yes")
			s.SetBack("old", byLabel)
		}, false},
	} {
		t.Run(c.rule, func(t *testing.T) {
			p := turntest.Play(oldAndOther, c.given)
			turntest.Equal(t, "it lasts", p.Checks.Setback(p.Member("old")).Holds(), c.lasts)
		})
	}
}
