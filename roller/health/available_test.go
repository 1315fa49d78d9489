package health_test

import (
	"testing"
	"time"

	"zoneroller/roller/health"
	pt "zoneroller/roller/placement/placementtest"
)

// The controller has a minReadySeconds of 30.
func TestHowLongAPodHasToBeReady(t *testing.T) {
	for _, c := range []struct {
		rule         string
		stateful     bool
		settle, want time.Duration
	}{
		{"a replica goes by its controller alone", false, time.Minute, 30 * time.Second},
		{"a stateful pod also has to settle", true, time.Minute, time.Minute},
		{"which never shortens the wait", true, time.Second, 30 * time.Second},
	} {
		t.Run(c.rule, func(t *testing.T) {
			b := deployment(1, "a:ready")
			b.ReplicaSets[0].Spec.MinReadySeconds = 30
			if got := health.Of(b.State()).MinReady(pt.Namespace, b.Pods[0].Controller, c.stateful, c.settle); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

func TestPodsOfANodeThatIsBeingTerminatedDoNotCountAsReady(t *testing.T) {
	b := deployment(2, "a:ready b:stopping")
	b.Node("other", "a")
	b.Pod("web-c", "other")
	state := b.State()
	ws := health.Of(state)
	ws.Discount(state.Node("node"))
	if w := ws.Named(web); w.Ready != 1 || w.Terminating != 2 {
		t.Errorf("%d are Ready and %d terminating, want 1 and 2", w.Ready, w.Terminating)
	}
}

// Of three pods, a and b have stopped being Ready.
func TestWhenAWorkloadThatFellIsBack(t *testing.T) {
	for _, c := range []struct {
		rule  string
		wants int32
		pods  string
		want  bool
	}{
		{"not with one of the two", 3, "a:ready b:starting c:ready", false},
		{"with both", 3, "a:ready b:ready c:ready", true},
		{"or with others in their place", 3, "c:ready d:ready e:ready", true},
		{"or once its owners have scaled them away", 1, "c:ready", true},
	} {
		t.Run(c.rule, func(t *testing.T) {
			before := deployment(3, "a:starting b:starting c:ready")
			fall := health.Of(before.State()).Fallen(before.Pods[:2], noon)
			if got := health.Of(deployment(c.wants, c.pods).State()).Over(fall); got != c.want {
				t.Errorf("it is back: %t", got)
			}
		})
	}
}
