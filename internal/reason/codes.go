package reason

// The comments below become the tables of docs/reasons.md: a block's is the heading, and a code's is its meaning,
// then "Fix:" and the remedy if there is one. Codes with the same comment share a row.

// A node is blocked.
const (
	AtMaximum       Code = "AtMaximum"       // The group's maximum or limits allow no launch. Fix: Raise them, or [roll without a surge](blocked.md#groups-that-cannot-grow).
	AtMinimum       Code = "AtMinimum"       // The minimum stops a move or removal. Fix: Lower it.
	BadMarks        Code = "BadMarks"        // The node's `zoneroller/marks` is unreadable. Fix: Remove it, with its marks.
	BudgetNeverOpen Code = "BudgetNeverOpen" // A PDB asks for every replica. Fix: Add one, or relax it.
	DaemonSetPod    Code = "DaemonSetPod"    // `ROLLER_IGNORE_DAEMONSETS` is off. Fix: Turn it on.
	DoNotDisrupt    Code = "DoNotDisrupt"    // An annotation refuses. Fix: Remove it, or `allow`.
	DrainTimeout    Code = "DrainTimeout"    // A drain got nowhere. Fix: Fix the PDB or webhook.
	LastInZone      Code = "LastInZone"      // No other node is in a volume's zone. Fix: Add one, or `allow`.
	LaunchFailed    Code = "LaunchFailed"    // A launch was refused. Fix: Read AWS's error.
	LocalData       Code = "LocalData"       // An `emptyDir` or `hostPath` may hold data. Fix: [Consent](workloads.md#local-data), or `allow`.
	LocalVolume     Code = "LocalVolume"     // A PVC is bound to this node's disk. Fix: Move the data, or `allow`.
	MemberDown      Code = "MemberDown"      // A stateful pod's peer is down. Fix: Repair it, or `allow`.
	NoCapacity      Code = "NoCapacity"      // The zone has none. Fix: Add instance types.
	NoController    Code = "NoController"    // Nothing would recreate a pod. Fix: Delete it, or `allow`.
	NoDestination   Code = "NoDestination"   // A pod would fit no node. Fix: Relax the named constraint.
	OwnerHold       Code = "OwnerHold"       // A workload's [window or hold](workloads.md#say-when). Fix: Wait, or `allow`.
	Standby         Code = "Standby"         // The instance is on standby. Fix: Return or detach it.
	TwoBudgets      Code = "TwoBudgets"      // Two PDBs select one pod. Fix: Narrow one.
	ZoneNotAllowed  Code = "ZoneNotAllowed"  // The group lacks a volume's zone. Fix: Add a subnet there.
)

// A step waits.
const (
	Queued          Code = "Queued"          // The ordinary work of a step.
	Booting         Code = "Booting"         // The ordinary work of a step.
	Evicting        Code = "Evicting"        // The ordinary work of a step.
	Terminating     Code = "Terminating"     // The ordinary work of a step.
	Recovering      Code = "Recovering"      // The ordinary work of a step.
	Soaking         Code = "Soaking"         // The ordinary work of a step.
	BudgetSpent     Code = "BudgetSpent"     // A PDB refuses the eviction. Fix: Repair or add replicas.
	Bystander       Code = "Bystander"       // An unmoved workload got worse. Fix: Pause, if the revision may be why.
	Deregistering   Code = "Deregistering"   // Load balancers still need the node. Fix: If it lasts, add a target.
	Detaching       Code = "Detaching"       // A volume is attached. Fix: If it lasts, check the CSI driver.
	EvictionRefused Code = "EvictionRefused" // A webhook or RBAC refuses. Fix: Read its message.
	JobsRunning     Code = "JobsRunning"     // A job is left to finish. Fix: Wait, or `allow`.
	LongShutdown    Code = "LongShutdown"    // A pod is slow to end. Fix: Check its hooks, finalizers and kubelet.
	PodStuck        Code = "PodStuck"        // A pod is slow to end. Fix: Check its hooks, finalizers and kubelet.
	Refilling       Code = "Refilling"       // A node that went without a surge is not back. Fix: If it lasts, check capacity.
	Relapse         Code = "Relapse"         // A new node, or its pod, is failing. Fix: Read its log.
)

// A revision is halted.
const (
	KubeletTooNew   Code = "KubeletTooNew"   // It is newer than the API server. Fix: Upgrade that, then `resume`.
	NeverUsable     Code = "NeverUsable"     // Replacements do not become usable. Fix: Check the image, user data, node role, CNI and CSI.
	NotRecovered    Code = "NotRecovered"    // It harmed a workload. Fix: [Revert](bad-image.md).
	OutdatedAtBirth Code = "OutdatedAtBirth" // New instances are outdated at once. Fix: Check what the group launches.
)

