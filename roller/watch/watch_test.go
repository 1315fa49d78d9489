package watch

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/internal/cluster"
)

const patience = 15 * time.Minute

var (
	began = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	shop  = cluster.Workload{Namespace: "default", Kind: "Deployment", Name: "shop"}
)

// at is so many minutes into the roll.
func at(minutes float64) time.Time { return began.Add(time.Duration(minutes * float64(time.Minute))) }

type podOption func(*cluster.Pod)

// oldPod has been Ready for a day, and newPod since the roll's third minute.
func oldPod(options ...podOption) *cluster.Pod { return pod("old", at(-24*60), options) }
func newPod(options ...podOption) *cluster.Pod { return pod("new", at(3), options) }

func pod(node types.NodeName, born time.Time, options []podOption) *cluster.Pod {
	p := &cluster.Pod{
		Spec: &cluster.Spec{}, Controller: cluster.Controller{Kind: shop.Kind, Name: shop.Name},
		Node: node, Started: born, Ready: true, ReadyChanged: born, Version: 1,
	}
	p.Namespace, p.CreationTimestamp = shop.Namespace, metav1.NewTime(born)
	for _, option := range options {
		option(p)
	}
	return p
}

func fell(minute float64) podOption {
	return func(p *cluster.Pod) { p.Ready, p.ReadyChanged = false, at(minute) }
}

func crashed(times int, last float64) podOption {
	return func(p *cluster.Pod) { p.Failures = &cluster.Failures{Crashes: times, LastCrash: at(last)} }
}

func born(minute float64) podOption {
	return func(p *cluster.Pod) { p.Started, p.CreationTimestamp = at(minute), metav1.NewTime(at(minute)) }
}

func starting(p *cluster.Pod)   { p.Ready = false }
func redeployed(p *cluster.Pod) { p.Version = 2 }

// moment is the cluster at one time. Its nodes are "old" and "new".
type moment struct {
	minute float64
	pods   []*cluster.Pod
	// down holds the nodes that have gone NotReady, at the fifth minute or so much later.
	down  []string
	later float64
	// memberAway means that a stateful pod is being moved.
	memberAway bool
}

func (m moment) facts() Facts {
	for i, p := range m.pods {
		p.Name = fmt.Sprint("shop-", i)
		p.UID = types.UID(p.Name)
	}
	state := cluster.NewState(cluster.Objects{Pods: m.pods, Nodes: lo.Map([]string{"old", "new"}, func(name string, _ int) *corev1.Node {
		ready := corev1.NodeCondition{Type: corev1.NodeReady, Status: corev1.ConditionTrue}
		if slices.Contains(m.down, name) {
			ready.Status, ready.LastTransitionTime = corev1.ConditionUnknown, metav1.NewTime(at(5+m.later))
		}
		return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{ready}}}
	})})
	place := func(node types.NodeName) Place {
		return lo.If(node == "" || !state.Node(node).Ready, Away).ElseIf(node == "new", New).Else(Outdated)
	}
	return Facts{
		Now: at(m.minute), Patience: patience, MemberAway: m.memberAway, Leaving: state.Node("old").Pods,
		Census: NewCensus(state, func(*cluster.Pod) cluster.Workload { return shop }, place, at(m.minute).Add(-Memory(patience))),
		Nodes:  []*cluster.Node{state.Node("new")}, OldNodes: []*cluster.Node{state.Node("old")},
	}
}

func after(minute float64, pods ...*cluster.Pod) moment { return moment{minute: minute, pods: pods} }

func follow(moments ...moment) Watch {
	w := Watch{State: State{}.Begin(began)}
	for _, m := range moments {
		w = Follow(w.State, m.facts())
	}
	return w
}

