package scenarios

import (
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"sync"
	"time"

	"zoneroller/test/world"
)

const secretHook = "https://hooks.test/services/T000/s3cret"

// slackHook keeps the text of each message that Slack would accept.
type slackHook struct {
	mu    sync.Mutex
	texts []string
}

func serveWebhook(w *world.World) *slackHook {
	hook := &slackHook{}
	w.Env["ROLLER_NOTIFY_URL"], w.Env["ROLLER_INTERVAL"] = secretHook, "15s"
	w.Web = webServer(func(reply http.ResponseWriter, r *http.Request) {
		var body struct{ Text string }
		if r.Method != http.MethodPost || r.URL.String() != secretHook || json.NewDecoder(r.Body).Decode(&body) != nil {
			reply.WriteHeader(http.StatusBadRequest)
			return
		}
		hook.mu.Lock()
		defer hook.mu.Unlock()
		hook.texts = append(hook.texts, body.Text)
	})
	return hook
}

func (h *slackHook) messages() []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.texts)
}

func (h *slackHook) expect(w *world.World, patterns ...string) {
	got := h.messages()
	match := func(text, pattern string) bool { return regexp.MustCompile(pattern).MatchString(text) }
	w.Expect(slices.EqualFunc(got, patterns, match), "the messages match %q: %q", patterns, got)
}

var _ = add("notifies-of-start-and-finish", embeddedOnly, func(w *world.World) {
	hook := serveWebhook(w)
	w.Group("general", a, b)
	w.StatefulSet("slow", []string{a}, world.StartsIn(20*time.Second))
	w.StatefulSet("fast", []string{b}, world.StartsIn(10*time.Second))
	w.Deployment("web", 2)
	r := w.Begin()
	w.Says("Recovered")
	r.Crash()
	w.Finish()
	w.Sleep(time.Minute)
	hook.expect(w, `rolling asg/general .*2 outdated nodes`,
		`asg/general .*2 nodes replaced in \d+m\d+s.* default/slow-0 4[0-2][.\d]*s, default/fast-0 3[0-2][.\d]*s$`)
})

var _ = add("notifies-of-a-halt", embeddedOnly, func(w *world.World) {
	hook := serveWebhook(w)
	g := small(w)
	w.Settle()
	g.Release().Broken = true
	r := w.Start()
	w.Says("RollHalted")
	w.Clean()
	r.Crash()
	w.Sleep(5 * time.Minute)
	hook.expect(w, `rolling asg/general`, `asg/general is halted.*zoneroller resume`)
})

var _ = add("notifies-of-a-lasting-block", embeddedOnly, func(w *world.World) {
	hook := serveWebhook(w)
	w.Group("general", a)
	w.Deployment("cache", 1, world.EmptyDir("scratch"))
	r := w.Begin()
	w.Sleep(9 * time.Minute)
	hook.expect(w)
	w.Sleep(2 * time.Minute)
	r.Crash()
	w.Sleep(15 * time.Minute)
	hook.expect(w, `asg/general stays blocked.*scratch`)
})

// The rolls are compared on the virtual clock, which no machine's speed affects.
var _ = add("failing-webhook-delays-nothing", embeddedOnly, func(w *world.World) {
	w.Env["ROLLER_NOTIFY_URL"], w.Env["ROLLER_VERBOSE"] = secretHook, "true"
	lopsided(w)
	roll := func(server webServer) (*world.Replica, time.Duration) {
		w.Web, w.Log = server, nil
		began, r := time.Now(), w.Begin()
		w.Says("RollFinished")
		return r, time.Since(began)
	}
	r, usual := roll(func(http.ResponseWriter, *http.Request) {})
	for _, server := range []webServer{
		func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
		func(reply http.ResponseWriter, r *http.Request) {
			http.Error(reply, r.URL.String(), http.StatusBadGateway)
		},
	} {
		w.Clean()
		r.Stop()
		var took time.Duration
		r, took = roll(server)
		w.Expect(took < usual+3*time.Second, "the roll takes about %s, not %s", usual, took)
		w.Says("notification not delivered")
		w.Expect(!w.Logged("s3cret") && !w.Logged("hooks.test"), "the URL reaches no log")
	}
})
