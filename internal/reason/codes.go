package reason

// Why a whole group does not roll.
const (
	GroupMissing     Code = "GroupMissing"
	GroupUnreadable  Code = "GroupUnreadable"
	GroupDropped     Code = "GroupDropped"
	ManagedElsewhere Code = "ManagedElsewhere"
	InstanceRefresh  Code = "InstanceRefresh"
	ProcessSuspended Code = "ProcessSuspended"
	DriftBudgetOpen  Code = "DriftBudgetOpen"
	StaticPool       Code = "StaticPool"
	PoolNotReady     Code = "PoolNotReady"
	BadOverride      Code = "BadOverride"
	JournalTooNew    Code = "JournalTooNew"
	CallFailed       Code = "CallFailed"
	Paused           Code = "Paused"
	Aborted          Code = "Aborted"
	NeedsApproval    Code = "NeedsApproval"
	OutsideWindow    Code = "OutsideWindow"
	LowerPriority    Code = "LowerPriority"
	GateClosed       Code = "GateClosed"
	Soaking          Code = "Soaking"

	ForeignGroup      Code = "ForeignGroup"
	OtherInstallation Code = "OtherInstallation"
)

// Why a revision halts.
const (
	NeverUsable     Code = "NeverUsable"
	OutdatedAtBirth Code = "OutdatedAtBirth"
	KubeletTooNew   Code = "KubeletTooNew"
	NotRecovered    Code = "NotRecovered"
)

// Why a node is blocked.
const (
	LocalData      Code = "LocalData"
	LocalVolume    Code = "LocalVolume"
	NoController   Code = "NoController"
	DaemonSetPod   Code = "DaemonSetPod"
	DoNotDisrupt   Code = "DoNotDisrupt"
	TwoBudgets     Code = "TwoBudgets"
	MemberDown     Code = "MemberDown"
	NoDestination  Code = "NoDestination"
	AtMaximum      Code = "AtMaximum"
	ZoneNotAllowed Code = "ZoneNotAllowed"
	NoCapacity     Code = "NoCapacity"
	LaunchFailed   Code = "LaunchFailed"
	DrainTimeout   Code = "DrainTimeout"
	Standby        Code = "Standby"
	AtMinimum      Code = "AtMinimum"
	BadMarks       Code = "BadMarks"
)

// What a step waits for.
const (
	Queued          Code = "Queued"
	DryRun          Code = "DryRun"
	Booting         Code = "Booting"
	Evicting        Code = "Evicting"
	BudgetSpent     Code = "BudgetSpent"
	EvictionRefused Code = "EvictionRefused"
	JobsRunning     Code = "JobsRunning"
	PodStuck        Code = "PodStuck"
	Detaching       Code = "Detaching"
	Deregistering   Code = "Deregistering"
	Terminating     Code = "Terminating"
	Recovering      Code = "Recovering"
)

// Warnings.
const (
	Downtime        Code = "Downtime"
	BudgetNeverOpen Code = "BudgetNeverOpen"
	NeedsRecreate   Code = "NeedsRecreate"
	Unjudged        Code = "Unjudged"
	SurgeCapped     Code = "SurgeCapped"
	ZonesUneven     Code = "ZonesUneven"
	Stalled         Code = "Stalled"
	Intervention    Code = "Intervention"
	StaleAttachment Code = "StaleAttachment"
	GroupGrew       Code = "GroupGrew"
	MaximumKept     Code = "MaximumKept"
	JournalLost     Code = "JournalLost"
	NotManaged      Code = "NotManaged"
	WarmPool        Code = "WarmPool"
	Surplus         Code = "Surplus"
	Undrained       Code = "Undrained"
	HostPath        Code = "HostPath"
	Pinned          Code = "Pinned"
)

// Why a pod is stranded.
const (
	VolumeZone      Code = "VolumeZone"
	PodAffinity     Code = "PodAffinity"
	PodAntiAffinity Code = "PodAntiAffinity"
	MultiAttach     Code = "MultiAttach"
)
