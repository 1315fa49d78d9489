package cluster

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/types"
)

// nodeTable keeps the nodes in order, with nothing on them.
type nodeTable struct {
	sorted []*Node
	// places is nil once a node has come, gone or learnt its machine.
	places *places
	// written holds nodes as this process last wrote them, until the watch has caught up.
	written map[types.NodeName]*Node
}

// places says where each node is in a sorted list. It is never changed.
type places struct {
	byName    map[types.NodeName]int
	byMachine map[Machine]int
}

func (t *nodeTable) find(name types.NodeName) (int, bool) {
	return slices.BinarySearchFunc(t.sorted, name, func(n *Node, name types.NodeName) int { return cmp.Compare(n.Name, name) })
}

func (t *nodeTable) Put(n *Node) bool {
	i, found := t.find(n.Name)
	if !found || t.sorted[i].Object.Spec.ProviderID != n.Object.Spec.ProviderID {
		t.places = nil
	}
	if !found {
		t.sorted = slices.Insert(t.sorted, i, n)
	}
	t.sorted[i] = n
	return true
}

func (t *nodeTable) Drop(n *Node) bool {
	i, found := t.find(n.Name)
	if found {
		t.sorted, t.places = slices.Delete(t.sorted, i, i+1), nil
	}
	return found
}

func (t *nodeTable) Empty() { t.sorted, t.places = nil, nil }

func (t *nodeTable) wrote(n *Node) {
	if t.written == nil {
		t.written = map[types.NodeName]*Node{}
	}
	t.written[n.Name] = n
}

// snapshot returns copies, which lie side by side since most passes go through them all.
func (t *nodeTable) snapshot() ([]*Node, *places) {
	if t.places == nil {
		t.places = placesOf(t.sorted)
	}
	copies, nodes := make([]Node, len(t.sorted)), make([]*Node, len(t.sorted))
	for i, n := range t.sorted {
		copies[i], nodes[i] = *n, &copies[i]
	}
	for name, own := range t.written {
		if i, found := t.places.byName[name]; found && Newer(own.Object.ResourceVersion, copies[i].Object.ResourceVersion) {
			copies[i] = *own
		} else {
			delete(t.written, name)
		}
	}
	return nodes, t.places
}

func placesOf(nodes []*Node) *places {
	p := &places{make(map[types.NodeName]int, len(nodes)), make(map[Machine]int, len(nodes))}
	for i, n := range nodes {
		p.byName[n.Name], p.byMachine[MachineOf(n.Object.Spec.ProviderID)] = i, i
	}
	delete(p.byMachine, "")
	return p
}
