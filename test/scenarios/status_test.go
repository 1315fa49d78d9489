package scenarios

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	core "k8s.io/api/core/v1"

	"zoneroller/test/account"
	"zoneroller/test/world"
)

var _ = add("status-in-mid-roll", embeddedOnly, func(w *world.World) {
	w.Env["ROLLER_LEADER_ELECT"] = "true"
	g := small(w)
	expectWords(w, succeeds(w, "status"), "No roll is on record")
	r := w.Begin()
	w.Says("Recovered")
	w.Webhook(func(p *core.Pod) string { return lo.Ternary(p.Labels["app"] == "db", "a backup is running", "") })
	w.Says("EvictionRefused")
	w.Sleep(w.AWhile())
	draining := w.Cordoned()[0].Name

	requests := recordRequests(w)
	w.Env = map[string]string{"ROLLER_ASG": ""} // as on a laptop
	got := printed(w, "general", "status", "general")
	w.Expect(got.State == "rolling" && got.Replaced == 1 && got.Outdated == 2 && got.SecondsLeft == nil, "one of three is replaced, and a stuck roll has no estimate: %+v", got)
	step := got.node(draining)
	w.Expect(step.State == "draining" && step.Reason.Code == "EvictionRefused" && step.Reason.Remedy != "", "the drain says what it waits for: %+v", step)
	for _, z := range got.Zones {
		current := lo.CountBy(g.Current(), func(i *account.Instance) bool { return i.Zone == z.Zone })
		w.Expect(z.Current == current && z.Current+z.Outdated+z.Replacing == g.InZone(z.Zone), "the table counts the nodes of the zone: %+v", z)
	}
	text := succeeds(w, "status")
	expectWords(w, text, "[########----------------] 1/3 replaced", a, b, c, draining, "a backup is running")
	w.Expect(!strings.Contains(text, "\x1b") && !strings.Contains(text, "Lease"), "it is plain, and content with the leader")
	expectNoRequest(w, requests, "write or AWS call by status", func(r world.Request) bool { return r.Replica == nil && (r.AWS || r.Write) })

	r.Kill()
	w.Sleep(20 * time.Second)
	expectWords(w, succeeds(w, "status"), "does not seem to be running", "1/3 replaced")
})

var _ = add("status-watch", embeddedOnly, func(w *world.World) {
	small(w)
	w.Begin()
	w.Says("RollStarted")
	// The watch ends at the world's time limit, as if by Ctrl-C.
	output := json.NewDecoder(strings.NewReader(succeeds(w, "status", "--watch", "-o", "json")))
	var replaced []int
	var last json.RawMessage
	var g printedGroup
	for output.More() {
		var raw json.RawMessage
		var result struct{ Groups []printedGroup }
		if output.Decode(&raw) != nil || json.Unmarshal(raw, &result) != nil || len(result.Groups) != 1 {
			w.Fault("the watch printed %s", raw)
			return
		}
		w.Expect(!slices.Equal(raw, last), "only changes are printed")
		if last, g = raw, result.Groups[0]; g.State == "rolling" {
			replaced = append(replaced, g.Replaced)
		}
	}
	w.Expect(slices.IsSorted(replaced) && lo.Every(replaced, []int{0, 1, 2}), "it shows each replacement: %v", replaced)
	w.Expect(g.State == "up-to-date", "it ends with the group up to date, not %s", g.State)
	w.Finish()
})
