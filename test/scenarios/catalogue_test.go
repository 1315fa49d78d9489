package scenarios

import (
	"zoneroller/test/account"
	"zoneroller/test/world"
)

type scenario struct {
	name string
	play func(*world.World)
	traits
}

type traits int

const (
	// everywhere runs on both control planes.
	everywhere traits = 0
	// embeddedOnly needs virtual time, or shows nothing that depends on Kubernetes.
	embeddedOnly traits = 1 << iota
	// crashed is also played once for each of its writes, with a kill after that write.
	crashed
	// compressed is about races of a second or two, or replays a recording, and so has the compressed pace on either plane.
	compressed
	// realPace keeps the real pace in the crash test, which otherwise has the compressed one.
	realPace
)

var catalogue []scenario

// add is called from a package-level declaration, so that a file of scenarios stands alone.
func add(name string, t traits, play func(*world.World)) scenario { //nolint:unparam // a declaration needs a value
	s := scenario{name, play, t}
	if t&compressed != 0 {
		s.play = compress(play)
	}
	catalogue = append(catalogue, s)
	return s
}

func compress(play func(*world.World)) func(*world.World) {
	return func(w *world.World) {
		w.Compress()
		play(w)
	}
}

const a, b, c = world.A, world.B, world.C

var abc = []string{a, b, c}

// small is three nodes in three zones, with a web tier and a three-member database.
func small(w *world.World) *world.Group {
	g := w.Group("general", abc...)
	webAndDatabase(w)
	return g
}

func webAndDatabase(w *world.World) {
	w.Deployment("web", 6)
	w.MaxUnavailable("web", "2")
	w.StatefulSet("db", abc)
	w.MaxUnavailable("db", "1")
}

// lopsided has its only node, and a volume, in the zone that the group would pick last.
func lopsided(w *world.World) *world.Group {
	g := w.Group("general", c)
	g.Max = 6
	w.Disk("data", c)
	w.Deployment("store", 1, world.Claim("data"))
	return g
}

// awaitReplacement returns the first up-to-date instance, as soon as it is launched.
func awaitReplacement(w *world.World, g *world.Group) *account.Instance {
	w.Await("a replacement is launched", func() bool { return len(g.Current()) > 0 })
	return g.Current()[0]
}