func TestRelapsesAndHarm(t *testing.T) {
	well := after(1, oldPod())
	for name, c := range map[string]struct {
		moments []moment
		holds   bool
		harm    string
	}{
		"all is well":                     {moments: []moment{after(9, oldPod(), newPod())}},
		"a pod is starting":               {moments: []moment{after(4, oldPod(), newPod(starting))}},
		"a pod has gone unready":          {moments: []moment{after(9, oldPod(), newPod(fell(8)))}, holds: true},
		"it has come back":                {moments: []moment{after(9, oldPod(), newPod(fell(8))), after(10, oldPod(), newPod())}},
		"it has stayed down":              {moments: []moment{after(23, oldPod(), newPod(fell(8)))}, holds: true, harm: "not come back"},
		"it has crashed twice":            {moments: []moment{after(9, oldPod(), newPod(crashed(2, 8)))}},
		"it has crashed thrice":           {moments: []moment{after(9, oldPod(), newPod(crashed(3, 8)))}, harm: "crashed 3 times"},
		"it may have missed its database": {moments: []moment{{minute: 5, pods: []*cluster.Pod{oldPod(), newPod(crashed(3, 4))}, memberAway: true}}},
		"that excuses only its start": {
			moments: []moment{{minute: 9, pods: []*cluster.Pod{oldPod(), newPod(crashed(3, 8))}, memberAway: true}}, harm: "crashed 3 times",
		},
		"a third relapse": {moments: []moment{
			after(5, oldPod(), newPod(crashed(1, 5))), after(7, oldPod(), newPod(crashed(1, 7))), after(9, oldPod(), newPod(crashed(1, 9))),
		}, harm: "3 relapses"},
		"three relapses in three days": {moments: []moment{
			after(5, oldPod(), newPod(crashed(1, 5))), after(99, oldPod(), newPod(crashed(1, 5))),
			after(1500, oldPod(), newPod(crashed(2, 1500))), after(1600, oldPod(), newPod(crashed(2, 1500))), after(3000, oldPod(), newPod(crashed(3, 3000))),
		}},
		"three pods fall together": {moments: []moment{
			after(5, oldPod(), newPod(crashed(1, 5))), after(5.2, oldPod(), newPod(crashed(1, 5.1)), newPod(crashed(1, 5.2))),
		}},
		"its last old pod has gone":       {moments: []moment{well, after(30, newPod(fell(8)))}, holds: true, harm: "not come back"},
		"it never ran on an old node":     {moments: []moment{after(30, newPod(fell(8)))}},
		"it never ran well there":         {moments: []moment{after(1, oldPod(starting)), after(30, newPod(crashed(9, 29), fell(29)))}},
		"its owners have rolled it out":   {moments: []moment{well, after(30, oldPod(), newPod(redeployed, fell(8)))}},
		"it is down on the old nodes too": {moments: []moment{well, after(30, oldPod(fell(8)), newPod(fell(8)))}},
		"it crashed as often before":      {moments: []moment{after(1, oldPod(born(-60), crashed(30, 0))), after(30, newPod(crashed(14, 29)))}},
		"it always crashed at its start":  {moments: []moment{after(1, oldPod(crashed(3, -24*60+1))), after(9, newPod(crashed(3, 4)))}},
		"it crashed once, weeks ago": {
			moments: []moment{after(1, oldPod(born(-50000), crashed(1, -20000))), after(9, newPod(crashed(3, 8)))}, harm: "crashed 3 times",
		},
		"it crashed once, just now": {
			moments: []moment{after(1, oldPod(crashed(1, 0.5))), after(9, newPod(crashed(4, 8)))}, harm: "crashed 4 times",
		},
		"three restarts in a burst are no habit": {moments: []moment{
			after(1, oldPod(crashed(1, 1))), after(2, oldPod(crashed(2, 2))), after(3, oldPod(crashed(3, 3))), after(20, newPod(crashed(5, 19))),
		}, harm: "crashed 5 times"},
		"an outage has crashed the old pods as often": {moments: []moment{
			after(5, oldPod(crashed(1, 5), fell(5)), oldPod(), oldPod()), after(9, oldPod(crashed(8, 9)), newPod(crashed(9, 9))), after(12, newPod(crashed(9, 9))),
		}},
		"its sole pod has failed its probe before": {moments: []moment{
			after(1, oldPod(fell(1))), after(2, oldPod()), after(5, newPod(fell(5))), after(6, newPod()), after(8, newPod(fell(8))), after(9, newPod()),
			after(11, newPod(fell(11))), after(12, newPod()), after(14, newPod(fell(14))),
		}},
		"each of its many pods crashes now and then": {
			moments: []moment{
				after(1, lo.Times(200, func(int) *cluster.Pod { return oldPod(crashed(2, -60)) })...), after(9, newPod(crashed(3, 8))),
			}, harm: "crashed 3 times",
		},
		"it was flaky, and is now down for good": {
			moments: []moment{after(1, oldPod(born(-60), crashed(30, 0))), after(30, newPod(fell(8)))}, holds: true, harm: "not come back",
		},
		"a node has gone NotReady": {moments: []moment{{minute: 6, down: []string{"new"}}}, holds: true},
		"it has stayed so":         {moments: []moment{{minute: 20, down: []string{"new"}}}, holds: true, harm: "NotReady"},
		"it flaps": {moments: []moment{
			{minute: 5, down: []string{"new"}}, after(6), {minute: 9, down: []string{"new"}, later: 4}, after(10), {minute: 13, down: []string{"new"}, later: 8},
		}, holds: true, harm: "NotReady 3 times"},
		"an old node flaps with it": {moments: []moment{
			{minute: 5, down: []string{"new"}}, {minute: 5, down: []string{"new", "old"}}, after(6),
			{minute: 9, down: []string{"new"}, later: 4}, {minute: 9, down: []string{"new", "old"}, later: 4}, after(10),
			{minute: 13, down: []string{"new"}, later: 8},
		}, holds: true},
		"so have the old nodes": {moments: []moment{{minute: 20, down: []string{"new", "old"}}}},
	} {
		w := follow(c.moments...)
		harm := fmt.Sprint(w.Harms)
		if w.Relapse.Holds() != c.holds || len(w.Harms) > 0 != (c.harm != "") || !strings.Contains(harm, c.harm) {
			t.Errorf("%s: holds for %q, with the harms %s", name, w.Relapse.Message, harm)
		}
	}
}

