package simulation

import (
	"math/rand/v2"
	"testing"

	"github.com/samber/lo"
	core "k8s.io/api/core/v1"

	"zoneroller/cmd/cli"
	"zoneroller/test/account"
	"zoneroller/test/world"
)

// roll is one seed's run. The seed fixes the cluster, the faults, and how goroutines interleave.
type roll struct {
	*world.World
	seed uint64
	dice
	// luck decides the fate of requests, so that their number does not change what dice rolls.
	luck dice
	// hasPool and hasFieldCase are rolled apart too, so that a new case changes no seed that has none.
	hasPool, hasFieldCase bool
	// isExodus orders a move or a removal in place of a roll.
	isExodus bool

	groups   []*group
	pool     *pool // or nil
	homes    []home
	replicas []*world.Replica
	// immovable holds the workloads whose evictions are never accepted.
	immovable map[string]bool
	// troubled holds those that have been kept from recovering by no fault of the roller's, and so may be halted over.
	troubled map[string]bool
	// strayed holds those that have had a pod on a bad image, with its group.
	strayed map[string]*group
	// failedLate holds those that have had a pod fail on one.
	failedLate map[string]bool
	// onBegin runs once the groups have their new versions, before the roller acts.
	onBegin []func()
	cures   []cure
	// resumed and retargeted are set once anything has been.
	resumed, retargeted bool
	controls
	when
	weather
	losses
	end   ending
	tally tally
}

func newRoll(seed uint64) *roll {
	stream := func(n uint64) dice { return dice{rand.New(rand.NewPCG(seed, n))} }
	extras := stream(3)
	return &roll{
		seed: seed, when: newWhen(stream(4)), failedLate: map[string]bool{},
		dice: stream(1), luck: stream(2), hasPool: extras.chance(12), hasFieldCase: extras.chance(*cases), isExodus: extras.chance(*moves),
		immovable: map[string]bool{}, troubled: map[string]bool{}, strayed: map[string]*group{},
		losses: losses{robbed: map[string]int{}}, tally: newTally(),
	}
}

func (r *roll) run(t *testing.T) world.Outcome {
	return world.Seeded(t, r.seed, cli.Main, lo.Ternary(r.isExodus, r.playExodus, r.play))
}

func (r *roll) play(w *world.World) {
	r.World = w
	r.setPace()
	r.buildCluster()
	r.buildWorkloads()
	r.setControls()
	r.setWhen()
	r.Note("settings: %v", r.Env)
	r.watch()
	r.begin()
	r.storm(r.faults())
	r.calm()
	r.conclude(r.objection)
}

func (r *roll) watch() {
	r.watchControls()
	r.watchPardons()
	for _, g := range r.groups {
		r.tendZones(g)
	}
	r.OnEviction(func(*core.Pod) { r.tally.Evictions++ })
	r.OnTermination(func(i *account.Instance, by account.Actor) {
		if by == account.Caller && i.Outdated() {
			r.tally.Replaced++
		}
	})
	r.OnWrite(func(q world.Request) {
		if q.Action == "DELETE nodeclaims" {
			r.tally.Replaced++
		}
	})
}

func (r *roll) begin() {
	begin := r.Begin
	if r.pool != nil {
		begin = r.pool.karpenter.Begin
	}
	r.replicas = append(r.replicas, begin())
	if r.Env["ROLLER_LEADER_ELECT"] == "true" {
		r.replicas = append(r.replicas, r.Start())
	}
	for _, do := range r.onBegin {
		do()
	}
}

type dice struct{ *rand.Rand }

func (d dice) chance(percent int) bool   { return d.IntN(100) < percent }
func (d dice) between(low, high int) int { return low + d.IntN(high-low+1) }

func oneOf[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }
