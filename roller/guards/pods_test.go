package guards_test

import (
	"testing"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/internal/orders"
	"zoneroller/roller/fleet"
	"zoneroller/roller/guards"
	"zoneroller/roller/turn/turntest"
)

func TestWhatBecomesOfAReleasedPod(t *testing.T) {
	const serves, handedBack, evicted = "it serves on", "it is handed back", "it is evicted"
	draining := func(s *scene) { s.Step("old", fleet.Draining) }
	scaledToZero := func(s *scene) { s.ReplicaSets = nil }
	for _, c := range []struct {
		rule  string
		given []func(*scene)
		want  string
	}{
		{"a drain stands behind it", with(draining), serves},
		{"its step or its journal is gone", nil, handedBack},
		{"its drain has been given up", with(func(s *scene) { s.Step("old", fleet.Recovering) }), handedBack},
		{"it is to be evicted first after all", with(func(s *scene) {
			s.Step("old", fleet.Draining, func(w *fleet.Work) { w.Drain.EvictFirst = []types.UID{"web-1"} })
		}), handedBack},
		{"another installation has released it", with(func(s *scene) { s.Pods[0].Release.Owner = "elsewhere" }), serves},
		{"no ReplicaSet would take it back", with(scaledToZero), evicted},
		{"its drain will see to that", with(scaledToZero, draining), serves},
		{"but not in a pause", with(scaledToZero, draining, func(s *scene) { s.Mode(orders.Pause) }), evicted},
	} {
		t.Run(c.rule, func(t *testing.T) {
			p := turntest.Play(append(with(func(s *scene) {
				s.Outdated("old", "a")
				s.Sole("web-1", "old", turntest.Released)
			}), c.given...)...)
			got := serves
			for _, restore := range guards.Restores(p.Fleet.Fleet, p.Turns.Decisions) {
				got = lo.Ternary(restore.Evict, evicted, handedBack)
			}
			turntest.Equal(t, "the pod", got, c.want)
		})
	}
}
