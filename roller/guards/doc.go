// Package guards decides what is changed on a group and its nodes for the length of a roll, and changes it back.
//
// Guards are asserted on every pass, and lifted whenever no step is in flight and none can start. While the steps only
// wait for jobs, or are paused, just their nodes and replacements are kept from the autoscaler.
//
//   - A group protects new instances at launch, because the roller cannot protect one before it is in service, nor
//     while the roller is down. A managed node group is not asked to.
//   - Protection is lifted only ROLLER_READ_LAG after the roller's last addition, on a fresh read without a surplus. An
//     instance that is launched as the roll ends loses it once it is in service.
//   - A raised maximum is restored only if it is still the roller's value, and once desired capacity fits under it,
//     even long after the roll. While pods are unschedulable, what the roll does not use is taken back at once.
//   - AZRebalance stays suspended while it would terminate a node, even after a cleanup. Before that, the roller tries
//     to even the zones by draining nodes without zonal volumes.
//   - No guard stays in the way of someone whom the roller waits for. All go at once when the group's stack or node
//     group is being deleted. During an update or a refresh they go once the roll is undone, even over a surplus.
package guards
