// Package turntest sets a roll up as far as its turns, for the tests of room and of the parts after it.
//
//	s := turntest.New()
//	s.Outdated("old", "a")
//	s.Pod("web-1", "old")
//	s.Step("old", fleet.Launching)
//	s.Borrow(s.Current("new", "a"), "old")
//	p := s.Pass()
//	wait := p.Turns.MayCordon(p.Member("old").Work)
package turntest

import (
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
	"zoneroller/internal/orders"
	"zoneroller/internal/reason"
	"zoneroller/roller/fleet"
	"zoneroller/roller/fleet/fleettest"
	"zoneroller/roller/recovery"
	"zoneroller/roller/roll"
	"zoneroller/roller/setback"
	"zoneroller/roller/supply"
	"zoneroller/roller/turn"
	"zoneroller/roller/watch"
)

// Scene is a cluster at the shipped settings, with the Auto Scaling group "general", which has no instance yet.
type Scene struct {
	*fleettest.Builder
	*Group
	// Gate is nil when no health gate is set.
	Gate *turn.Gate

	groups []*Group
	steps  []func(*fleettest.Fleet)
}

// Group is in mid-roll unless a test says otherwise: its revision has booted and soaked, and nothing holds it.
type Group struct {
	*fleettest.Group
	Roll     roll.State
	Recovery recovery.State
	Setbacks setback.State
	// Unproven means that no node of its revision has become usable yet.
	Unproven bool
	// Fault halts its revision.
	Fault reason.Reason

	extras []*supply.Extra
	edits  []func(*supply.Stock)
}

// New returns a scene at fleettest.Noon.
func New() *Scene {
	s := &Scene{Builder: fleettest.New()}
	s.Group = s.Add(s.ASG("general"))
	return s
}

// Add takes another of the builder's groups into the scene.
func (s *Scene) Add(built *fleettest.Group) *Group {
	g := &Group{Group: built, Roll: roll.State{Roll: roll.Roll{Open: true}}, Recovery: recovery.State{Soaked: true}}
	s.groups = append(s.groups, g)
	return g
}

// AsNodePool makes "general" one.
func (s *Scene) AsNodePool() {
	s.ID, s.Scaling, s.KeepAnnotation = cloud.NodePool.Group("general"), nil, cloud.DoNotDisrupt
}

// Move orders the pods of "general" to a new Auto Scaling group, "green".
func (s *Scene) Move() *Group {
	green := s.Add(s.ASG("green"))
	s.MoveTo(green.Group)
	return green
}

// HandOver is a Move that may lower the minimum size.
func (s *Scene) HandOver() *Group {
	s.Order(func(o *orders.Order) { o.Handover = true })
	return s.Move()
}

// Mode gives the order to pause or to abort.
func (g *Group) Mode(mode orders.Mode) { g.Order(func(o *orders.Order) { o.Mode = mode }) }

// Removal orders nodes to go without a replacement.
func (s *Scene) Removal(nodes ...string) {
	for _, name := range nodes {
		s.Orders.Remove = lo.Assign(s.Orders.Remove, map[types.UID]types.NodeName{types.UID(name): types.NodeName(name)})
	}
}

// Allow consents to all that would end with the node.
func (s *Scene) Allow(node string) {
	s.Orders.Allow = lo.Assign(s.Orders.Allow, map[types.UID]orders.Allowance{types.UID(node): {Node: types.NodeName(node), By: "admin", Reason: "agreed"}})
}

// Due gives an outdated node a deadline.
func (s *Scene) Due(node string, in time.Duration) {
	s.Orders.Deadlines = lo.Assign(s.Orders.Deadlines, map[types.UID]time.Time{types.UID(node): s.Now.Add(in)})
}

// CloseWindow lets groups roll only at night.
func (s *Scene) CloseWindow() { lo.Must0(s.Settings.Windows.UnmarshalText([]byte("22:00-06:00"))) }

// CloseGate has a check of the health gates fail just now.
func (s *Scene) CloseGate() {
	s.Gate = &turn.Gate{Closed: reason.GateClosed.Because("the gate is closed").Fix("see to it"), Began: s.Now, Ended: s.Now}
}

// NodeNamed panics on an unknown name.
func (s *Scene) NodeNamed(name string) *corev1.Node {
	return lo.Must(lo.Find(s.Nodes, func(node *corev1.Node) bool { return node.Name == name }))
}

// Down makes a node NotReady.
func (s *Scene) Down(node string) {
	s.NodeNamed(node).Status.Conditions[0].Status = corev1.ConditionFalse
}

