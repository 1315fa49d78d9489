package guards

import (
	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/drain/marks"
	"zoneroller/internal/cluster"
)

// maxMarks keeps a pass short. The next pass follows at once, woken by these very changes.
const maxMarks = 200

// Node is the marks that a node should have.
type Node struct {
	marks.Wanted
	// Urgent is true when a step waits for them.
	Urgent bool
	// Leave is true for a node that is not to be touched.
	Leave bool
}

// Mark compares every node with the marks that it should have. That also sweeps up what an earlier process left.
func Mark(
	nodes []*cluster.Node, records marks.Reader, owner string, wanted map[types.NodeName]Node, mayMark func(*cluster.Node) bool,
) []marks.Change {
	var urgent, routine []marks.Change
	for _, node := range nodes {
		want, wants := wanted[node.Name]
		list := &routine
		if want.Urgent || want.Steer != "" || node.Cordoned() || marks.Steered(node.Object) {
			list = &urgent
		}
		if len(*list) >= maxMarks || want.Leave || !wants && !marks.Marked(node.Object) {
			continue
		}
		if to := records.Set(node.Object, owner, want.Wanted); to != nil && mayMark(node) {
			*list = append(*list, marks.Change{From: node.Object, To: to})
		}
	}
	return lo.Slice(append(urgent, routine...), 0, maxMarks)
}