func TestHurtPodsOutlastTheRevisionButNotAResume(t *testing.T) {
	bad := after(9, oldPod(), newPod(fell(8)), newPod())
	w, f := follow(bad), bad.facts()
	next := w.Retarget(f.Census, f.Nodes, f.Now, f.Now)
	if want := []Hurt{{"new", "shop-1"}}; len(w.Hurt) > 0 || !slices.Equal(next.Hurt, want) || next.Spent != time.Minute {
		t.Fatalf("hurt are %v and then %v, with %s spent", w.Hurt, next.Hurt, next.Spent)
	}
	if left := Follow(next, after(10, oldPod()).facts()).Hurt; len(left) > 0 {
		t.Errorf("%v is hurt although it has left", left)
	}
	if w = Follow(next.Convict(shop, "it is down").Resume(at(10)), after(40, bad.pods...).facts()); w.Relapse.Holds() || len(w.Harms)+len(w.Hurt) > 0 {
		t.Errorf("a resume has not pardoned the relapse: %+v", w.State)
	}
}

func TestPatienceRunsOutAcrossRevisions(t *testing.T) {
	spent := State{Spent: patience}
	if got := []time.Duration{State{Spent: patience / 2}.Patience(patience), spent.Patience(patience), spent.Soaked().Patience(patience)}; !slices.Equal(got, []time.Duration{patience, patience / 3, patience}) {
		t.Errorf("patience is %v", got)
	}
}

