package pace

import (
	"fmt"
	"time"

	"github.com/samber/lo"

	"zoneroller/test/world"
)

// timing is stated in test/README.md.
var timing = world.RealTiming

const (
	databaseStops  = 15 * time.Second
	databaseStarts = time.Minute
	// soak is the default of ROLLER_SOAK.
	soak = 5 * time.Minute
)

var zones = []string{world.A, world.B, world.C}

// fleet is the shape of a cluster.
type fleet struct {
	name   string
	layout func(w *world.World, nodes int) roll
	// databases is how many there are for every 30 nodes.
	databases int
}

// roll is what a world with groups has in common with one with NodePools.
type roll interface {
	Begin() *world.Replica
	Finish()
}

var fleets = []fleet{
	{"stateless", oneGroup, 0},
	{"databases", oneGroup, 3},
	{"nodepool", onePool, 3},
	{"zonal-groups", groupPerZone, 3},
	{"dense", oneGroup, 7},
	{"dense-zonal", groupPerZone, 7},
}

func spread(nodes int) []string {
	return lo.Times(nodes, func(i int) string { return zones[i%len(zones)] })
}

func oneGroup(w *world.World, nodes int) roll {
	w.Group("general", spread(nodes)...)
	return w
}

func onePool(w *world.World, nodes int) roll {
	// A claim's boot is counted from the end of its launch, and an instance's from the start.
	w.Timing.Boot -= timing.Pending
	k := w.Karpenter()
	k.NodePool("general", spread(nodes)...)
	return k
}

func groupPerZone(w *world.World, nodes int) roll {
	for _, zone := range zones {
		g := w.Group("general-" + zone)
		g.Zones = []string{zone}
		g.Grow(lo.RepeatBy(nodes/len(zones), func(int) string { return zone })...)
	}
	return w
}

// deploy adds the databases, of three members each, and for every five nodes a Deployment of ten pods.
// Together they request about half of the CPU.
func (f fleet) deploy(w *world.World, nodes int) (pods int) {
	for i := range f.databases * nodes / 30 {
		name := fmt.Sprint("db", i)
		w.StatefulSet(name, zones, world.CPU("1"), world.StartsIn(databaseStarts), world.ExitsIn(databaseStops))
		w.MaxUnavailable(name, "1")
		pods += len(zones)
	}
	for i := range nodes / 5 {
		name := fmt.Sprint("web", i)
		w.Deployment(name, 10, world.CPU("750m"))
		w.MaxUnavailable(name, "25%")
		pods += 10
	}
	return pods
}

// floor is the larger of the boots alone, and the first boot with the restarts of one database. One soak is added to it.
func (f fleet) floor(nodes int) time.Duration {
	boot, surge := timing.Boot+timing.Driver, (nodes+9)/10
	boots := boot * time.Duration(1+(nodes-1+surge-1)/surge)
	if f.databases == 0 {
		return boots + soak
	}
	restart := databaseStops + timing.Detach + timing.Attach + databaseStarts
	return max(boots, boot+restart*time.Duration(len(zones))) + soak
}
