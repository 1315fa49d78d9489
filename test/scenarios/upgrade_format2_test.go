package scenarios

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/samber/lo"
	core "k8s.io/api/core/v1"

	"zoneroller/test/account"
	"zoneroller/test/kube"
	"zoneroller/test/world"
)

// wireRecording is every write that release 0.2.0 made in a world until it was killed. Of its ConfigMaps, it has the last state.
type wireRecording struct {
	// Identities are those of the pods and nodes, by role.
	Identities map[string]identity `json:"identities"`
	Writes     []recordedWrite     `json:"writes"`
	Killed     time.Time           `json:"killed"`
	ConfigMaps []core.ConfigMap    `json:"configMaps"`
}

// recordedWrite is a call to AWS, or a request to the API server.
type recordedWrite struct {
	At     time.Time `json:"at"`
	Call   string    `json:"call,omitempty"`
	Method string    `json:"method,omitempty"`
	Path   string    `json:"path,omitempty"`
	Type   string    `json:"type,omitempty"`
	Body   string    `json:"body,omitempty"`
}

var (
	recordedName    = regexp.MustCompile(`[\w.-]+`)
	recordedVersion = regexp.MustCompile(`"resourceVersion":"\d+"`)
)

// replayWrites makes the old release's writes again, at the same virtual times, and leaves what it had stored.
func replayWrites(w *world.World, name string) {
	var r wireRecording
	lo.Must0(json.Unmarshal(lo.Must(os.ReadFile(filepath.Join("testdata/v2", name+".json"))), &r))
	present := map[string]string{}
	translate := func(text string) string {
		for role, now := range identities(w) {
			present[r.Identities[role].Name], present[r.Identities[role].UID] = now.Name, now.UID
		}
		return recordedName.ReplaceAllStringFunc(text, func(old string) string { return lo.ValueOr(present, old, old) })
	}
	var lag time.Duration // grows, so that the world has done whatever the old release was reacting to
	reach := func(moment time.Time) {
		lag += time.Millisecond
		sleepUntil(w, moment.Add(lag))
	}
	for _, write := range r.Writes {
		reach(write.At)
		var answer *http.Response
		if write.Call != "" {
			answer = w.AWS.Answer(lo.Must(account.ParseCall([]byte(write.Call))))
		} else {
			body := recordedVersion.ReplaceAllString(translate(write.Body), `"resourceVersion":""`)
			request := lo.Must(http.NewRequest(write.Method, translate(write.Path), strings.NewReader(body)))
			request.Header.Set("Content-Type", write.Type)
			answer = w.Replay(request)
		}
		w.Expect(answer.Body.Close() == nil && answer.StatusCode == http.StatusOK, "the recorded write %v is accepted", write)
	}
	reach(r.Killed)
	for _, stored := range r.ConfigMaps {
		stored.Data = lo.MapValues(stored.Data, func(text, _ string) string { return translate(text) })
		kube.ConfigMaps.Create(w, &stored)
	}
	w.Sleep(w.Timing.Restart)
}

// upgradeFrom2 has today's product go on where the recording ends. The old release started ten seconds in, after begin.
func upgradeFrom2(w *world.World, name string, begin func()) {
	w.Settle()
	sleepUntil(w, utc("2000-01-01 00:00").Add(10*time.Second))
	begin()
	replayWrites(w, name)
	w.Start()
}

func expectAllUnderstood(w *world.World) {
	w.Expect(!w.Logged("JournalLost") && !w.Logged("BadMarks") && !w.Logged("BadOrder"), "all that was stored is understood")
	w.Expect(len(linesOf(w, "RollHalted")) == 0, "no revision halts")
}

// twoByTwo puts a stateless pod and a member on each of two nodes.
func twoByTwo(w *world.World) {
	w.Deployment("web", 2, world.StartsIn(3*time.Second))
	w.StatefulSet("db", []string{a, b}, world.StartsIn(3*time.Second), world.ApartFrom("db"))
	w.MaxUnavailable("db", "1")
}

// One node is replaced, and the other is being drained under a raised maximum.
var _ = add("upgrade-2-group", embeddedOnly|compressed, func(w *world.World) {
	w.Env["ROLLER_CAN_INCREASE_MAX"] = "true"
	g := w.Group("general", a, b)
	g.Max = 2
	twoByTwo(w)
	upgradeFrom2(w, "group", func() { g.Release() })
	w.Finish()
	expectAllUnderstood(w)
	expectLaunchCount(w, 2)
	w.Says("RollFinished", "2 nodes replaced")
})

var _ = add("upgrade-2-pool", embeddedOnly|compressed, func(w *world.World) {
	k := w.Karpenter()
	p := k.NodePool("custom", a, b)
	twoByTwo(w)
	upgradeFrom2(w, "pool", p.Release)
	k.Finish()
	expectAllUnderstood(w)
	w.Expect(w.Logged("RollFinished", "2 nodes replaced") && len(k.Launches) == 1, "the recorded claim is used, and one more is created")
})

// The move was ordered by a command. One node has gone, its pods are starting in the receiver, and the other awaits a launch.
var _ = add("upgrade-2-move", embeddedOnly|compressed, func(w *world.World) {
	blue := w.Group("blue", a, b)
	twoByTwo(w)
	green := successorOf(w, blue)
	upgradeFrom2(w, "move", func() {
		blue.Empties()
		green.Want.Desired = 2
	})
	finishMove(w, blue)
	expectAllUnderstood(w)
	expectLaunchCount(w, 2)
})

// The pod is released from its ReplicaSet, and its successor is starting.
var _ = add("upgrade-2-start-first", embeddedOnly|compressed, func(w *world.World) {
	g := w.Group("general", a)
	w.Deployment("solo", 1, world.Annotation(startFirst, "true"), world.StartsIn(4*time.Second))
	w.MaxUnavailable("solo", "0")
	upgradeFrom2(w, "start-first", func() {
		staysUp(w, "solo")
		g.Release()
	})
	w.Expect(len(w.Pods("solo")) == 2, "the successor exists beside the pod")
	w.Finish()
	expectAllUnderstood(w)
	expectOwnPods(w, "solo", 1)
	expectMovesOf(w, "solo", 1)
	expectLaunchCount(w, 1)
})
