package scenarios

import (
	"strings"

	core "k8s.io/api/core/v1"

	"zoneroller/test/world"
)

var _ = add("cluster-text-cannot-steer-a-terminal", embeddedOnly, func(w *world.World) {
	const steering = "\x1b\r\x7f\u009b\u202e\u2066\u2028"
	small(w)
	w.Webhook(func(*core.Pod) string { return "before" + steering + "after" })
	r := w.Begin()
	w.Says("before")
	w.Sleep(w.AWhile())
	expectHarmless := func(text string) {
		w.Expect(strings.Contains(text, "before") && !strings.ContainsAny(text, steering), "the message is shown as text: %q", text)
	}
	expectHarmless(succeeds(w, "status"))
	expectHarmless(succeeds(w, "status", "-o", "json"))
	expectHarmless(w.Command("status", "--before"+steering).Stderr)
	w.Expect(strings.Contains(printed(w, "general", "status").Nodes[0].Reason.Message, "\u202e"), "JSON keeps the message whole")
	r.Stop()
	w.Env["ROLLER_LOG_FORMAT"], w.Limits.Wait = "console", w.AWhile()
	expectHarmless(w.Command().Stderr)
})
