package fleet_test

import (
	"fmt"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/cloud"
	"zoneroller/internal/orders"
	ft "zoneroller/roller/fleet/fleettest"
)

func in(d time.Duration) time.Time { return ft.Noon.Add(d) }

func retires(i *ft.Instance, after time.Duration) {
	i.Event = cloud.Event{Code: "instance-retirement", At: in(after)}
}

func lives(i *ft.Instance, life, left time.Duration) { i.Born, i.Expires = in(left-life), in(left) }

func TestWhereADeadlineComesFrom(t *testing.T) {
	var none time.Time
	for _, c := range []struct {
		rule     string
		given    func(*scene)
		outdated bool
		by       time.Time
	}{
		{"drift has none", drift, true, none},
		{"a scheduled event makes a node outdated at once", func(s *scene) { retires(s.one, 14*day) }, true, in(14 * day)},
		{"a node serves for nine tenths of its life", func(s *scene) { lives(s.one, 30*day, 3*day+time.Second) }, false, none},
		{"then it has to be gone by the end of it", func(s *scene) { lives(s.one, 30*day, 3*day) }, true, in(3 * day)},
		{"an event before the end of its life counts", func(s *scene) { lives(s.one, 30*day, 2*day); retires(s.one, day) }, true, in(day)},
		{"an event after the end of its life does not", func(s *scene) { lives(s.one, 30*day, 2*day); retires(s.one, 9*day) }, true, in(2 * day)},
		{"a drifted node keeps the deadline of its event", func(s *scene) { drift(s); retires(s.one, day) }, true, in(day)},
		{"so does a node whose pods move", func(s *scene) { move(s); retires(s.one, day) }, true, in(day)},
		{"an order for the group gives one", func(s *scene) { s.replaceAll(in(day)) }, true, in(day)},
		{"a later order does not put an event off", func(s *scene) { s.replaceAll(in(2 * day)); retires(s.one, day) }, true, in(day)},
		{"a node's own order can be nearer than its group's", func(s *scene) {
			s.replaceAll(in(day))
			replace(s)
			s.Orders.Deadlines = map[types.UID]time.Time{"one": in(time.Hour)}
		}, true, in(time.Hour)},
		{"an order to move gives one", func(s *scene) { move(s); s.blue.Order(func(o *orders.Order) { o.Deadline = in(day) }) }, true, in(day)},
		{"an order for the group gives one to a move by tag", func(s *scene) { s.replaceAll(in(day)); s.blue.Overrides["replace-with"] = "green" }, true, in(day)},
		{"but not last month's, whose nodes are gone", func(s *scene) {
			s.blue.Overrides["replace-with"] = "green"
			s.blue.Order(func(o *orders.Order) { o.ReplaceThrough, o.Deadline = in(-30*day), in(-29*day) })
		}, true, none},
		{"the deadline of last month's order is not that of today's drift", func(s *scene) {
			drift(s)
			s.blue.Order(func(o *orders.Order) { o.ReplaceThrough, o.Deadline = in(-30*day), in(-29*day) })
		}, true, none},
	} {
		t.Run(c.rule, func(t *testing.T) {
			s := newScene()
			c.given(s)
			if goal := s.Join().Member("one").Goal; goal.Holds() != c.outdated || !goal.By.Equal(c.by) {
				t.Errorf("outdated is %t, by %s; want %t, by %s", goal.Holds(), goal.By, c.outdated, c.by)
			}
		})
	}
}

// A boot is taken to need two minutes and a drain one, and the soak is five.
func TestHowLongARollTakes(t *testing.T) {
	for _, c := range []struct {
		rule, setting string
		nodes         int
		want          time.Duration
	}{
		{"one node boots, drains and soaks", "", 1, 8 * time.Minute},
		{"the first goes alone, and the others in waves of the surge", "", 100, (11*3 + 5) * time.Minute},
		{"without a surge each is a wave", "ROLLER_MAX_SURGE=0", 100, (100*3 + 5) * time.Minute},
		{"no wave is larger than a hundred", "ROLLER_MAX_SURGE=100%", 301, (4*3 + 5) * time.Minute},
		{"a cap on drains can be what counts", "ROLLER_MAX_DRAINING=1", 100, (100 + 5) * time.Minute},
		{"a drain lasts as long as the load balancers need", "ROLLER_DEREGISTER_DELAY=10m", 1, (2 + 10 + 5) * time.Minute},
	} {
		t.Run(c.rule, func(t *testing.T) {
			s := newScene(c.setting)
			s.grow(c.nodes)
			g := s.Join().Of(s.blue)
			if got := g.Estimate(g.Members...).Takes(); got != c.want {
				t.Errorf("it takes %s, want %s", got, c.want)
			}
		})
	}
}

