package fleet_test

import (
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	ft "zoneroller/roller/fleet/fleettest"
	pt "zoneroller/roller/placement/placementtest"
)

func names(pods []*cluster.Pod) string {
	return strings.Join(lo.Map(pods, func(pod *cluster.Pod, _ int) string { return pod.Name }), " ")
}

func TestWhatRemovingANodeDisturbs(t *testing.T) {
	for _, c := range []struct {
		rule  string
		given func(*scene)
		want  string
	}{
		{"a DaemonSet's pod ends with it", func(s *scene) { s.Pod("agent-1", "one", ft.OwnedBy("DaemonSet")) }, "empty"},
		{"a replica has to leave, and tries the revision", func(s *scene) { s.Pod("web-1", "one") }, "proves"},
		{"a pod that is down proves nothing", func(s *scene) { s.Pod("web-1", "one").Ready = false }, ""},
		{"nor does a job", func(s *scene) { s.Pod("report-1", "one", ft.OwnedBy("Job")) }, ""},
		{"nor a pod whose node is only removed", func(s *scene) { s.Pod("web-1", "one"); remove(s) }, ""},
		{"a disk ties its pod to the zone, and makes it a member", func(s *scene) {
			s.Disk("data", "a")
			s.Pod("db-0", "one", pt.Mounts("data"))
		}, "proves zonal quorum"},
		{"a budget that never opens is known beforehand", func(s *scene) { s.Pod("web-1", "one"); s.Budget("web", 1, 0) }, "proves immovable"},
		{"the roller knows its own node", func(s *scene) { s.Self = s.Pod("zoneroller-1", "one").Name }, "proves self"},
		{"without drains no pod leaves, and only time tries the revision", func(s *scene) { s.Pod("web-1", "one"); s.Set("ROLLER_DRAIN=false") }, "empty proves"},
	} {
		t.Run(c.rule, func(t *testing.T) {
			s := newScene()
			drift(s)
			c.given(s)
			m := s.Join().Member("one")
			l := m.Load()
			is := map[string]bool{"empty": m.Empty(), "proves": m.Proves(), "zonal": l.Zonal, "quorum": len(l.Quorums) > 0, "immovable": l.Immovable, "self": l.Self}
			if got := lo.Keys(lo.PickByValues(is, []bool{true})); !lo.ElementsMatch(got, strings.Fields(c.want)) {
				t.Errorf("got %v, want [%s]", got, c.want)
			}
		})
	}
}

func TestPodThatIsSlowToEnd(t *testing.T) {
	for _, c := range []struct {
		rule           string
		grace, evicted time.Duration
		finalizers     []string
		want           reason.Code
		remedy         string
	}{
		{"it has its grace period", 30 * time.Second, 20 * time.Second, nil, "", ""},
		{"and a minute more", 30 * time.Second, 89 * time.Second, nil, "", ""},
		{"then it is stuck", 30 * time.Second, 90 * time.Second, nil, reason.PodStuck, "kubelet"},
		{"its finalizer is named", 30 * time.Second, time.Hour, []string{"example.com/backup"}, reason.PodStuck, "example.com/backup"},
		{"a long grace period is reported after five minutes, and honoured", time.Hour, 5 * time.Minute, nil, reason.LongShutdown, "never forces"},
	} {
		t.Run(c.rule, func(t *testing.T) {
			s := newScene()
			pod := s.Pod("web-1", "one")
			pod.DeletionTimestamp, pod.DeletionGracePeriodSeconds = &metav1.Time{Time: in(c.grace - c.evicted)}, new(int64(c.grace.Seconds()))
			pod.Finalizers = c.finalizers
			if got := s.Join().Member("one").StuckPod(); got.Code != c.want || !strings.Contains(got.Remedy, c.remedy) {
				t.Errorf("got %s %q, want %s with %q", got.Code, got, c.want, c.remedy)
			}
		})
	}
}

func TestVolumesThatHaveYetToDetach(t *testing.T) {
	for _, c := range []struct {
		rule  string
		given func(*scene)
		want  string
	}{
		{"an attachment is named", func(s *scene) { s.Attach("data", "one") }, "volume pv-data (VolumeAttachment data-one)"},
		{"the node's own word counts too", func(s *scene) { s.one.Node.Status.VolumesAttached = []corev1.AttachedVolume{{Name: "disk"}} }, "a volume"},
		{"that of a pod which stays to the end is not waited for", func(s *scene) {
			s.Attach("data", "one")
			s.one.Node.Status.VolumesAttached = []corev1.AttachedVolume{{Name: "disk"}}
			s.Pod("agent-1", "one", ft.OwnedBy("DaemonSet"), pt.Mounts("data"))
		}, ""},
		{"without drains none is", func(s *scene) { s.Attach("data", "one"); s.Set("ROLLER_DRAIN=false") }, ""},
	} {
		t.Run(c.rule, func(t *testing.T) {
			s := newScene()
			s.Disk("data", "a")
			c.given(s)
			if got, _ := s.Join().Member("one").Attached(); got != c.want {
				t.Errorf("it waits for %q, want %q", got, c.want)
			}
		})
	}
}

func TestLastNodeInTheZoneOfAVolume(t *testing.T) {
	for _, c := range []struct {
		rule   string
		given  func(*scene)
		losses int
		want   reason.Code
	}{
		{"it has to stay", asItIs, 1, reason.LastInZone},
		{"a node of any group can take its place", func(s *scene) { s.green.Current("other", "a") }, 0, ""},
		{"but not one that goes too", func(s *scene) { s.green.Current("doomed", "a") }, 1, reason.LastInZone},
		{"with an operator's consent it goes, and the loss is listed", allow, 1, ""},
	} {
		t.Run(c.rule, func(t *testing.T) {
			s := newScene()
			s.Disk("data", "a")
			c.given(s)
			losses := s.Join().Member("one").OutOfReach(func(node *cluster.Node) bool { return node.Name != "doomed" })
			if len(losses) != c.losses || lo.FirstOrEmpty(losses).Objection.Code != c.want {
				t.Errorf("got %+v, want %d with the objection %q", losses, c.losses, c.want)
			}
		})
	}
}