// Joined says how long ago a node did.
func (s *Scene) Joined(node string, ago time.Duration) {
	s.NodeNamed(node).CreationTimestamp = metav1.NewTime(s.Ago(ago))
}

// Step gives an instance a step that has just reached the phase. It leaves the node as it is.
func (s *Scene) Step(name string, phase fleet.Phase, edits ...func(*fleet.Work)) {
	s.Steps(func(f *fleettest.Fleet) { f.Begin(name, phase, edits...) })
}

// Steps is for a test that posts its steps itself, once the fleet is joined.
func (s *Scene) Steps(post func(*fleettest.Fleet)) { s.steps = append(s.steps, post) }

// Waiting says what a step waits for.
func Waiting(why reason.Reason) func(*fleet.Work) { return func(w *fleet.Work) { w.Waits = why } }

// ForAJob makes a step slow.
func ForAJob(w *fleet.Work) { w.Waits = reason.JobsRunning.Because("a job is left to finish") }

// Returning makes a step the return of a spare.
func Returning(w *fleet.Work) { w.Goal = fleet.Goal{Why: "spare", Then: fleet.Repay} }

// Borrow makes one of the group's instances an extra for the step of another, or without that one a spare.
// It has been usable since fleettest.Noon if it is in service, and is otherwise booting.
func (g *Group) Borrow(i *fleettest.Instance, replaces cloud.InstanceID) *supply.Extra {
	stage := lo.Ternary(i.State == cloud.InService, supply.Usable, supply.Booting)
	return g.Book(&supply.Extra{Stage: stage, Instance: i.ID, For: replaces, Zone: i.Zone, Revision: i.Revision})
}

// Refill has the group wait for an instance in the place of one that went without a surge.
func (g *Group) Refill(gone cloud.InstanceID, zone cluster.Zone) *supply.Extra {
	return g.Book(&supply.Extra{Stage: supply.Awaited, Refills: &supply.Gap{Instance: gone}, Zone: zone})
}

// Book enters an extra of one unit, which dates from fleettest.Noon. Desired capacity counts one that is awaited.
func (g *Group) Book(extra *supply.Extra) *supply.Extra {
	if extra.Units, extra.Since = 1, fleettest.Noon; extra.Stage == supply.Awaited && g.Backfills() {
		g.Scaling.Desired++
	}
	g.extras = append(g.extras, extra)
	return extra
}

// Stock changes the group's books once they are open.
func (g *Group) Stock(edit func(*supply.Stock)) { g.edits = append(g.edits, edit) }

// Short holds back the group's launches into a zone.
func (g *Group) Short(zone cluster.Zone, long time.Duration) {
	g.Stock(func(stock *supply.Stock) {
		why := reason.NoCapacity.Because("no capacity in %s", zone).Fix("the launch is retried")
		stock.Shortages = lo.Assign(stock.Shortages, map[cluster.Zone]setback.Setback{zone: {Reason: why, Count: 1, Until: stock.Group.Now.Add(long)}})
	})
}

// SetBack keeps an instance out of the queue for an hour, after a drain that timed out. edits may say otherwise.
func (g *Group) SetBack(name cloud.InstanceID, edits ...func(*setback.Setback)) {
	last := setback.Setback{Reason: reason.DrainTimeout.Because("its drain timed out").Fix("see why"), Count: 1, Until: fleettest.Noon.Add(time.Hour)}
	for _, edit := range edits {
		edit(&last)
	}
	g.Setbacks = lo.Assign(g.Setbacks, setback.State{name: last})
}

// Hurt has a pod fail on a node of "general", in a roll that began an hour ago.
func (s *Scene) Hurt(pod *cluster.Pod) {
	pod.Ready, pod.Running, pod.ReadyChanged = false, false, s.Ago(time.Minute)
	s.Recovery.Watch.Since = s.Ago(time.Hour)
	s.Recovery.Watch.Hurt = append(s.Recovery.Watch.Hurt, watch.Hurt{Node: pod.Node, Pod: pod.UID})
}

// Harm is Hurt, and has halted the revision, which makes all of its nodes bad.
func (s *Scene) Harm(pod *cluster.Pod) {
	s.Hurt(pod)
	s.Fault = reason.NotRecovered.Because("it has harmed %s", pod.Controller.Name).Fix("find out why")
}

// Soaking has a pod on the new node "tried" a minute from the end of the soak.
func (s *Scene) Soaking() {
	s.Current("tried", "a")
	s.Pod("canary-1", "tried")
	s.Recovery.Watch = s.Recovery.Watch.Begin(s.Ago(time.Hour))
	s.Recovery.Soaked, s.Recovery.SoakEnds = false, s.Now.Add(time.Minute)
}
