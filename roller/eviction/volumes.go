package eviction

// Volumes finds the bound PersistentVolumes that depend on a node, whether or not a pod uses them.
// The zero value is ready for one state, which it indexes on first use.
type Volumes struct {
	// local is by what the volumes call their node. Those whose node is unknown are under the empty name.
	local map[string][]bound
	// zonal has the first volume for each list of zones.
	zonal map[string]zonal
}

type bound struct{ volume, claim string }

type zonal struct {
	bound
	zones []string
}
