package fleet_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"

	"zoneroller/cloud"
	"zoneroller/internal/orders"
	"zoneroller/internal/reason"
)

func tagged(name string) func(*scene) {
	return func(s *scene) { s.blue.Overrides["replace-with"] = name }
}

func TestWhichGroupReceivesAMove(t *testing.T) {
	for _, c := range []struct {
		rule  string
		given func(*scene)
		want  cloud.GroupID
	}{
		{"an order names it", move, "asg/green"},
		{"a tag names it, with its kind", tagged("asg/green"), "asg/green"},
		{"or without", tagged(" green "), "asg/green"},
		{"or by its managed node group", func(s *scene) { s.green.Aliases = []string{"workers"}; tagged("workers")(s) }, "asg/green"},
		{"an order outranks the tag", func(s *scene) { tagged("green")(s); s.blue.MoveTo(s.NodePool("pool")) }, "nodepool/pool"},
		{"an order spares a later group of the same name", func(s *scene) {
			move(s)
			s.blue.Order(func(o *orders.Order) { o.CreatedBy = s.blue.Created.Add(-time.Hour) })
		}, ""},
	} {
		t.Run(c.rule, func(t *testing.T) {
			s := newScene()
			c.given(s)
			f := s.Join()
			if blue := f.Of(s.blue); blue.Receiver != f.Group(c.want) || blue.BadOrder.Holds() || f.Member("one").Supplier() != f.Group(lo.CoalesceOrEmpty(c.want, blue.ID)) {
				t.Errorf("its room comes from %s, with the objection %q; want %q", f.Member("one").Supplier().ID, blue.BadOrder, c.want)
			}
		})
	}
}

func TestMoveThatCannotBeMeantIsABadOrder(t *testing.T) {
	for _, c := range []struct {
		rule  string
		given func(*scene)
		says  string
	}{
		{"to a name that no group has", tagged("gren"), "not among the roller's groups"},
		{"to a group that is not selected", func(s *scene) { move(s); s.green.Selected = false }, "not among the roller's groups"},
		{"to a name that two groups have", func(s *scene) { s.NodePool("green"); tagged("green")(s) }, "asg/green and of nodepool/green"},
		{"to itself", tagged("blue"), "the same group"},
		{"to a group that is gone", func(s *scene) { move(s); s.green.Unread = reason.GroupMissing.Because("gone") }, "does not exist"},
		{"in a circle", func(s *scene) { move(s); s.green.MoveTo(s.blue) }, "itself being replaced"},
	} {
		t.Run(c.rule, func(t *testing.T) {
			s := newScene()
			c.given(s)
			if blue := s.Join().Of(s.blue); blue.Going > 0 || blue.BadOrder.Code != reason.BadOrder || !strings.Contains(blue.BadOrder.Message, c.says) {
				t.Errorf("%d are going, and the objection is %q; want %q", blue.Going, blue.BadOrder, c.says)
			}
		})
	}
}

func TestHowLongAGroupReceives(t *testing.T) {
	for _, c := range []struct {
		rule  string
		given func(*scene)
		want  bool
	}{
		{"while the other has a node", asItIs, true},
		{"while the other's roll is open", func(s *scene) { s.blue.Remove("one"); s.blue.Open = true }, true},
		{"no longer, although the order still stands", func(s *scene) { s.blue.Remove("one") }, false},
	} {
		t.Run(c.rule, func(t *testing.T) {
			s := newScene()
			move(s)
			c.given(s)
			f := s.Join()
			if receives, read := f.Of(s.green).Receives(), slices.Contains(f.Involved, s.green.ID); receives != c.want || read != c.want {
				t.Errorf("it receives: %t; it is read in full: %t", receives, read)
			}
		})
	}
}

func TestOnlyAHandoverMayLowerTheMinimum(t *testing.T) {
	for _, handover := range []bool{false, true} {
		s := newScene()
		s.blue.Order(func(o *orders.Order) { o.ReplaceWith, o.Handover = s.green.ID, handover })
		if got := s.Join().Of(s.blue).HandsOver(); got != handover {
			t.Errorf("with handover=%t, it hands over: %t", handover, got)
		}
	}
}
