package world

import (
	"net/http"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Replay sends the API server a write that an earlier release of the roller made. The judge does not see it.
func (w *World) Replay(r *http.Request) *http.Response {
	w.Note("the old release sends %s %s", r.Method, r.URL.Path)
	return lo.Must(w.plane.api().RoundTrip(r))
}

// Adopt creates a claim of the pool as an earlier release of the roller did.
func (p *NodePool) Adopt(w *World, claim *unstructured.Unstructured) {
	owners := claim.GetOwnerReferences()
	owners[0].UID = nodePools.Named(w, p.Name).GetUID()
	claim.SetOwnerReferences(owners)
	nodeClaims.Create(w, claim)
}
