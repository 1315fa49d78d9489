package supply_test

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/cloud"
	"zoneroller/internal/reason"
	"zoneroller/roller/fleet"
	"zoneroller/roller/news"
	"zoneroller/roller/supply"
)

// The step of old-a has the replacement new, in a group of two.
func TestAccountsAtTheEndOfAStep(t *testing.T) {
	// A second replacement has taken some of its pods.
	twoOf := func(cpus string) func(*scene) {
		return func(s *scene) {
			s.launch("second", s.usable)
			for _, node := range s.Nodes[2:] {
				node.Status.Allocatable[corev1.ResourceCPU] = resource.MustParse(cpus)
			}
			s.Pod("web-1", "second")
			s.terminate(s.old)
		}
	}
	for _, c := range []struct {
		rule          string
		then          func(*scene)
		extras        string
		own, borrowed cloud.Units
	}{
		{"the replacement takes the old one's place", func(s *scene) { s.terminate(s.old) }, "", 2, 0},
		{"a step that is given up leaves a spare", func(s *scene) { s.end(s.old, supply.GivenUp) }, "usable new", 2, 1},
		{"if someone else took the old one, what the group launches for it is the spare", func(s *scene) { s.end(s.old, supply.Vanished) }, "awaited", 2, 1},
		{"a second replacement is to be returned", twoOf("4"), "usable second", 2, 1},
		{"unless the new nodes are smaller, and the pods need both", twoOf("2"), "", 3, 0},
	} {
		t.Run(c.rule, func(t *testing.T) {
			s := asg()
			s.launch("new", s.usable)
			s.pass(2 * time.Minute)
			c.then(s)
			if s.expect(t, c.extras); s.books.OwnSize() != c.own || s.books.Ledger.Borrowed != c.borrowed || s.books.Owes() != (c.borrowed > 0) {
				t.Errorf("its own size is %d, with %d borrowed, and it owes: %t; want %d and %d", s.books.OwnSize(), s.books.Ledger.Borrowed, s.books.Owes(), c.own, c.borrowed)
			}
		})
	}
}

// withSpare has borrowed new, which no step uses.
func withSpare() *scene {
	s := asg()
	s.launch("new", s.usable)
	s.end(s.old, supply.GivenUp)
	return s
}

func TestFateOfASpare(t *testing.T) {
	for _, c := range []struct {
		rule        string
		fates       []supply.Fate
		extras      string
		own, excess cloud.Units
		returnable  int
		reported    bool
	}{
		{"without a verdict it waits for its return", nil, "usable new", 2, 0, 1, false},
		{"it is returned by a step of its own", []supply.Fate{supply.Return}, "usable new for new", 2, 0, 0, false},
		{"one that is needed holds up no other node", []supply.Fate{supply.Needed}, "usable new", 2, 0, 0, false},
		{"an exchange leaves as much to be returned", []supply.Fate{supply.Exchange}, "", 2, 1, 0, false},
		{"one that is kept is the group's own", []supply.Fate{supply.Keep}, "", 3, 0, 0, false},
		{"growth that nobody asked for is reported", []supply.Fate{supply.Grow}, "", 3, 0, 0, true},
		{"and can be taken back", []supply.Fate{supply.Grow, supply.Reclaim}, "usable new for new", 2, 0, 0, true},
	} {
		t.Run(c.rule, func(t *testing.T) {
			s := withSpare()
			b := s.books
			for _, fate := range c.fates {
				b.Decide(supply.Verdict{Fate: fate, Member: s.fleet.Member("new")})
			}
			reported := slices.Contains(s.fleet.Events(), news.Event(reason.GroupGrew))
			if s.expect(t, c.extras); b.OwnSize() != c.own || b.Excess() != c.excess || b.Returnable(nil) != c.returnable || reported != c.reported {
				t.Errorf("own size %d, excess %d, returnable %d, reported %t", b.OwnSize(), b.Excess(), b.Returnable(nil), reported)
			}
		})
	}
}

func TestEndOfARescue(t *testing.T) {
	for extras, keep := range map[string]bool{"usable new": false, "": true} {
		s := withSpare()
		s.books.Extras[0].Rescues = "db-0"
		s.books.EndRescues([]types.UID{"db-0"}, s.books.Group.Where(func(m *fleet.Member) bool { return keep && m.ID == "new" }))
		if s.expect(t, extras); (s.books.SpareIn("a") == nil) != keep || (s.books.OwnSize() == 3) != keep {
			t.Errorf("with the pod on it: %t, the spare is %+v and the own size %d", keep, s.books.SpareIn("a"), s.books.OwnSize())
		}
	}
}

func TestAnotherRevisionStartsWithACleanRecord(t *testing.T) {
	s := asg()
	s.launch("new", s.notReady)
	launched := s.Now
	s.pass(10 * time.Minute)
	s.books.NoZonalLaunch = true
	if failing := s.books.Retarget(); !failing.Equal(launched) || s.books.Raises() {
		t.Errorf("boots have failed since %s, want %s; it still raises: %t", failing, launched, s.books.Raises())
	}
	if wait := s.books.MayBorrow(supply.Want{Zone: "b", Count: 1}); wait.Holds() {
		t.Errorf("its first launch waits, because %q", wait)
	}
}

func TestRollOfAwsAsgRollerIsTakenOver(t *testing.T) {
	for _, c := range []struct {
		rule, setting string
		tag           cloud.Units
		extras        string
	}{
		{"its one surplus instance is borrowed, once", "ROLLER_ORIGINAL_DESIRED_ON_TAG=true", 2, "booting new"},
		{"not if the tag is from another time", "ROLLER_ORIGINAL_DESIRED_ON_TAG=true", 1, ""},
		{"not unless the user asks", "", 2, ""},
	} {
		t.Run(c.rule, func(t *testing.T) {
			s := asg(c.setting)
			s.usable("new", "a")
			s.group.Scaling.InheritedDesired = &c.tag
			s.pass(time.Minute)
			s.books.Inherit()
			s.expect(t, c.extras)

			s.books.Close()
			s.books.Inherit()
			s.expect(t, "")
		})
	}
}
