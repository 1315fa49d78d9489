package report_test

import (
	"fmt"
	"testing"
	"time"

	"zoneroller/cloud"
	"zoneroller/internal/reason"
	"zoneroller/roller/fleet"
	"zoneroller/roller/turn/turntest"
)

func TestTheVerdictOnADeadlineAllowsForWhatIsUnderWay(t *testing.T) {
	job := func(s *scene) {
		dueTomorrow(s)
		s.Pod("backup-1", "old", turntest.Job)
		s.Step("old", fleet.Draining, turntest.ForAJob)
	}
	for _, c := range []struct {
		rule  string
		given func(*scene)
		want  reason.Reason
	}{
		{"without a surge, a node waits behind another's job", func(s *scene) {
			s.Set("ROLLER_MAX_SURGE=0")
			allDue(1, 10*time.Minute)(s)
			s.Outdated("slow", "a")
			s.Pod("backup-1", "slow", turntest.Job)
			s.Step("slow", fleet.Draining, turntest.ForAJob)
		}, missed("after node slow")},
		{"the members of a quorum go in turn, whatever the surge", func(s *scene) {
			s.Set("ROLLER_MAX_SURGE=3", "ROLLER_SETTLE=10m")
			allDue(3, 15*time.Minute)(s)
			s.Member("db-0", "n1")
			s.Member("db-1", "n2")
			s.Member("db-2", "n3")
		}, missed("node n2")},
		{"an instance on standby has its deadline too", func(s *scene) {
			aside := s.Current("n1", "a")
			aside.State, aside.Event.At = cloud.Standby, s.Now.Add(time.Hour)
		}, missed("on standby").Fix("exit-standby")},
		{"a job that may run on comes with a remedy", job, missed("left to finish").Fix("zoneroller allow old")},
		{"one whose timeout comes first is no obstacle", func(s *scene) { job(s); s.Set("ROLLER_JOB_TIMEOUT=10m") }, none},
		{"a node that is being terminated needs no more time", func(s *scene) {
			allDue(1, 2*time.Minute)(s)
			s.Step("n1", fleet.Terminating, func(w *fleet.Work) { w.Asked = true })
		}, none},
	} {
		t.Run(c.rule, func(t *testing.T) {
			turntest.Says(t, of(turntest.Play(c.given)).Status.Deadline.Missed, c.want)
		})
	}
}

func TestATurnUnderTheCapOnDrainsMissesNoDeadline(t *testing.T) {
	p := turntest.Play(allDue(2, 30*day), func(s *scene) {
		s.Set("ROLLER_MAX_SURGE=2", "ROLLER_MAX_DRAINING=1")
		s.Step("n1", fleet.Draining)
		s.Step("n2", fleet.Launching)
	})
	w := p.Member("n2").Work
	w.Waits = p.Turns.MayCordon(w).Reason
	turntest.Says(t, w.Waits, reason.Queued.Because("ROLLER_MAX_DRAINING"))
	turntest.Says(t, of(p).Status.Deadline.Missed, none)
}

func TestObstaclesThatAreLeftOutAreCounted(t *testing.T) {
	d := of(turntest.Play(allDue(103, day), func(s *scene) {
		for i := range 103 {
			s.Pod(fmt.Sprint("web-", i), fmt.Sprint("n", i+1), turntest.Protected)
		}
	})).Status.Abridged().Deadline
	turntest.Equal(t, "listed", len(d.Obstacles), 100)
	turntest.Equal(t, "unlisted", d.Unlisted, 3)
}
