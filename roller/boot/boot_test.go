package boot_test

import (
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/version"

	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/roller/boot"
	ft "zoneroller/roller/fleet/fleettest"
)

// revision is what has become of one revision's instances, and verdict is that on the last of them.
type revision struct {
	*ft.Builder
	group   *ft.Group
	state   boot.State
	verdict boot.Verdict
}

// An event is the end of one instance.
type event func(*revision)

// launch returns an instance that was launched now, once it has this age.
func (r *revision) launch(zone cluster.Zone, age time.Duration) boot.Boot {
	r.Wait(age)
	return boot.Boot{Group: r.Join().Of(r.group), Instance: "new", Zone: zone, Since: r.Ago(age)}
}

func works(r *revision)    { r.state = r.state.Usable(r.launch("a", 2*time.Minute)) }
func resumed(r *revision)  { r.state = r.state.Resume() }
func warmPool(r *revision) { r.group.Scaling.Warm = 2 }

func hangs(zone cluster.Zone) event {
	return func(r *revision) {
		r.state, r.verdict = r.state.Overdue(r.launch(zone, 15*time.Minute), "is not Ready")
	}
}

// twin was launched together with the last instance that hung.
func (r *revision) twin() boot.Boot {
	twin := r.launch("a", time.Second)
	twin.Since = r.Ago(15 * time.Minute)
	return twin
}

func twinHangs(r *revision) { r.state, r.verdict = r.state.Overdue(r.twin(), "is not Ready") }
func twinWorks(r *revision) { r.state = r.state.Usable(r.twin()) }

func refillHangs(r *revision) {
	refill := r.launch("a", 15*time.Minute)
	refill.Dear = true
	r.state, r.verdict = r.state.Overdue(refill, "is not Ready")
}

func outdated(r *revision) {
	r.state, r.verdict = r.state.Outdated(r.launch("a", time.Minute), "another image")
}

func vanish(times int, age time.Duration) []event {
	return slices.Repeat([]event{func(r *revision) { r.state, r.verdict = r.state.Vanished(r.launch("a", age)) }}, times)
}

func TestWhenUselessInstancesHaltARevision(t *testing.T) {
	const slow, quick = 5 * time.Minute, 10 * time.Second
	for _, c := range []struct {
		rule  string
		story []event
		code  reason.Code
		halts bool
	}{
		{"one that has never worked halts at its first", []event{hangs("a")}, reason.NeverUsable, true},
		{"one that has worked gets another try", []event{works, hangs("a")}, reason.NeverUsable, false},
		{"but not if that instance has cost a node", []event{works, refillHangs}, reason.NeverUsable, true},
		{"the second in a row in a zone halts", []event{works, hangs("a"), hangs("a")}, reason.NeverUsable, true},
		{"each zone has its own try", []event{works, hangs("a"), hangs("b")}, reason.NeverUsable, false},
		{"two that were launched together are one try", []event{works, hangs("a"), twinHangs}, reason.NeverUsable, false},
		{"a later one that works clears the zone", []event{works, hangs("a"), works, hangs("a")}, reason.NeverUsable, false},
		{"an earlier one does not", []event{works, hangs("a"), twinWorks, hangs("a")}, reason.NeverUsable, true},
		{"an operator's resume does", []event{works, hangs("a"), resumed, hangs("a")}, reason.NeverUsable, false},

		{"one that is outdated at birth may only have met a change", []event{outdated}, reason.OutdatedAtBirth, false},
		{"a second halts", []event{outdated, outdated}, reason.OutdatedAtBirth, true},
		{"those from a warm pool say nothing", []event{warmPool, outdated, outdated}, "", false},
		{"but a pool holds only so many", []event{warmPool, outdated, outdated, outdated, outdated}, reason.OutdatedAtBirth, true},

		{"two that someone removed while they booted may be chance", vanish(2, slow), "", false},
		{"three in a row are not", vanish(3, slow), reason.NeverUsable, true},
		{"one that works starts the count anew", slices.Concat(vanish(2, slow), []event{works}, vanish(2, slow)), "", false},
		{"those that had no time to boot are given longer", vanish(9, quick), "", false},
		{"but not for ever", vanish(10, quick), reason.NeverUsable, true},
		{"one whose time was as good as up has hung", vanish(1, 14*time.Minute), reason.NeverUsable, true},
	} {
		t.Run(c.rule, func(t *testing.T) {
			r := &revision{Builder: ft.New()}
			r.group = r.ASG("general")
			for _, happen := range c.story {
				happen(r)
			}
			if got := r.verdict; got.Code != c.code || got.Halts != c.halts {
				t.Errorf("the verdict is %q, and halts: %t; want %q, %t", got.Reason, got.Halts, c.code, c.halts)
			}
		})
	}
}

func TestKubeletMayNotBeNewerThanTheAPIServer(t *testing.T) {
	server := version.MustParse("v1.33.2-eks-1a2b3c")
	for _, c := range []struct {
		rule, kubelet string
		server        *version.Version
		halts         bool
	}{
		{"a later minor version halts", "v1.34.0-eks-4d5e6f", server, true},
		{"a later patch does not", "v1.33.9-eks-4d5e6f", server, false},
		{"versions are compared as numbers", "v1.9.0", server, false},
		{"a kubelet that does not say is not condemned", "", server, false},
		{"nor is any while the server's version is unknown", "v1.34.0", nil, false},
	} {
		t.Run(c.rule, func(t *testing.T) {
			b := ft.New()
			b.ASG("general").Current("new", "a").Node.Status.NodeInfo.KubeletVersion = c.kubelet
			if got := boot.TooNew(b.Join().Member("new"), c.server); got.Halts != c.halts || (got.Code == reason.KubeletTooNew) != c.halts {
				t.Errorf("the verdict is %q, and halts: %t", got.Reason, got.Halts)
			}
		})
	}
}
