package scenarios

import (
	"strings"
	"time"

	core "k8s.io/api/core/v1"

	"zoneroller/test/kube"
	"zoneroller/test/world"
)

func awaitBlamed(w *world.World, kind, name string, words ...string) {
	var found []*core.Event
	w.Await("an Event is on "+name, func() bool {
		found = kube.Events.Where(w, func(e *core.Event) bool {
			return e.Reason == "BlocksNode" && e.InvolvedObject.Kind == kind && e.InvolvedObject.Name == name
		})
		return len(found) > 0
	})
	w.Expect(found[0].Namespace == world.Namespace && found[0].InvolvedObject.UID != "", "kubectl describe finds it: %+v", found[0].InvolvedObject)
	expectWords(w, found[0].Message, words...)
}

var _ = add("owners-are-told-what-blocks", embeddedOnly, func(w *world.World) {
	w.Group("general", abc...)
	w.Deployment("vault", 1, evictedFirst, world.NodeAffinity(core.LabelTopologyZone, c))
	w.MinAvailable("vault", "1")
	w.Deployment("cache", 1, world.EmptyDir("data"), world.NodeAffinity(core.LabelTopologyZone, a))
	w.Deployment("gateway", 1, evictedFirst, world.NodeAffinity(core.LabelTopologyZone, b))
	w.Shut("gateway")
	w.Begin()
	w.Sleep(w.AWhile())
	awaitBlamed(w, "Pod", w.Pods("cache")[0].Name, "emptyDir", "annotate the pod")
	awaitBlamed(w, "Pod", w.Pods("gateway")[0].Name, "is refused")
	awaitBlamed(w, "PodDisruptionBudget", "gateway-max", "relax the PodDisruptionBudget")
	awaitBlamed(w, "PodDisruptionBudget", "vault-min", "allows no eviction")
})

var _ = add("an-undrained-termination-is-on-record", embeddedOnly, func(w *world.World) {
	g := inThreeZones(w, "general")
	w.Timing.Shutdown = 10 * time.Second
	w.Settle()
	w.Start()
	w.Sleep(w.AWhile())
	lost := g.Instances[0]
	w.Lose(lost)
	w.Says("Undrained", lost.Node, "2 pods")
	w.Sleep(w.AWhile())
	record := succeeds(w, "history")
	w.Expect(strings.Count(record, "NodeLost") == 1 && strings.Contains(record, lost.Node), "the history has it once:\n%s", record)
})
