// Package capacity keeps the books of one group's desired capacity: how much of it the roller has borrowed, and so
// whether a termination may decrement it. Which instance goes is not its concern.
//
// Desired capacity does not say who changed it. The ledger knows what the roller's own writes should have left there,
// and puts every difference down to someone else:
//
//   - A rise that unschedulable pods explain, at one node each, is cluster-autoscaler adding to a size that it read
//     earlier. The group's own size grows by the most that it may have added.
//   - Any other rise is an owner's absolute size. The group ends at it, and nothing is owed.
//   - A fall, with as many nodes gone that the autoscaler had tainted, is a scale-down. What is borrowed is still owed.
//   - A fall, with as many other instances gone, is a termination with a decrement. It repays first.
//   - Any other fall is an absolute size. The roller drains the surplus before it lifts protection.
//   - Such a fall, to no less than the group had within ROLLER_READ_LAG, may be a stale write. Desired capacity is
//     raised to cover the nodes with pods, and no further.
//   - An instance that no known size accounts for shows a rise and a fall between two reads. The fall is an absolute size.
//   - A reading that is older than the roller's last write books nothing.
//
// A change that reads two ways is read in the way that leaves the group larger, by at most what was borrowed then, and
// the warning Resized gives both sizes. There is no compare-and-set, so three writes cannot be seen for what they are:
// one of the value that the last read showed; one that the roller's own raise overwrites; and one for a size between
// the group's own and the borrowed one, if an instance goes before the next read.
//
// A termination whose answer was lost is repeated only after the lag, and if a fresh read still lists the instance. A
// raise whose answer was lost is repeated until it has one, whenever a fresh read shows the old value, since an
// autoscaler's raise would pass for it meanwhile.
package capacity
