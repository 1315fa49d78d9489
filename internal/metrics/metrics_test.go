package metrics

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"zoneroller/internal/reason"
)

func scrape(t *testing.T, m *Metrics, lines ...string) string {
	t.Helper()
	response := httptest.NewRecorder()
	m.Handler().ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	for _, line := range lines {
		if !strings.Contains(response.Body.String(), "\nzoneroller_"+line+"\n") {
			t.Errorf("no line zoneroller_%s", line)
		}
	}
	return response.Body.String()
}

func busy() Gauges {
	return Gauges{
		Groups: []Group{{
			ID: "asg/a", Nodes: map[NodeKey]int{{"z1", "outdated"}: 3}, Blocked: map[reason.Code]int{reason.LocalData: 2},
			Held: reason.Paused, Halted: true, LastProgress: time.Unix(1000, 0), Deadline: time.Unix(2000, 0), DeadlineMissed: true,
		}},
		Stranded: map[reason.Code]int{reason.VolumeZone: 4},
	}
}

func TestEveryDescribedMetricIsServed(t *testing.T) {
	m := New("v1")
	m.Publish(busy())
	m.PhaseDone("asg/a", "draining", 90*time.Second)
	m.Stalled("asg/a")
	m.WriteFailed("asg/a", "terminate")
	m.Replaced("asg/a")
	m.Evicted("asg/a", false)
	m.APICall(AWS, "LaunchInstances", true)
	m.APICall(AWS, "LaunchInstances", false)
	m.SetLeader(true)
	m.PassDone(time.Second / 2)

	text := scrape(t, m,
		`nodes{group="asg/a",state="outdated",zone="z1"} 3`,
		`blocked_nodes{group="asg/a",reason="LocalData"} 2`,
		`group_held{group="asg/a",reason="Paused"} 1`,
		`group_halted{group="asg/a"} 1`,
		`group_rolling{group="asg/a"} 0`,
		`last_progress_timestamp_seconds{group="asg/a"} 1000`,
		`deadline_timestamp_seconds{group="asg/a"} 2000`,
		`deadline_missed{group="asg/a"} 1`,
		`stranded_pods{reason="VolumeZone"} 4`,
		`step_phase_duration_seconds_sum{group="asg/a",phase="draining"} 90`,
		`stalls_total{group="asg/a"} 1`,
		`nodes_replaced_total{group="asg/a"} 1`,
		`evictions_total{group="asg/a",result="refused"} 1`,
		`api_calls_total{api="aws",operation="LaunchInstances"} 2`,
		`api_errors_total{api="aws",operation="LaunchInstances"} 1`,
		`failed_writes_total{action="terminate",group="asg/a"} 1`,
		`leader 1`,
		`pass_duration_seconds_sum 0.5`)
	for _, d := range Descriptions() {
		if !strings.Contains(text, "# TYPE "+d.Name+" "+string(d.Type)+"\n") {
			t.Errorf("%s is not served as a %s", d.Name, d.Type)
		}
	}
	if served := strings.Count(text, "# TYPE zoneroller_"); served != len(Descriptions()) {
		t.Errorf("%d metrics are served, and %d described", served, len(Descriptions()))
	}
}

func TestPublishEndsOldSeriesAndStartsCountersAtZero(t *testing.T) {
	m := New("v1")
	m.Publish(busy())
	m.WriteFailed("asg/a", "launch")
	m.PhaseDone("asg/a", "draining", time.Second)
	m.Publish(Gauges{Groups: []Group{{ID: `asg/"b"`, Rolling: true}}})
	text := scrape(t, m, `group_rolling{group="asg/\"b\""} 1`, `stalls_total{group="asg/\"b\""} 0`, "leader 0")
	for _, gone := range []string{"zoneroller_nodes{", "blocked_nodes", "group_held", "stranded_pods", "last_progress", "deadline_timestamp", `"asg/a"`} {
		if strings.Contains(text, gone) {
			t.Errorf("%s is still served", gone)
		}
	}
}

func TestANameThatIsNotUTF8IsEscaped(t *testing.T) {
	m := New("v1")
	m.Publish(Gauges{Groups: []Group{{ID: "asg/caf\xe9"}, {ID: "asg/caf\xe8"}}})
	m.Replaced("asg/caf\xe9")
	scrape(t, m, `nodes_replaced_total{group="asg/caf\\xe9"} 1`, `group_rolling{group="asg/caf\\xe8"} 0`)
}
