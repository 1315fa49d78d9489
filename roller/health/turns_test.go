package health_test

import (
	"testing"

	"zoneroller/internal/cluster"
	"zoneroller/roller/health"
	pt "zoneroller/roller/placement/placementtest"
)

// The StatefulSet cache is of the installation shop, and asks whether it has to wait for db.
func TestStatefulSetsOfOneInstallationTakeTurns(t *testing.T) {
	for _, c := range []struct {
		rule, installation string
		trip               health.Trip
		waits              bool
	}{
		{"one waits while a member of the other is on its way", "shop", health.Trip{Ready: 1}, true},
		{"and while that is Ready, but not yet available", "shop", health.Trip{Ready: 1, Back: noon}, true},
		{"not while its eviction is refused", "shop", health.Trip{Ready: 1, Refusal: "no"}, false},
		{"not for one that was down before", "shop", health.Trip{}, false},
		{"not for another installation", "blog", health.Trip{Ready: 1}, false},
	} {
		t.Run(c.rule, func(t *testing.T) {
			of := func(installation string) pt.Option {
				return func(p *cluster.Pod) { p.Labels["app.kubernetes.io/instance"] = installation }
			}
			var b pt.Builder
			b.Node("node", "a")
			cache, db := b.Pod("cache-0", "node", inSet, of("shop")), b.Pod("db-0", "node", inSet, of(c.installation))
			ws := health.Of(b.State())
			c.trip.Workload = ws.ID(db)
			ws.Add(&c.trip)
			if got := ws.AwaitsTurn(ws.Owning(cache)); got.Holds() != c.waits {
				t.Errorf("it waits for %q, want a wait: %t", got, c.waits)
			}
			if ws.Drop(&c.trip); ws.AwaitsTurn(ws.Owning(cache)).Holds() {
				t.Error("it waits for a trip that is no longer followed")
			}
		})
	}
}
