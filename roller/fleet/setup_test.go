package fleet_test

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"zoneroller/internal/orders"
	ft "zoneroller/roller/fleet/fleettest"
)

const day = 24 * time.Hour

// scene is the group blue with the up-to-date instance one, beside the empty group green.
type scene struct {
	*ft.Builder
	blue, green *ft.Group
	one         *ft.Instance
}

func newScene(environment ...string) *scene {
	b := ft.New(environment...)
	s := &scene{Builder: b, blue: b.ASG("blue"), green: b.ASG("green")}
	s.one = s.blue.Current("one", "a")
	return s
}

func asItIs(*scene) {}

func drift(s *scene) { s.one.Revision, s.one.Drift = ft.OldRevision, "another image" }

func move(s *scene) { s.blue.MoveTo(s.green) }

func replace(s *scene) { s.Orders.Replace = map[types.UID]types.NodeName{"one": "one"} }

func remove(s *scene) { s.Orders.Remove = map[types.UID]types.NodeName{"one": "one"} }

func allow(s *scene) {
	s.Orders.Allow = map[types.UID]orders.Allowance{"one": {Node: "one", By: "admin", Reason: "urgent"}}
}

// replaceAll orders every node that blue has now to be gone by then, which may be zero.
func (s *scene) replaceAll(by time.Time) {
	s.blue.Order(func(o *orders.Order) { o.ReplaceThrough, o.Deadline = s.Now, by })
}

// grow returns the instances of blue, once it has this many.
func (s *scene) grow(size int) []*ft.Instance {
	all := []*ft.Instance{s.one}
	for len(all) < size {
		all = append(all, s.blue.Current(fmt.Sprint("node-", len(all)), "a"))
	}
	return all
}

// pass joins the fleet, and has blue remember its goals for the next.
func (s *scene) pass() *ft.Fleet {
	f := s.Join()
	s.blue.Goals = f.Of(s.blue).Goals
	return f
}
