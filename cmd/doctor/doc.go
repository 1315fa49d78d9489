// Package doctor answers "will it work here?", with the rights of whoever asks.
//
// A check has passed, has failed with a remedy, or is not checkable. By topic, it fails when:
//
//   - settings: a setting or an override would hold rolls, or no group matches.
//   - kubernetes-rights: a right is missing.
//   - access: the group, its template or its instances cannot be read.
//   - free-to-roll: something else is at work, a process is suspended, or a pool's drift budget is open.
//   - nodes: none of the group's instances is a node of this cluster.
//   - tag: the group lacks zoneroller/managed=true.
//   - room: the maximum, or a pool's limits, allow no replacement.
//   - addresses: a zone's subnets have no free address.
//   - launch: a dry run of RunInstances, or of a NodeClaim, is refused.
//
// Auto Scaling's writes have no dry run, so a trial makes them. It raises a roll's guards, launches one instance in the
// fullest zone, waits until its node is usable (trial), and returns it (returned). Only pods that have landed there
// meanwhile are evicted. The launch-* topics say how LaunchInstances behaved, beside the assumptions in test/README.md.
// The output holds no credentials, but AWS's messages may name the account and the role.
//
// A running service conducts the trial under its own role, and otherwise the command does. Nothing is launched if
// another check of the group has failed, or while it is paused or being rolled. The loan is in the journal, so after an
// interruption the service or a cleanup returns what is left.
package doctor
