package roll_test

import (
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"zoneroller/cloud"
	"zoneroller/internal/orders"
	"zoneroller/internal/reason"
	ft "zoneroller/roller/fleet/fleettest"
)

func TestWhatNeedsApproval(t *testing.T) {
	const waits = reason.NeedsApproval
	approve := func(revision cloud.Revision) func(*scene) {
		return func(s *scene) { s.blue.Order(func(o *orders.Order) { o.Approved = revision }) }
	}
	first := map[types.UID]types.NodeName{"one": "one"}
	for _, c := range []struct {
		rule     string
		given    func(*scene)
		one, two reason.Code
	}{
		{"a new revision does", asItIs, waits, waits},
		{"until it has it", approve(ft.NewRevision), "", ""},
		{"that of an earlier revision does not count", approve(ft.OldRevision), waits, waits},
		{"one node can be approved alone", func(s *scene) { s.Orders.ApprovedNodes = first }, "", waits},
		{"that does not approve another whose deadline is near", func(s *scene) { s.Orders.ApprovedNodes = first; s.due(s.two, time.Hour) }, "", waits},
		{"a removal rolls nothing out", func(s *scene) { s.Orders.Remove = first }, "", waits},
		{"nor does a replacement at the revision that all have", func(s *scene) { s.one.Drift, s.two.Drift, s.Orders.Replace = "", "", first }, "", ""},
		{"a move needs none for the group that it empties", move, "", ""},
		{"but it does for a new revision of its receiver", func(s *scene) { move(s); s.green.Outdated("theirs", "a") }, waits, waits},
	} {
		t.Run(c.rule, func(t *testing.T) {
			s := newScene("ROLLER_APPROVAL=manual")
			c.given(s)
			if d := s.decide(); s.keeps(d, "one") != c.one || s.keeps(d, "two") != c.two {
				t.Errorf("the nodes are kept by %q and %q, want %q and %q", s.keeps(d, "one"), s.keeps(d, "two"), c.one, c.two)
			}
		})
	}
}
