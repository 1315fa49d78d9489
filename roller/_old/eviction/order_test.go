package eviction_test

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"zoneroller/internal/cluster"
)

func toleratesAll(p *cluster.Pod) {
	p.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
}

func TestPodThatToleratesTheCordonGoesBeforeItsNeighbours(t *testing.T) {
	s := newScene(t)
	s.pod("web-a", "old")
	s.pod("operator-a", "old", toleratesAll)
	s.sends(time.Hour, "operator-a")
}

func TestPodThatIsDownGoesBeforeItsSiblings(t *testing.T) {
	s := newScene(t)
	s.pod("db-0", "old", member)
	s.pod("db-1", "old", member, unready)
	s.sends(0, "db-1")
}

func TestPodThatComesBackIsEvictedThreeTimes(t *testing.T) {
	s := newScene(t)
	for i, name := range []string{"operator-a", "operator-b", "operator-c", "operator-d"} {
		s.Pods, s.step.Moves = nil, nil
		pod := s.pod(name, "old", toleratesAll)
		if i > 0 {
			pod.CreationTimestamp = metav1.NewTime(s.now)
		}
		pacer, _ := s.pass()
		_, why := pacer.Returning(s.step, s.Pods)
		if strings.Contains(why.Message, name) != (i == 3) {
			t.Fatalf("after %d evictions it says %q", i, why)
		}
		s.sends(time.Second, name)
	}
}

func TestPodThatLandedJustBeforeTheCordonHasNotComeBack(t *testing.T) {
	s := newScene(t)
	for _, name := range []string{"web-a", "web-b", "web-c"} {
		s.Pods, s.step.Moves = nil, nil
		s.pod(name, "old").CreationTimestamp = metav1.NewTime(s.step.Cordoned.Truncate(time.Second))
		pacer, _ := s.pass()
		if _, why := pacer.Returning(s.step, s.Pods); why.Holds() {
			t.Fatal(why.Message)
		}
		s.sends(time.Second, name)
	}
}

func TestABudgetThatHasItsHealthyPodsIsOpenToOneThatIsDown(t *testing.T) {
	s := newScene(t)
	down := s.pod("web-a", "old", unready)
	s.budget("web", 3, 1)
	for healthy, shut := range map[int32]bool{1: true, 2: false} {
		s.Budgets[0].Status.CurrentHealthy, s.Budgets[0].Status.DisruptionsAllowed = healthy, 0
		if pacer, _ := s.pass(); pacer.Shut(down) != shut {
			t.Errorf("with %d healthy pods of the 2 that it wants, shut is %t", healthy, !shut)
		}
	}
}