func TestABystanderHoldsForAWhile(t *testing.T) {
	for minute, holds := range map[float64]bool{9: true, 23: false} {
		w := follow(after(1, oldPod(), oldPod()), after(minute, oldPod(fell(8)), oldPod(fell(8))))
		if w.Bystander.Holds() != holds || !slices.Equal(w.Bystanders, []cluster.Workload{shop}) || len(w.Harms) > 0 {
			t.Errorf("at minute %g it holds for %q, and names %v", minute, w.Bystander.Message, w.Bystanders)
		}
	}
	for name, moments := range map[string][]moment{
		"it crashed once before the roll": {after(1, oldPod(crashed(1, -9))), after(9, oldPod(crashed(1, -9), fell(8)))},
		"its pods have been replaced":     {after(9, oldPod(fell(8))), after(12, oldPod(born(10), starting))},
	} {
		if w := follow(moments...); !w.Bystander.Holds() || len(w.Bystanders) != 1 {
			t.Errorf("it is no bystander, because %s", name)
		}
	}
	for name, m := range map[string]moment{
		"one of two": after(9, oldPod(fell(8)), oldPod()), "down before": after(9, oldPod(fell(-1))),
		"scaled up": after(9, oldPod(crashed(1, 2)), oldPod(born(7), starting), oldPod(born(7), starting)),
	} {
		if w := follow(m); len(w.Bystanders) > 0 {
			t.Errorf("%s is a bystander", name)
		}
	}
}

func TestTheLastPodStays(t *testing.T) {
	for name, c := range map[string]struct {
		moment        moment
		moving, stays bool
	}{
		"it is the only one":       {moment: after(4, oldPod())},
		"another is on its way":    {moment: after(4, oldPod()), moving: true, stays: true},
		"another is starting":      {moment: after(4, oldPod(), newPod(starting)), stays: true},
		"another has just started": {moment: after(4, oldPod(), newPod()), stays: true},
		"another has lasted":       {moment: after(8, oldPod(), newPod())},
		"another has crashed":      {moment: after(8, oldPod(), newPod(crashed(1, 6))), stays: true},
		"one of another template":  {moment: after(4, oldPod(), newPod(redeployed)), stays: true},
		"it is not the last":       {moment: after(4, oldPod(), oldPod(), newPod())},
		"it was flaky":             {moment: after(4, oldPod(born(-60), crashed(30, 3)), newPod())},
	} {
		wait := follow(c.moment).LastStays(c.moment.pods[0], 5*time.Minute, c.moving, func(*cluster.Pod) bool { return false })
		if wait.Holds() != c.stays {
			t.Errorf("%s: it waits for %q", name, wait.Message)
		}
	}
}

func TestWhatBecameOfAMove(t *testing.T) {
	pulling := func(p *cluster.Pod) { p.Failures = &cluster.Failures{PullingSince: at(3)} }
	type verdict struct{ landed, cannotPull, excused bool }
	for name, c := range map[string]struct {
		moment moment
		want   verdict
	}{
		"it is Ready":                 {after(20, oldPod(), newPod()), verdict{landed: true}},
		"it has no successor":         {after(20, oldPod()), verdict{}},
		"it does not start":           {after(20, oldPod(), newPod(starting)), verdict{landed: true}},
		"its pull has just failed":    {after(4, oldPod(), newPod(starting, pulling)), verdict{landed: true}},
		"its pull keeps failing":      {after(8, oldPod(), newPod(starting, pulling)), verdict{landed: true, cannotPull: true}},
		"another pod is down":         {after(20, oldPod(fell(9)), oldPod(), oldPod(), newPod()), verdict{landed: true, excused: true}},
		"another member has no node":  {after(20, newPod(), pod("", at(4), []podOption{starting})), verdict{landed: true, excused: true}},
		"it has no node itself":       {after(20, pod("", at(4), []podOption{starting}), oldPod()), verdict{}},
		"a rollout has failed":        {after(20, oldPod(), newPod(starting, redeployed)), verdict{landed: true, excused: true}},
		"it is down on old nodes too": {after(20, oldPod(fell(9)), newPod(starting)), verdict{landed: true, excused: true}},
	} {
		w, m := follow(c.moment), Moved{Workload: shop, Member: "shop-0", Version: 1, At: at(2.9)}
		if got := (verdict{w.Landed(m), w.CannotPull(m), w.Excused(m)}); got != c.want {
			t.Errorf("%s: %+v", name, got)
		}
	}
	if back := follow(after(480, newPod())).BackAt(Moved{Workload: shop, At: at(2.9)}); !back.Equal(at(3).Add(time.Second)) {
		t.Errorf("it was back at %s", back)
	}
}
