package consent_test

import (
	"strings"
	"testing"
	"time"

	"zoneroller/internal/cluster"
	ft "zoneroller/roller/fleet/fleettest"
)

func TestHowLongAPodIsLeftToFinish(t *testing.T) {
	job := ft.OwnedBy("Job")
	unbegunFor := func(long time.Duration) func(*cluster.Pod) {
		return func(p *cluster.Pod) { p.Unbegun, p.Started = true, noon.Add(-long) }
	}
	for _, c := range []struct {
		rule, setting string
		shape         shape
		says          string
		expendable    bool
	}{
		{"a job runs to its end", "", shape{job}, "however long that takes", true},
		{"unless the user has set a timeout", "ROLLER_JOB_TIMEOUT=2h", shape{job}, "for up to ROLLER_JOB_TIMEOUT", true},
		{"which never ends one that says on-completion", "ROLLER_JOB_TIMEOUT=2h", shape{job, annotated(cluster.SafeToEvict, "on-completion")}, "however long that takes", true},
		{"one whose image is slow to pull runs too", "", shape{job, unbegunFor(59 * time.Minute)}, "however long that takes", true},
		{"one that never starts is not waited for", "", shape{job, unbegunFor(time.Hour)}, "so it is evicted", true},
		{"unless it says on-completion", "", shape{job, unbegunFor(time.Hour), annotated(cluster.SafeToEvict, "on-completion")}, "however long that takes", true},
		{"a replica that is waited for is still owed a successor", "ROLLER_WAIT_FOR_PODS=app=web", nil, "however long that takes", false},
	} {
		t.Run(c.rule, func(t *testing.T) {
			s := shipped(t, c.setting)
			pod := s.pod("web-a", "old", c.shape...)
			if rules := s.consent(); !rules.Awaited(pod) || !strings.Contains(rules.LeftToFinish(pod).Message, c.says) || rules.Expendable(pod) != c.expendable {
				t.Errorf("awaited %t, expendable %t: %q", rules.Awaited(pod), rules.Expendable(pod), rules.LeftToFinish(pod))
			}
		})
	}
}

func TestRollerThatRunsAsAJobDoesNotWaitForItself(t *testing.T) {
	s := shipped(t)
	pod := s.pod("cleanup-a", "old", ft.OwnedBy("Job"))
	rules := s.consent()
	if rules.Self = pod.Name; rules.Awaited(pod) {
		t.Error("it is left to finish")
	}
}
