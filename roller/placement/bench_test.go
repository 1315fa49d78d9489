package placement_test

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"zoneroller/internal/cluster"
	"zoneroller/roller/placement"
	pt "zoneroller/roller/placement/placementtest"
)

// largeCluster has 30 pods a node, in workloads of 100. One node in fifty is cordoned and has an empty replacement.
func largeCluster(nodes int) *cluster.State {
	var b pt.Builder
	for n := range nodes {
		name, where := fmt.Sprint("node", n), string(rune('a'+n%3))
		if node := b.Node(name, where); n%50 == 0 {
			node.Spec.Unschedulable = true
			b.Node("for-"+name, where)
		}
		for i := range 30 {
			app := fmt.Sprintf("app%dx%d", i, n/100)
			pod := b.Pod(app+"-"+name, name)
			switch {
			case i < 3:
				b.Disk(pod.Name, where)
				pt.Mounts(pod.Name)(pod)
			case i < 8:
				pt.Apart(app, host)(pod)
			case i < 13:
				pt.Spread(zone)(pod)
			case i == 13:
				pt.Beside(fmt.Sprintf("app14x%d", n/100), host)(pod)
			}
		}
	}
	return b.State()
}

// BenchmarkPass proves every drain, and offers each of its pods for eviction.
func BenchmarkPass(b *testing.B) {
	for _, nodes := range []int{500, 5000} {
		b.Run(fmt.Sprint(nodes, "nodes"), func(b *testing.B) {
			state := largeCluster(nodes)
			for b.Loop() {
				m := placement.New(state)
				inFlight, evicted := m.InFlight(nil), 0
				for _, node := range state.Nodes {
					if !node.Cordoned() {
						continue
					}
					proof, refusal := m.Prove(placement.Drain{Node: node, Pods: node.Pods, Prefer: []types.NodeName{"for-" + node.Name}})
					if refusal != nil {
						b.Fatal(refusal)
					}
					for _, route := range proof.Routes {
						if len(route.After) == 0 && inFlight.Admit(route.Pod, nil) {
							evicted++
						}
					}
				}
				b.ReportMetric(float64(evicted), "evictions")
			}
		})
	}
}
