package scenarios

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"time"

	core "k8s.io/api/core/v1"

	"zoneroller/test/alarm"
	"zoneroller/test/world"
)

// webServer answers outside the world's lock, so what it shares with a scenario needs its own.
type webServer http.HandlerFunc

func (s webServer) RoundTrip(r *http.Request) (*http.Response, error) {
	reply := httptest.NewRecorder()
	if s(reply, r); r.Context().Err() != nil {
		return nil, r.Context().Err()
	}
	return reply.Result(), nil
}

// serveGate is open until its status is changed. At 0 it hangs.
func serveGate(w *world.World) *atomic.Int32 {
	var status atomic.Int32
	status.Store(http.StatusOK)
	w.Env["ROLLER_GATE_URL"] = "https://health.test/ready?token=s3cret"
	w.Web = webServer(func(reply http.ResponseWriter, r *http.Request) {
		if code := status.Load(); code == 0 {
			<-r.Context().Done()
		} else {
			reply.WriteHeader(int(code))
		}
	})
	return &status
}

var _ = add("http-gate-closes-in-mid-roll", embeddedOnly, func(w *world.World) {
	gate := serveGate(w)
	g := small(w)
	w.Begin()
	awaitEviction(w)
	gate.Store(http.StatusServiceUnavailable)
	w.Await("the drain under way finishes", func() bool { return len(g.Outdated()) == 2 })
	w.Holds(time.Minute)
	bothHold(w, "general", "GateClosed", "health.test", "503", "health gates")
	w.Expect(w.AWS.Launched == 1 && len(w.Cordoned()) == 0 && !w.Logged("RollHalted"), "the roll waits, without a launch, a cordon or a halt")
	w.Expect(len(w.Leftovers()) == 0, "a waiting roll does not freeze autoscaling: %v", w.Leftovers())

	gate.Store(0)
	w.Holds(30 * time.Second)
	gate.Store(http.StatusNoContent)
	w.Finish()
	w.Expect(!w.Logged("s3cret"), "the token reaches no log")
})

// The gate was open when the step started, and has to be asked again.
var _ = add("http-gate-closes-before-the-drain", embeddedOnly, func(w *world.World) {
	gate := serveGate(w)
	g := small(w)
	w.Begin()
	awaitReplacement(w, g)
	gate.Store(http.StatusInternalServerError)
	w.Holds(5 * time.Minute)
	bothShow(w, "health.test is closed")
	w.Expect(len(w.Cordoned()) == 0 && len(g.Current()) == 1, "no node is cordoned, and the replacement is kept for now")
	w.Clean()
	w.Expect(len(w.Moves) == 0 && w.AWS.Launched == 1, "a long wait returns it, and launches no other")
	gate.Store(http.StatusOK)
	w.Finish()
})

// The first move makes a replica lag, and the second makes its exporter vanish.
var _ = add("promql-gate", embeddedOnly, func(w *world.World) {
	const query = `max(replication_lag{cluster="a&b"}) < bool 10`
	w.Env["ROLLER_GATE_PROMETHEUS_URL"], w.Env["ROLLER_GATE_QUERY"] = "http://prometheus.test:9090", query
	vector := func(samples string) *string {
		return new(fmt.Sprintf(`{"status":"success","data":{"resultType":"vector","result":[%s]}}`, samples))
	}
	healthy := vector(`{"metric":{},"value":[1,"1"]}`)
	var answer atomic.Pointer[string]
	answer.Store(healthy)
	w.Web = webServer(func(reply http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/api/v1/query" || r.FormValue("query") != query {
			http.NotFound(reply, r)
			return
		}
		_, _ = reply.Write([]byte(*answer.Load()))
	})
	g := small(w)
	w.Begin()
	for replaced, trouble := range []struct {
		answer *string
		says   string
	}{{vector(`{"metric":{},"value":[1,"0"]}`), "it returned 0"}, {vector(""), "no data"}} {
		awaitEviction(w)
		answer.Store(trouble.answer)
		w.Await("the drain under way finishes", func() bool { return len(g.Outdated()) == 2-replaced })
		w.Holds(15 * time.Second)
		bothHold(w, "general", "GateClosed", "replication_lag", trouble.says)
		answer.Store(healthy)
	}
	w.Finish()
})

// awaitCanary returns once the first node's pods are Ready on the new revision.
func awaitCanary(w *world.World) {
	w.Await("the canary's pods are back", func() bool { return w.MovesOf("db") > 0 && w.Healthy() })
}

var _ = add("soak", embeddedOnly, func(w *world.World) {
	w.Env["ROLLER_SOAK"], w.Env["ROLLER_MAX_SURGE"], w.Limits.Silence = "20m", "2", time.Hour
	g := small(w)
	r := w.Begin()
	awaitCanary(w)
	over := time.Now().Add(20 * time.Minute)
	w.Holds(10 * time.Minute)
	expectWords(w, succeeds(w, "status"), "ROLLER_SOAK (20m)")
	r.Crash()
	w.Holds(time.Until(over) - time.Second)
	w.Expect(w.AWS.Launched == 1 && len(g.Outdated()) == 3, "the canary runs alone for the whole soak, and its old node stays")
	w.Expect(w.Until(15*time.Minute, w.Rolled), "neither the restart nor the other nodes begin another soak")
	w.Finish()
})

var _ = add("soak-outlasts-an-abort", embeddedOnly, func(w *world.World) {
	small(w).MayGrow = true
	w.Begin()
	awaitCanary(w)
	succeeds(w, "abort", "general")
	w.Sleep(time.Minute)
	succeeds(w, "resume", "general")
	w.Sleep(3 * time.Minute)
	expectLaunchCount(w, 1)
	w.Finish()
})

var _ = add("soak-catches-a-late-failure", embeddedOnly, func(w *world.World) {
	w.Env["ROLLER_SOAK"], w.Limits.Silence = "10m", time.Hour
	g := small(w)
	w.Begin()
	canary := awaitReplacement(w, g)
	awaitCanary(w)
	w.Sleep(5 * time.Minute)
	w.Sick = func(p *core.Pod) bool { return p.Spec.NodeName == canary.Node && strings.HasPrefix(p.Name, "db") }
	w.Says("RollHalted", "NotRecovered")
	w.Sleep(time.Hour)
	w.Expect(w.Healthy() && w.AWS.Launched == 1, "the member is back, and no other node follows")
})

// A gate that watches the workloads is closed by the very pods that the rollback has to rescue.
func rollBackBehindAGate(w *world.World, wait func()) {
	w.Env["ROLLER_MAX_DRAINING"] = "1"
	gate := serveGate(w)
	w.OnEviction(func(*core.Pod) { gate.Store(http.StatusServiceUnavailable) })
	g, bad := ontoABadImage(w)
	wait()
	g.Version = "1"
	w.Expect(w.Until(5*time.Minute, func() bool { return !bad.Alive() && w.Healthy() }), "the bad node is replaced behind the closed gate")
	w.Control(func(*alarm.Clock) { gate.Store(http.StatusOK) })
	w.Finish()
}

var _ = add("quick-rollback-behind-a-gate", embeddedOnly, func(w *world.World) { rollBackBehindAGate(w, func() {}) })

var _ = add("rollback-of-a-halt-behind-a-gate", embeddedOnly, func(w *world.World) {
	rollBackBehindAGate(w, func() { w.Sleep(3 * time.Minute); awaitAdvice(w, "NotRecovered") })
})