// One at a time, a hundred nodes take five hours, and a roll is given three times its estimate.
func TestWhenADeadlinePresses(t *testing.T) {
	for _, c := range []struct {
		rule  string
		nodes int
		left  time.Duration
		want  bool
	}{
		{"not while it is over two hours away", 1, 2*time.Hour + time.Second, false},
		{"within two hours, however little is left to do", 1, 2*time.Hour - time.Second, true},
		{"all the more once it is missed", 1, -time.Hour, true},
		{"sooner, if the work needs that", 100, 15 * time.Hour, true},
		{"but no sooner than it needs", 100, 16 * time.Hour, false},
	} {
		t.Run(c.rule, func(t *testing.T) {
			s := newScene("ROLLER_MAX_SURGE=1")
			s.grow(c.nodes)
			s.replaceAll(in(c.left))
			if got := s.Join().Member("one").Goal.Pressed; got != c.want {
				t.Errorf("pressed is %t", got)
			}
		})
	}
}

// The surge gets through a hundred nodes in 38 minutes, but the members of one database need 107.
func TestADeadlinePressesSoonerForAQuorum(t *testing.T) {
	for kind, want := range map[string]bool{"ReplicaSet": false, "StatefulSet": true} {
		s := newScene()
		for i, node := range s.grow(100) {
			s.Pod(fmt.Sprint("db-", i), string(node.ID), ft.OwnedBy(kind))
		}
		s.replaceAll(in(5 * time.Hour))
		if got := s.Join().Member("one").Goal.Pressed; got != want {
			t.Errorf("with the pods of a %s, pressed is %t", kind, got)
		}
	}
}

func TestEachTurnOfAQuorumLastsForItsMinReadySeconds(t *testing.T) {
	s := newScene()
	for i, node := range s.grow(6) {
		s.Pod(fmt.Sprint("db-", i), string(node.ID), ft.OwnedBy("StatefulSet"))
	}
	s.StatefulSets = []*appsv1.StatefulSet{{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.Pods[0].Namespace, Name: "db"}, Spec: appsv1.StatefulSetSpec{MinReadySeconds: 1800},
	}}
	g := s.Join().Of(s.blue)
	if got, want := g.Estimate(g.Members...).Takes(), (2+6*31+5)*time.Minute; got != want {
		t.Errorf("it takes %s, want %s", got, want)
	}
}

func TestDeadlinePressesTheNodesThatGoBeforeIt(t *testing.T) {
	s := newScene("ROLLER_MAX_SURGE=1")
	for _, i := range s.grow(100) {
		retires(i, 12*time.Hour)
	}
	retires(s.blue.Current("sooner", "a"), 11*time.Hour)
	retires(s.blue.Current("next-week", "a"), 7*day)
	s.blue.Outdated("drifted", "a")
	f := s.Join()
	for name, want := range map[string]bool{"one": true, "sooner": true, "next-week": false, "drifted": false} {
		if got := f.Member(name).Goal.Pressed; got != want {
			t.Errorf("%s: pressed is %t", name, got)
		}
	}
}

func TestNodesThatWereBornTogetherStartEarly(t *testing.T) {
	for _, c := range []struct {
		rule, surge string
		left        time.Duration
		outdated    int
	}{
		{"a surge that gets through them in the last tenth waits for that", "10%", 10 * time.Hour, 0},
		{"one that would not starts earlier", "1", 10 * time.Hour, 100},
		{"but never before half their life", "1", 13 * time.Hour, 0},
	} {
		t.Run(c.rule, func(t *testing.T) {
			s := newScene("ROLLER_MAX_SURGE=" + c.surge)
			for _, i := range s.grow(100) {
				lives(i, day, c.left)
			}
			if got := s.Join().Of(s.blue).Going; got != c.outdated {
				t.Errorf("%d are outdated, want %d", got, c.outdated)
			}
		})
	}
}

// Otherwise a roll that is ahead of its estimate would stop, and start again, until no margin was left.
func TestProgressDoesNotTakeTheUrgencyBack(t *testing.T) {
	s := newScene("ROLLER_MAX_SURGE=1")
	all := s.grow(100)
	for _, i := range all {
		lives(i, day, 10*time.Hour)
	}
	s.pass()
	for _, i := range all[1:] {
		lives(i, day, day)
	}
	f := s.pass()
	if goal, going := f.Member("one").Goal, f.Of(s.blue).Going; !goal.Pressed || going != 1 {
		t.Errorf("%d are going, and the last old node has the goal %+v", going, goal)
	}

	s.blue.Remove("one")
	if left := s.pass().Of(s.blue).Goals; !left.Due.IsZero() || !left.Pressed.IsZero() || len(left.Outdated) > 0 {
		t.Errorf("with nothing left to go, the group remembers %+v", left)
	}
}
