package scenarios

import (
	"slices"
	"time"

	core "k8s.io/api/core/v1"

	"zoneroller/test/world"
)

// The gateway is pinned to nothing, so only its budget tells that it waits for its clients.
var _ = add("budget-opens-once-neighbours-have-left", embeddedOnly, func(w *world.World) {
	const interval = 5 * time.Second
	w.Env["ROLLER_INTERVAL"] = interval.String()
	node := w.Group("general", a).Instances[0].Node
	w.Deployment("client", 2)
	w.Deployment("gateway", 1, evictedFirst)
	w.Shut("gateway")
	w.Begin()
	w.Await("the node is cordoned", func() bool { return nodeIsCordoned(w, node) })
	w.Holds(2*interval - time.Second)
	w.Await("the clients have left", func() bool {
		return !slices.ContainsFunc(w.Pods("client"), func(p *core.Pod) bool { return p.Spec.NodeName == node })
	})
	w.MaxUnavailable("gateway", "1")
	w.Finish()
	w.Expect(!w.Logged("DrainTimeout"), "one drain suffices")
})

var _ = add("shut-budget-is-remembered", embeddedOnly|compressed, func(w *world.World) {
	w.Limits.Wait = 2 * time.Hour
	node := zonalGroup(w, "general").Instances[0].Node
	w.Deployment("vault", 1, evictedFirst)
	w.Shut("vault")
	w.Deployment("client", 2)
	w.Begin()
	w.Says("DrainTimeout")
	expectMovesOf(w, "client", 2)
	w.Clean()
	w.Await("the clients are back, since the replacement is returned", w.Healthy)
	moved, launched := len(w.Moves), w.AWS.Launched
	w.Await("it is tried twice more", func() bool { return w.AWS.Launched == launched+2 && nodeIsCordoned(w, node) })
	w.Holds(10 * w.Beat)
	w.Expect(len(w.Moves) == moved, "no neighbour moves in vain again")
	succeeds(w, "resume", "general")
	w.Expect(w.Until(w.AWhile(), func() bool { return len(w.Moves) > moved }), "an order to resume has them move")
	w.MaxUnavailable("vault", "1")
	w.Finish()
})
