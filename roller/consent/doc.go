// Package consent says what would end with a pod or a node, and what their owners allow.
//
// That is checked before a step, and again before its termination. Each loss needs a rule or consent, or blocks the
// node. An annotation that cannot be read refuses.
//
//   - An emptyDir goes by its use, its product's row in package operators, the pod's annotations or the settings. A
//     ROLLER_DISPOSABLE_VOLUMES without a leading "+" turns the rules of use off, but for memory.
//   - A member without a claim is a pod of a StatefulSet, or with a quorum label, that has no PersistentVolumeClaim.
//     Its data can only be on its node, so memory, /tmp and a writable hostPath count. No setting covers the last.
//   - A local PersistentVolume counts while its pod is absent, finished or a DaemonSet's. A hostPath one that names no
//     node blocks the nodes on which a pod was seen to use it, or else all.
//   - A bound volume keeps the last node of its zone, unless one is launched there.
//   - Jobs are left to finish, and so are pods with restartPolicy Never, except a Deployment's workers, members (a
//     quorum label, or a claim and a readiness probe) and agents (pinned, with a liveness probe or the daemonset-pod
//     annotation). Only ROLLER_JOB_TIMEOUT or an allowance evicts one that has begun, and the timeout never one that
//     says on-completion.
//   - Karpenter's do-not-disrupt may be a duration on a pod, counted from its start.
//
// A pod is pinned if it selects one host, or was created with a nodeName. It needs no destination, and stays until its
// neighbours have left. One whose successor would be pinned there too is never evicted: its owner gets a moment to
// remove it, and then the node is blocked. Any other is evicted last, once the node's volumes are unmounted. A pod with
// cluster-autoscaler's daemonset-pod annotation goes last too, and needs no controller.
package consent
