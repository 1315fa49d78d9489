// Package placement answers "where would these pods go, and if nowhere, why?" as kube-scheduler would.
//
// It does no I/O and never changes the state that it is given. Nothing in it is safe for concurrent use.
// The models of one cache's states share their namespaces' indexes, so no two may be used at once.
//
// # What is judged
//
// The default filters of kube-scheduler 1.34: requests, with init containers, sidecars and overhead; node selectors,
// affinity and taints; required pod affinity and anti-affinity; DoNotSchedule spread; host ports; bound volumes,
// unbound and ephemeral claims; and attach limits, counting attachments that no pod uses. A refusal counts each node
// under its first cause, with lack of room last, so its counts can differ from the scheduler's. It is stricter on
// purpose:
//
//   - A destination is Ready and not cordoned, whatever the pod tolerates.
//   - It has registered the CSI drivers of the pod's volumes.
//   - Pods that share a ReadWriteOnce volume go to one node.
//   - A terminating pod satisfies nobody's affinity.
//
// Preemption is never counted on, and a nominated pod keeps its room. Scoring is ignored, so any feasible node may be
// chosen. CSIStorageCapacity, extenders, profiles, changes by admission, and inline volumes other than ephemeral claims
// are not seen. A pod with another scheduler, a scheduling group, resource claims or a feature that nodes declare is
// unjudged: it has to fit on a replacement of its node with 95% of the CPU, memory and extended resources. The search
// is greedy, with bounded backtracking, and can refuse a very tight packing that exists.
//
// # Future nodes and pods
//
// A node that is not launched yet is predicted from an existing one and the group's template, with its DaemonSets' pods
// and the EBS driver's zone labels. Transient taints are left out, and so are those that a pod running there cannot
// bear, which were set by hand. With no node to go by, the size is unlimited and the architecture amd64, unless the
// template says. The proof is repeated on the real node.
//
// The proof is for the pod that the controller will create. A StatefulSet's outdated member has the present template,
// unless it is below the partition. A pod that was resized in place has the larger of its two sizes. Any other has its
// own spec. A pinned pod is no part of the proof.
//
// # Room and order
//
// All drains of a pass share one model. Pending pods take their room first, by priority, and each proof reserves its
// own. Pods go to their node's replacements, then to up-to-date nodes, and to outdated ones last. The scheduler may
// choose otherwise, so the most constrained pods go first, and an eviction goes ahead only if every pod in flight, and
// each earlier one, has a node wherever the others land. That work grows with the square of the pods in flight, which
// are therefore capped.
//
// Pods that are tied move as a unit. Under required affinity the free pod goes first, and the other once it has landed.
// Pods that share a ReadWriteOnce volume, or require their own kind on one host, go together. Two that each require
// only the other are refused. The proof lists the nodes on which the first would strand the rest, for steering.
package placement
