package step_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"

	"zoneroller/internal/history"
	"zoneroller/roller/fleet"
	"zoneroller/roller/fleet/fleettest"
	"zoneroller/roller/health"
	"zoneroller/roller/step"
	"zoneroller/roller/turn/turntest"
)

func answer(s step.Step, site step.Site, _ *turntest.Pass) (step.Step, step.Outcome) {
	return step.Answer(s, site, nil)
}

func discarded(p *turntest.Pass) []history.Entry {
	return lo.Filter(p.News.History, func(e history.Entry, _ int) bool { return e.Event == history.Discarded })
}

func TestWhatEndsWithAPodIsRecorded(t *testing.T) {
	data := health.Discard{What: "its data", Rule: "admin allowed it", By: "admin"}
	scratch := health.Discard{What: "a cache", Rule: "it is scratch", Scratch: true}
	with := func(s *scene, trip *health.Trip, discards ...health.Discard) {
		trip.Discards = discards
		s.step.Drain.Trips = append(s.step.Drain.Trips, trip)
	}
	for _, c := range []struct {
		rule  string
		given func(*scene)
		want  []string
	}{
		{"with its workload, the rule and who consented", func(s *scene) { with(s, s.Evicted(s.Pod("web-1", "old")), data) },
			[]string{"Deployment/web admin: gave up its data, because admin allowed it"}},
		{"not before the pod has left", func(s *scene) { with(s, s.Asked(s.Pod("web-1", "old")), data) }, nil},
		{"all scratch shares one entry", func(s *scene) {
			with(s, s.Evicted(s.Pod("web-1", "old")), scratch)
			with(s, s.Evicted(s.Pod("api-1", "old")), scratch)
		}, []string{" : gave up a cache, because it is scratch; a cache, because it is scratch"}},
		{"which lists twenty", func(s *scene) {
			with(s, s.Evicted(s.Pod("web-1", "old")), slices.Repeat([]health.Discard{scratch}, 23)...)
		},
			[]string{" : gave up " + strings.Repeat("a cache, because it is scratch; ", 20) + "and 3 more"}},
	} {
		t.Run(c.rule, func(t *testing.T) {
			next, _, p := play(fleet.Draining, answer, c.given)
			step.Answer(next, step.Site{Work: p.General.Step("old"), Stocks: p.Stocks, News: &p.News}, nil) // the next pass adds nothing
			got := lo.Map(discarded(p), func(e history.Entry, _ int) string { return fmt.Sprintf("%s %s: %s", e.Workload, e.By, e.Message) })
			if !slices.Equal(got, c.want) {
				t.Errorf("the history has %q, want %q", got, c.want)
			}
		})
	}
}

func TestWhatEndsWithANodeIsRecorded(t *testing.T) {
	for _, c := range []struct {
		rule  string
		given func(*scene)
		// want is part of the only entry, or empty if there is none.
		want string
	}{
		{"a DaemonSet's pod is no loss", func(s *scene) { s.Pod("agent-1", "old", fleettest.OwnedBy("DaemonSet")) }, ""},
		{"a local volume is, with the operator's reason", func(s *scene) { s.LocalDisk("data", "old"); s.Allow("old") }, `admin allowed it, with the reason "agreed"`},
		{"so is a pod that nothing drained", func(s *scene) { s.Set("ROLLER_DRAIN=false"); onePod(s) }, "the running pod apps/web-1, because ROLLER_DRAIN is off"},
		{"and one that asks to be treated as a DaemonSet's", func(s *scene) { s.Pod("agent", "old", likeDaemon).CreationTimestamp.Time = s.Now }, "pod apps/agent"},
	} {
		t.Run(c.rule, func(t *testing.T) {
			_, o, p := play(fleet.Detaching, advance, drained, c.given)
			turntest.Equal(t, "it wants", wants(o), "terminate")
			if got := discarded(p); len(got) != min(len(c.want), 1) || !strings.Contains(lo.FirstOrEmpty(got).Message, c.want) {
				t.Errorf("the history has %+v, want %q", got, c.want)
			}
		})
	}
}
