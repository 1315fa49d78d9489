package consent_test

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

const day = 24 * time.Hour

type wishes = map[string]string

func windows(text string) wishes   { return wishes{cluster.Windows: text} }
func holdUntil(text string) wishes { return wishes{cluster.HoldUntil: text} }

func misspelt(key string) wishes { return wishes{key + cluster.Misspelt: strings.ToUpper(key)} }

func wishing(w wishes) pt.Option { return func(p *cluster.Pod) { p.Annotations = w } }

// shipped is a scene at the shipped settings, but for these.
func shipped(t *testing.T, environment ...string) *scene {
	s := newScene(t)
	s.settings = *ft.New(environment...).Settings
	return s
}

// It is noon on Thursday 1 January 2026, and the node has just become outdated, so the cap is a week away.
func TestWhenOwnersLetTheirPodMove(t *testing.T) {
	const now, atTheCap = 0, 7 * day
	for _, c := range []struct {
		rule           string
		pod, namespace wishes
		after          time.Duration
	}{
		{"without a wish, at any time", nil, nil, now},
		{"inside its window", windows("Mon-Fri 09:00-17:00 UTC"), nil, now},
		{"otherwise when that opens", windows("22:00-06:00 UTC"), nil, 10 * time.Hour},
		{"a window is in its own time zone", windows("22:00-06:00 Europe/Berlin"), nil, 9 * time.Hour},
		{"not before the time of its hold", holdUntil("2026-01-01T15:00:00Z"), nil, 3 * time.Hour},
		{"which may name its zone, as a deadline may", holdUntil("2026-01-01 16:00 Europe/Berlin"), nil, 3 * time.Hour},
		{"but has to name its date", holdUntil("tomorrow 16:00"), nil, atTheCap},
		{"a date means its beginning", holdUntil(" 2026-01-03\r\n"), nil, 36 * time.Hour},
		{"a hold that is over holds nothing", holdUntil("2025-12-24"), nil, now},
		{"a hold beyond the cap ends there", holdUntil("2030-01-01"), nil, atTheCap},
		{"a namespace speaks for its pods", nil, windows("22:00-06:00 UTC"), 10 * time.Hour},
		{"the pod's window wins over its namespace's", windows("always"), windows("22:00-06:00 UTC"), now},
		{"so does its hold", holdUntil("2025-12-24"), holdUntil("2030-01-01"), now},
		{"but its window does not lift the namespace's hold", windows("always"), holdUntil("2026-01-03"), 36 * time.Hour},
		{"a window that is too short for a boot holds it up to the cap", windows("12:00-12:02 UTC"), nil, atTheCap},
		{"or until a longer one opens", windows("12:00-12:02 22:00-23:00 UTC"), nil, 10 * time.Hour},
		{"a window that cannot be read holds it up to the cap", windows("at night"), nil, atTheCap},
		{"so does such a date", nil, holdUntil("next week"), atTheCap},
		{"so does a misspelt key", misspelt(cluster.HoldUntil), nil, atTheCap},
		{"also on its namespace", nil, misspelt(cluster.Windows), atTheCap},
		{"unless the pod speaks for itself", windows("always"), misspelt(cluster.Windows), now},
	} {
		t.Run(c.rule, func(t *testing.T) {
			s := shipped(t)
			s.Namespaces = []*corev1.Namespace{{ObjectMeta: metav1.ObjectMeta{Name: pt.Namespace, Annotations: c.namespace}}}
			s.pod("web-a", "old", wishing(c.pod))
			free := noon.Add(c.after)
			if _, wait := s.consent().Held(s.Pods, noon); c.after > 0 && (wait.Code != reason.OwnerHold || !wait.Until.Equal(free)) {
				t.Errorf("it waits until %s, because %q; want %s", wait.Until, wait, free)
			}
			s.now = free
			if _, wait := s.consent().Held(s.Pods, noon); wait.Holds() {
				t.Errorf("at %s it still waits, because %q", free, wait)
			}
		})
	}
}

func TestWhoseHoldCounts(t *testing.T) {
	for _, c := range []struct {
		rule, setting string
		shape         shape
		since         time.Time
		held          bool
	}{
		{"the cap counts from when the node became outdated", "", nil, noon.Add(-7 * day), false},
		{"the platform can make it longer", "ROLLER_MAX_HOLD=30d", nil, noon.Add(-7 * day), true},
		{"or set every hold aside", "ROLLER_MAX_HOLD=0s", nil, noon, false},
		{"on a node that is not outdated, the cap does not run", "", nil, time.Time{}, true},
		{"but a cap of zero covers that node too", "ROLLER_MAX_HOLD=0s", nil, time.Time{}, false},
		{"a pod that is ending holds nothing", "", shape{pt.Terminating}, noon, false},
		{"nor does a job, which is not moved", "", shape{ft.OwnedBy("Job")}, noon, false},
		{"unless a timeout would evict it", "ROLLER_JOB_TIMEOUT=1h", shape{ft.OwnedBy("Job")}, noon, true},
	} {
		t.Run(c.rule, func(t *testing.T) {
			s := shipped(t, c.setting)
			pod := s.pod("web-a", "old", append(c.shape, wishing(holdUntil("2030-01-01")))...)
			if got, wait := s.consent().Held(s.Pods, c.since); (got == pod) != c.held || wait.Holds() != c.held {
				t.Errorf("it waits for %q, want held: %t", wait, c.held)
			}
		})
	}
}

// The pods api-a and web-a share the node.
func TestWhatAHoldSays(t *testing.T) {
	for _, c := range []struct {
		rule     string
		api, web wishes
		names    string
		says     []string
	}{
		{"the pod, the cap and the way past it", nil, holdUntil("2030-01-01"), "web-a",
			[]string{"pod apps/web-a is annotated zoneroller/hold-until=2030-01-01", "ROLLER_MAX_HOLD ends that at 2026-01-08T12:00:00Z", "zoneroller allow old"}},
		{"a value that cannot be read comes first, so that its owners hear of it", holdUntil("2030-01-01"), windows("at night"), "web-a",
			[]string{`zoneroller/windows="at night"`, "Mon-Fri 22:00-06:00"}},
		{"windows that never overlap are named", windows("09:00-17:00 UTC"), windows("22:00-06:00 UTC"), "web-a",
			[]string{"pod apps/api-a (09:00-17:00 UTC) and pod apps/web-a (22:00-06:00 UTC) never overlap", "give them a window in common"}},
		{"those that overlap once a week are waited for", windows("Sun 01:00-03:00 UTC"), windows("22:00-06:00 UTC"), "api-a",
			[]string{"move only in Sun 01:00-03:00 UTC"}},
	} {
		t.Run(c.rule, func(t *testing.T) {
			s := shipped(t)
			s.pod("api-a", "old", wishing(c.api))
			s.pod("web-a", "old", wishing(c.web))
			pod, wait := s.consent().Held(s.Pods, noon)
			if name := lo.FromPtr(pod).Name; name != c.names || !lo.EveryBy(c.says, func(words string) bool { return strings.Contains(wait.String(), words) }) {
				t.Errorf("it names %s, and says %q; want %s and %q", name, wait, c.names, c.says)
			}
		})
	}
}
