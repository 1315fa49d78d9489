package world

import "k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

// Adopt creates a claim of the pool as an earlier release of the roller did.
func (p *NodePool) Adopt(w *World, claim *unstructured.Unstructured) {
	owners := claim.GetOwnerReferences()
	owners[0].UID = nodePools.Named(w, p.Name).GetUID()
	claim.SetOwnerReferences(owners)
	nodeClaims.Create(w, claim)
}
