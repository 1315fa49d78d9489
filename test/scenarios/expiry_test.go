package scenarios

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/samber/lo"

	"zoneroller/test/world"
)

var large = flag.Bool("large", false, "also play the scenarios of hundreds of nodes")

// expireTogether is a pool whose nodes were all born at once. The roller starts when so much of their life is left.
func expireTogether(nodes int, life, left time.Duration) func(*world.World) {
	return func(w *world.World) {
		k := w.Karpenter()
		p := k.NodePool("custom")
		p.Patch(fmt.Sprintf(`{"template": {"spec": {"expireAfter": %q}}}`, fmt.Sprint(life.Hours(), "h")))
		w.Sleep(time.Second)
		p.Grow(lo.Times(nodes, func(n int) string { return abc[n%len(abc)] })...)
		w.Deployment("web", nodes, world.CPU("3"))
		w.Settle()
		old := lo.KeyBy(p.Claims(), func(c world.NodeClaim) string { return c.Name })
		expiry := p.Claims()[0].Expires()
		sleepUntil(w, expiry.Add(-left))
		w.Start()
		for len(k.Removed) == 0 && lo.SomeBy(p.Claims(), func(c world.NodeClaim) bool { return lo.HasKey(old, c.Name) }) {
			w.Sleep(5 * time.Minute)
		}
		w.Note("the last old claim has gone, %s before its expiry", time.Until(expiry))
		w.Expect(len(k.Removed) == 0, "Karpenter removes no node, not %d", len(k.Removed))
		k.Finish()
		w.Expect(len(k.Launches) == nodes && w.MovesOf("web") == nodes, "each node is replaced once, not with %d claims and %d evictions", len(k.Launches), w.MovesOf("web"))
	}
}

// The last tenth of so short a life leaves no margin, so the roll has to begin before it.
var _ = add("pool-expires-together", embeddedOnly, expireTogether(18, 8*time.Hour, 3*time.Hour))

func TestLargePoolExpiresTogether(t *testing.T) {
	if !*large {
		t.Skip("it is slow; pass -large")
	}
	virtual(t, expireTogether(300, 5*aDay, 30*time.Hour))
}