// A group is held.
const (
	Aborted           Code = "Aborted"           // By order. Fix: `resume`.
	Paused            Code = "Paused"            // By order. Fix: `resume`.
	BadOrder          Code = "BadOrder"          // The named order, tag or variable is wrong. Fix: Correct or remove it.
	BadOverride       Code = "BadOverride"       // The named order, tag or variable is wrong. Fix: Correct or remove it.
	MisspeltSetting   Code = "MisspeltSetting"   // The named order, tag or variable is wrong. Fix: Correct or remove it.
	CallFailed        Code = "CallFailed"        // A call fails. Fix: Grant it; check the tag `zoneroller/managed`.
	GroupUnreadable   Code = "GroupUnreadable"   // A call fails. Fix: Grant it; check the tag `zoneroller/managed`.
	DriftBudgetOpen   Code = "DriftBudgetOpen"   // Karpenter handles the drift. Fix: Add the [zero budget](karpenter.md#set-up).
	DryRun            Code = "DryRun"            // `ROLLER_DRY_RUN` is on. Fix: Unset it.
	ForeignGroup      Code = "ForeignGroup"      // No instance has joined this cluster. Fix: Select by the cluster's tag.
	GateClosed        Code = "GateClosed"        // A health gate is closed. Fix: Fix what it measures.
	GroupDropped      Code = "GroupDropped"      // No longer selected, so its roll is undone.
	GroupMissing      Code = "GroupMissing"      // No such group. Fix: Check the name and region.
	InstanceRefresh   Code = "InstanceRefresh"   // AWS is refreshing it. Fix: Cancel that.
	JournalTooNew     Code = "JournalTooNew"     // A later release wrote its journal. Fix: Run that release.
	LowerPriority     Code = "LowerPriority"     // Another group goes first. Fix: Finish or abort that one.
	ManagedElsewhere  Code = "ManagedElsewhere"  // EKS or another service owns it. Fix: Wait, or [hand it over](managed-node-groups.md).
	NeedsApproval     Code = "NeedsApproval"     // The revision is not approved. Fix: `approve`.
	OtherInstallation Code = "OtherInstallation" // Another zoneroller rolls it. Fix: Select it only once.
	OutsideWindow     Code = "OutsideWindow"     // No window is open, or none outlasts a boot. Fix: Wait, or widen one.
	WindowTooShort    Code = "WindowTooShort"    // No window is open, or none outlasts a boot. Fix: Wait, or widen one.
	PoolNotReady      Code = "PoolNotReady"      // The NodePool is not Ready. Fix: Check it and its NodeClass.
	ProcessSuspended  Code = "ProcessSuspended"  // A scaling process is suspended. Fix: Resume it.
	StackUpdate       Code = "StackUpdate"       // CloudFormation or a zonal shift is at work. Fix: Wait.
	ZonalShift        Code = "ZonalShift"        // CloudFormation or a zonal shift is at work. Fix: Wait.
	StaticPool        Code = "StaticPool"        // The pool has `spec.replicas`. Fix: Leave it to Karpenter.
)

// A pod is stranded.
const (
	MultiAttach     Code = "MultiAttach"     // Another pod holds its volume. Fix: Use the `Recreate` strategy.
	PodAffinity     Code = "PodAffinity"     // Its partner is out of reach. Fix: Move that to the volume's zone.
	PodAntiAffinity Code = "PodAntiAffinity" // Every node is closed to it. Fix: Add one.
	VolumeZone      Code = "VolumeZone"      // No node is in its volume's zone. Fix: Add one.
)

// Warnings.
const (
	AgeTooShort       Code = "AgeTooShort"       // `ROLLER_MAX_NODE_AGE` is under an hour. Fix: Raise it.
	BadAnnotation     Code = "BadAnnotation"     // `zoneroller/start-first` is unreadable. Fix: Write true or false.
	DeadlineMissed    Code = "DeadlineMissed"    // A node will not be gone in time. Fix: See [deadlines](deadlines.md).
	Downtime          Code = "Downtime"          // A lone pod will be down. Fix: Run two.
	GroupGrew         Code = "GroupGrew"         // The group ends larger, or keeps a raised maximum. Fix: Set its size again.
	MaximumKept       Code = "MaximumKept"       // The group ends larger, or keeps a raised maximum. Fix: Set its size again.
	Resized           Code = "Resized"           // The group ends larger, or keeps a raised maximum. Fix: Set its size again.
	HostPath          Code = "HostPath"          // A pod writes to its node. Fix: Keep data in a PVC.
	InstanceRetained  Code = "InstanceRetained"  // An abandoned hook keeps an instance. Fix: Terminate it.
	Intervention      Code = "Intervention"      // Someone undid a cordon or label. Fix: `pause` instead.
	JournalLost       Code = "JournalLost"       // The journal was rebuilt. Fix: Check the group's size.
	MissingRight      Code = "MissingRight"      // A feature is off. Fix: Grant the named right.
	NeedsRecreate     Code = "NeedsRecreate"     // A Deployment has a ReadWriteOnce volume. Fix: Use `Recreate`.
	NotManaged        Code = "NotManaged"        // An order names a foreign node. Fix: Cancel it.
	Pinned            Code = "Pinned"            // A pod is tied to its node. Fix: Let it run elsewhere.
	RefilledElsewhere Code = "RefilledElsewhere" // A refill landed in another zone. Fix: Check the room for volumes.
	StaleAttachment   Code = "StaleAttachment"   // An unused attachment was passed over. Fix: Delete it.
	Stalled           Code = "Stalled"           // A step lost its replacement. Fix: See the [runbook](runbook.md#zonerollerstalled).
	SurgeCapped       Code = "SurgeCapped"       // The surge is held to 100.
	Surplus           Code = "Surplus"           // It has more instances than it desires. Fix: Raise desired capacity.
	Undrained         Code = "Undrained"         // Someone else is terminating a node with pods.
	Unjudged          Code = "Unjudged"          // A pod's placement [cannot be proved](limits.md#placement).
	WarmPool          Code = "WarmPool"          // Warm instances may be outdated.
	ZonesUneven       Code = "ZonesUneven"       // AZRebalance stays suspended. Fix: Even the zones, then resume it.
)
