package scenarios

import (
	_ "embed"
	"encoding/json"
	"maps"
	"slices"

	"github.com/samber/lo"
	core "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"zoneroller/test/kube"
	"zoneroller/test/world"
)

// poolLaunching is what release 0.2.0 had stored when it was killed, with a pool's first replacement booting.
//
//go:embed testdata/pool-launching.json
var poolLaunching []byte

var _ = add("upgrade-pool-launching", embeddedOnly, func(w *world.World) {
	var recorded struct {
		Claim     unstructured.Unstructured
		ConfigMap core.ConfigMap
		Marks     map[string]recordedMarks
	}
	lo.Must0(json.Unmarshal(poolLaunching, &recorded))
	k, p := storePool(w, b, c)
	w.Settle()
	p.Release()
	sleepUntil(w, utc("2000-01-01 00:05"))
	p.Adopt(w, &recorded.Claim)
	kube.ConfigMaps.Create(w, &recorded.ConfigMap)
	for node, m := range recorded.Marks {
		kube.Nodes.Edit(w, kube.Nodes.Named(w, node), func(n *core.Node) {
			n.Annotations = lo.Assign(n.Annotations)
			maps.Copy(n.Annotations, m.Annotations)
			n.Spec.Taints = slices.Concat(n.Spec.Taints, m.Taints)
		})
	}
	w.Start()
	k.Finish()
	w.Expect(!w.Logged("JournalLost"), "the journal opens")
	w.Expect(slices.ContainsFunc(p.Current(), func(c world.NodeClaim) bool { return c.Name == recorded.Claim.GetName() }), "the recorded claim is used")
	w.Expect(len(p.Claims()) == 2 && w.MovesOf("store") == 2, "each node is replaced once")
})
