// Package turn says which node is next, and whether a step may go on now. It stores nothing.
//
// Nodes with hurt pods go first, then those with deadlines. After those come nodes with pods that are down, and then
// the oldest revision. Stateful nodes go early, a primary late, and the roller's own node last. A primary does not wait
// for a replica that is blocked or held. Until one node of a revision has been usable, only one is launched.
//
// One node of a quorum is cordoned at a time, since a cordon alone sets off a switchover with some operators. Nodes
// with zonal volumes are drained in one zone at a time, across all groups.
//
// ROLLER_MAX_DRAINING also counts the nodes that are NotReady or cordoned by others, and a paused group's cordoned
// ones. A slow node, which only waits for a job, a long shutdown, a stuck pod or volume, or another target for a
// Service, does not count. It frees its place in the surge too, as far as the group's maximum allows.
//
// A node with no pod behind a Service with externalTrafficPolicy Local leaves the load balancers as its replacement is
// launched, so that the delay passes during the boot. At most a third of a zone's targets are out early. None is before
// the revision is proven and soaked, or with ROLLER_MAX_DRAINING, and any hold puts them back.
package turn
