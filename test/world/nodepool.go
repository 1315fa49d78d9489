package world

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/samber/lo"

	"zoneroller/test/kube"
)

// NodePool is a Karpenter NodePool, with what its owners expect of it.
type NodePool struct {
	Name string
	// Size is how many nodes a finished roll must leave. Grow keeps it up to date.
	Size int
	// Unmanaged pools are not expected to roll.
	Unmanaged bool

	karpenter *Karpenter
	releases  int
}

const poolSpec = `{"spec": {
	"disruption": {"consolidationPolicy": "WhenEmpty", "consolidateAfter": "Never", "budgets": [{"nodes": "0", "reasons": ["Drifted"]}, {"nodes": "100%%"}]},
	"template": {
		"metadata": {"labels": {"pool": %q, "release": "0"}},
		"spec": {"nodeClassRef": %s, "expireAfter": "720h", "requirements": [{"key": "karpenter.sh/capacity-type", "operator": "In", "values": ["on-demand"]}]}}}}`

// NodePool creates a pool whose drift is left to the roller, selects it in Env, and gives it a node
// in each of zones. Its nodes are labelled pool=name. To shape the pool first, call Grow later.
func (k *Karpenter) NodePool(name string, zones ...string) *NodePool {
	w, p := k.world, &NodePool{Name: name, karpenter: k}
	k.pools = append(k.pools, p)
	w.Env["ROLLER_NODEPOOLS"] = strings.TrimPrefix(w.Env["ROLLER_NODEPOOLS"]+","+name, ",")
	nodePools.Create(w, newCustom(nodePools, name, poolSpec, name, toJSON(k.class)))
	w.Await("NodePool "+name+" is ready", func() bool { return decodeAs[poolView](p.object()).ready() })
	p.Grow(zones...)
	return p
}

// Grow gives an empty pool a node in each of zones.
func (p *NodePool) Grow(zones ...string) {
	p.Size += len(zones)
	p.karpenter.host.provision(p, zones)
	w := p.karpenter.world
	w.Await("the nodes of "+p.Name+" take pods", func() bool {
		return p.Size == lo.CountBy(p.Claims(), func(c NodeClaim) bool {
			n := kube.Nodes.Named(w, c.Status.NodeName)
			return c.Is(Initialized) && n != nil && n.Labels[DriverZone] != "" && len(n.Spec.Taints) == len(c.Spec.Taints)
		})
	})
}

// Patch merges JSON into the pool's spec, as kubectl patch does.
func (p *NodePool) Patch(spec string) {
	w := p.karpenter.world
	w.Note("someone patches NodePool %s with %s", p.Name, spec)
	nodePools.Edit(w, p.object(), func(raw custom) { merge(raw, `{"spec": %s}`, spec) })
}

// Release changes the pool's template, so that its nodes drift.
func (p *NodePool) Release() {
	p.releases++
	p.Patch(fmt.Sprintf(`{"template": {"metadata": {"labels": {%q: %q}}}}`, releaseLabel, p.release()))
}

// Claims returns the pool's claims, by name.
func (p *NodePool) Claims() []NodeClaim {
	return lo.Filter(p.karpenter.claims(), func(c NodeClaim, _ int) bool { return c.Labels[poolLabel] == p.Name })
}

// Outdated returns the claims that have drifted, or are about to.
func (p *NodePool) Outdated() []NodeClaim { return lo.Filter(p.Claims(), p.outdated) }

// Current returns the other claims.
func (p *NodePool) Current() []NodeClaim { return lo.Reject(p.Claims(), p.outdated) }

// NodeIn returns the name of one of the pool's nodes in a zone, or nothing.
func (p *NodePool) NodeIn(zone string) string {
	c, _ := lo.Find(p.Claims(), func(c NodeClaim) bool { return c.Zone() == zone })
	return c.Status.NodeName
}

func (p *NodePool) outdated(c NodeClaim, _ int) bool {
	return c.Labels[releaseLabel] != p.release() || c.Is(Drifted)
}

func (p *NodePool) release() string { return strconv.Itoa(p.releases) }

func (p *NodePool) object() custom { return nodePools.Named(p.karpenter.world, p.Name) }

func (p *NodePool) leftovers() (found []string) {
	claims := p.Claims()
	if len(claims) != p.Size {
		found = append(found, fmt.Sprintf("%s has %d claims, not %d", p.Name, len(claims), p.Size))
	}
	for _, c := range claims {
		if c.marked() {
			found = append(found, fmt.Sprintf("claim %s has the annotations %v", c.Name, c.Annotations))
		}
	}
	return found
}
