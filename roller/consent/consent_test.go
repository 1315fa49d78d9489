package consent_test

import (
	"testing"
	"time"

	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/roller/consent"
	pt "zoneroller/roller/placement/placementtest"
)

type shape = []pt.Option

func TestObjection(t *testing.T) {
	withData := func(p *cluster.Pod) { p.EmptyDirs = []cluster.EmptyDir{{Name: "data"}} }
	inMemory := func(p *cluster.Pod) { p.EmptyDirs = []cluster.EmptyDir{{Name: "data", InMemory: true}} }
	onHost := func(p *cluster.Pod) { p.HostPaths = []cluster.HostPath{{Name: "files", Path: "/srv"}} }
	readsShare := func(p *cluster.Pod) { p.Claims = []cluster.Claim{{Name: "settings", ReadOnly: true}} }
	likeDaemon := func(p *cluster.Pod) { p.LikeDaemon = true }
	started := func(ago time.Duration) pt.Option { return func(p *cluster.Pod) { p.Started = noon.Add(-ago) } }
	for name, c := range map[string]struct {
		shape shape
		want  reason.Code
	}{
		"a replica":             {nil, ""},
		"a bare pod":            {shape{bare}, reason.NoController},
		"a safe bare pod":       {shape{bare, annotated(cluster.SafeToEvict, " True")}, ""},
		"a helper":              {shape{bare, pinned, likeDaemon}, ""},
		"a pinned bare pod":     {shape{bare, pinned}, reason.NoController},
		"a job":                 {shape{func(p *cluster.Pod) { p.RunsOnce = true }}, reason.JobsRunning},
		"a member in memory":    {shape{member, inMemory}, reason.LocalData},
		"a member with a disk":  {shape{member, inMemory, onHost, pt.Mounts("disk")}, ""},
		"a member on its host":  {shape{member, onHost}, reason.LocalData},
		"and a read-only claim": {shape{member, onHost, readsShare}, reason.LocalData},
		"a replica on its host": {shape{inMemory, onHost}, ""},
		"a host path given up":  {shape{member, onHost, annotated(cluster.SafeToEvictVolumes, "files")}, ""},
		"an unreadable refusal": {shape{annotated(cluster.SafeToEvict, "no")}, reason.DoNotDisrupt},
		"an unreadable time":    {shape{annotated(cluster.DoNotDisrupt, "7d")}, reason.DoNotDisrupt},
		"no refusal":            {shape{annotated(cluster.DoNotDisrupt, "False\r\n"), annotated(cluster.SafeToEvict, " ")}, ""},
		"a protected helper":    {shape{bare, pinned, annotated(cluster.SafeToEvict, "false")}, reason.DoNotDisrupt},
		"a helper with data":    {shape{bare, pinned, likeDaemon, withData}, reason.LocalData},
		"pinned with a disk":    {shape{pinned, pt.Mounts("disk")}, reason.NoDestination},
		"a volume given up":     {shape{withData, annotated(cluster.SafeToEvictVolumes, "cache, data,")}, ""},
		"protected for a time":  {shape{started(time.Hour), annotated(cluster.DoNotDisrupt, "2h")}, reason.DoNotDisrupt},
		"protected no longer":   {shape{started(2 * time.Hour), annotated(cluster.DoNotDisrupt, "2h")}, ""},
	} {
		s := newScene(t)
		s.Disk("disk", "a")
		pod := s.pod("web-a", "old", c.shape...)
		if got := s.consent().Objection(pod); got.Code != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestTurns(t *testing.T) {
	s := newScene(t)
	pods := []*cluster.Pod{
		s.pod("task-a", "old", pinned, func(p *cluster.Pod) { p.RunsOnce = true }),
		s.pod("web-a", "old", pt.Terminating),
		s.pod("collector-a", "old", pinned),
		s.pod("helper", "old", pinned, bare),
	}
	for i, want := range []consent.Wave{consent.Ordinary, consent.Ordinary, consent.ByOwner, consent.Last} {
		if due, wave := s.consent().Due(pods[i:]); wave != want || due[0] != pods[i] || i > 0 && len(due) > 1 {
			t.Errorf("with %s still there, %d pods have wave %d", pods[i].Name, len(due), wave)
		}
	}
}

func TestStartsFirst(t *testing.T) {
	for name, c := range map[string]struct {
		setting, sibling bool
		shape            shape
		want             bool
	}{
		"not asked for":  {false, false, nil, false},
		"by the setting": {true, false, nil, true},
		"by annotation":  {false, false, shape{annotated(cluster.StartFirst, "True")}, true},
		"opted out":      {true, false, shape{annotated(cluster.StartFirst, "false")}, false},
		"unreadable":     {true, false, shape{annotated(cluster.StartFirst, "no")}, false},
		"not needed":     {true, true, nil, false},
		"down already":   {true, false, shape{unready}, false},
		"with a disk":    {true, false, shape{pt.Mounts("disk")}, false},
	} {
		s := newScene(t)
		s.settings.StartFirst = c.setting
		s.deployment(1)
		pod := s.pod("web-a", "old", append(c.shape, hashed)...)
		if c.sibling {
			s.pod("web-b", "new", hashed)
		}
		if got := s.consent().StartsFirst(pod); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestReleaseDoesNotEscapeABudget(t *testing.T) {
	s := startingFirst(t, "web-a")
	s.Budgets[0].Spec.Selector.MatchLabels[cluster.HashLabel] = "1"
	if s.consent().StartsFirst(s.Pods[0]) {
		t.Error("the pod is released from the budget that selects it")
	}
}
