package scenarios

import (
	"zoneroller/test/world"
)

// Both replicas run on outdated nodes, so each is evicted, the leader by itself.
var _ = add("leader-drains-its-own-node", everywhere, func(w *world.World) {
	g := w.Group("general", a, b)
	w.StatefulSet("db", []string{a, b})
	w.Deploy(2)
	w.Await("a replica leads", func() bool { return w.Leader() != nil })
	first, writers := w.Leader(), onlyTheLeaderWrites(w)
	w.Settle()
	g.Release()
	w.Finish()
	w.Expect(w.MovesOf("zoneroller") == 2, "each replica is evicted once, not %d times in all", w.MovesOf("zoneroller"))
	w.Expect(writers[first] > 0 && len(writers) > 1, "the first leader begins the roll, and another ends it")
	w.Expect(w.AWS.Launched == 2, "the handover repeats no launch, but there were %d", w.AWS.Launched)
})

// The leader still reaches AWS, where no Lease could stop it.
var _ = add("leader-cut-off", embeddedOnly, func(w *world.World) {
	g := small(w)
	old, next := electOneOfTwo(w, g)
	writers := onlyTheLeaderWrites(w)
	awaitReplacement(w, g)
	old.Cut = true
	w.Await("the other replica leads", func() bool { return w.Leader() == next })
	before := writers[old]
	w.Await("it replaces a node", func() bool { return len(g.Outdated()) < 3 })
	old.Cut = false
	w.Finish()
	w.Expect(writers[old] == before && w.Leader() == next, "the old leader stands by when it is back")
	w.Expect(w.AWS.Launched == 3, "the handover repeats no launch, but there were %d", w.AWS.Launched)
})

// A write of the journal hangs in the network until another replica has taken over.
var _ = add("stale-leader-cannot-overwrite-the-journal", embeddedOnly, func(w *world.World) {
	g := small(w)
	old, next := electOneOfTwo(w, g)
	awaitReplacement(w, g)
	w.Intercept = func(r world.Request) world.Fate {
		if r.Replica != old || r.Action != "PUT configmaps" {
			return world.Delivered
		}
		old.Cut = true
		return world.Delayed
	}
	w.Await("the leader writes its journal", func() bool { return old.Cut })
	writers := onlyTheLeaderWrites(w)
	w.Await("the other replica leads", func() bool { return w.Leader() == next })
	w.Sleep(world.DelayTime)
	w.Finish()
	w.Expect(writers[old] == 0, "the late write is refused")
	w.Expect(w.AWS.Launched == 3, "the handover repeats no launch, but there were %d", w.AWS.Launched)
})

// electOneOfTwo starts two replicas, and then gives them a roll to do.
func electOneOfTwo(w *world.World, g *world.Group) (leader, standby *world.Replica) {
	w.Env["ROLLER_LEADER_ELECT"] = "true"
	w.Settle()
	leader = w.Start()
	w.Await("the first replica leads", func() bool { return w.Leader() == leader })
	standby = w.Start()
	w.Sleep(3 * w.Beat)
	g.Release()
	return leader, standby
}

// onlyTheLeaderWrites also counts each replica's writes.
func onlyTheLeaderWrites(w *world.World) map[*world.Replica]int {
	writers := map[*world.Replica]int{}
	w.OnWrite(func(r world.Request) {
		writers[r.Replica]++
		w.Expect(r.Replica == w.Leader(), "%s does not write without the Lease, as it did with %s", r.Replica.Name, r.Action)
	})
	return writers
}
