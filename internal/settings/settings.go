// Package settings reads the ROLLER_ environment variables, and the overrides that a group may carry.
package settings

import (
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"zoneroller/internal/reason"
	"zoneroller/internal/window"
)

// Settings are the service's whole configuration. The help tags become the tables of docs/settings.md.
type Settings struct {
	ASG []string `env:"ROLLER_ASG" topic:"Groups" help:"Auto Scaling group names, comma-separated."`
	// ASGTags has an empty value where any value will do.
	ASGTags map[string]string `env:"ROLLER_ASG_TAGS" help:"Finds Auto Scaling groups that have all these tags, each 'key' or 'key=value', comma-separated. 'key=' with nothing after it is refused. An EKS managed node group that is found so is only moved or shrunk on an order."`
	// NodePools is names, or "*" alone.
	NodePools []string `env:"ROLLER_NODEPOOLS" help:"Karpenter NodePool names, comma-separated, or '*' for all."`

	MaxSurge        Surge `env:"ROLLER_MAX_SURGE" envDefault:"10%" topic:"Capacity" help:"Replacements in flight per group: a number, or a percentage of the group rounded up. Fewer where the maximum size allows fewer. '0' borrows nothing: one node at a time goes, and is replaced afterwards."`
	CanIncreaseMax  bool  `env:"ROLLER_CAN_INCREASE_MAX" envDefault:"false" help:"Raise a group's maximum size for the roll, and restore it afterwards."`
	LaunchInstances bool  `env:"ROLLER_LAUNCH_INSTANCES" envDefault:"true" help:"Launch each replacement in the zone that needs it. When off, desired capacity is raised instead, which needs fewer IAM rights."`
	MaxDraining     int   `env:"ROLLER_MAX_DRAINING" envDefault:"0" help:"Nodes being drained across all groups, counting managed nodes that are down for other reasons. '0' is unlimited."`
	RescueStranded  bool  `env:"ROLLER_RESCUE_STRANDED" envDefault:"false" help:"Launch one node for a pod that is already Pending because its group has no node in its volume's zone."`

	DeleteLocalData   bool     `env:"ROLLER_DELETE_LOCAL_DATA" envDefault:"false" topic:"Draining" help:"Evict pods whatever 'emptyDir' volumes they have. Never covers a 'hostPath' or a local PersistentVolume."`
	DisposableVolumes []string `env:"ROLLER_DISPOSABLE_VOLUMES" help:"Names of 'emptyDir' volumes that never block a node, comma-separated. With a leading '+' they are added to the [default list](../test/corpus/README.md#known-scratch-volumes). Any other value replaces it, and the rules for scratch volumes."`
	// ScratchRules says that an emptyDir may also be judged by how it is used.
	ScratchRules     bool
	StartFirst       bool `env:"ROLLER_START_FIRST" envDefault:"true" help:"Start a successor before evicting the pod of a Deployment that would otherwise be down, or whose budget can never open. Needs the right to patch pods."`
	IgnoreDaemonSets bool `env:"ROLLER_IGNORE_DAEMONSETS" envDefault:"true" help:"As 'kubectl drain --ignore-daemonsets'. When off, a DaemonSet pod blocks its node."`
	DrainForce       bool `env:"ROLLER_DRAIN_FORCE" envDefault:"false" help:"Evict pods that have no controller. Nothing recreates them."`
	// WaitForPods matches nothing when unset.
	WaitForPods labels.Selector `env:"ROLLER_WAIT_FOR_PODS" help:"Label selector for pods that, like those of Jobs, may finish on a cordoned node."`
	Drain       bool            `env:"ROLLER_DRAIN" envDefault:"true" help:"When off, instances are terminated with their pods still running, whatever their disruption budgets say."`

	Interval        time.Duration `env:"ROLLER_INTERVAL" envDefault:"30s" topic:"Timing" help:"Longest time between passes."`
	ReadyTimeout    time.Duration `env:"ROLLER_READY_TIMEOUT" envDefault:"15m" help:"For a replacement to become usable, and for moved workloads to recover. Missing it halts the revision."`
	DrainTimeout    time.Duration `env:"ROLLER_DRAIN_TIMEOUT" envDefault:"15m" help:"For evictions to be accepted. A pod's own grace period is always honoured."`
	JobTimeout      time.Duration `env:"ROLLER_JOB_TIMEOUT" help:"How long Jobs, and pods that match 'ROLLER_WAIT_FOR_PODS', may run on a cordoned node before they are evicted. Unless it is set, they run to their end."`
	DeregisterDelay time.Duration `env:"ROLLER_DEREGISTER_DELAY" envDefault:"60s" help:"Least time from a node's exclusion from load balancers to its termination."`
	StallTimeout    time.Duration `env:"ROLLER_STALL_TIMEOUT" envDefault:"10m" help:"How long a step may have no replacement on its way before capacity is raised again. Also the longest back-off after a failed launch."`
	ReadLag         time.Duration `env:"ROLLER_READ_LAG" envDefault:"90s" help:"How old anyone's reading of a group may be, cluster-autoscaler's included."`
	Settle          time.Duration `env:"ROLLER_SETTLE" envDefault:"0s" help:"How long a moved stateful pod has to be Ready before it counts as back, where that is longer than its 'minReadySeconds'."`
	// EvictsJobs is false unless JobTimeout was set.
	EvictsJobs bool

	MaxNodeAge        time.Duration `env:"ROLLER_MAX_NODE_AGE" envDefault:"0s" topic:"When to roll" help:"Nodes older than this, such as '30d', are outdated. '0s' is off. An age under an hour is taken for a slip, and replaces nothing."`
	MaxHold           time.Duration `env:"ROLLER_MAX_HOLD" envDefault:"7d" help:"How long the windows and holds of pods and namespaces can keep a node, from when it became outdated. '0s' sets them all aside."`
	Approval          Approval      `env:"ROLLER_APPROVAL" envDefault:"auto" help:"With 'manual', each new revision waits for 'zoneroller approve'."`
	Windows           window.Set    `env:"ROLLER_WINDOWS" envDefault:"always" help:"[Windows](#windows) in which a step may start. A drain under way finishes."`
	Soak              time.Duration `env:"ROLLER_SOAK" envDefault:"5m" help:"How long the first moved pods have to last on a new revision, before their old node ends and the others go."`
	GateURL           string        `env:"ROLLER_GATE_URL" secret:"url" help:"The [HTTP gate](#health-gates)."`
	GatePrometheusURL string        `env:"ROLLER_GATE_PROMETHEUS_URL" secret:"url" help:"Base URL of the Prometheus that answers 'ROLLER_GATE_QUERY'."`
	GateQuery         string        `env:"ROLLER_GATE_QUERY" help:"The [PromQL gate](#health-gates)."`

	DryRun      bool `env:"ROLLER_DRY_RUN" envDefault:"false" topic:"The process" help:"Plan and report, and write nothing."`
	LeaderElect bool `env:"ROLLER_LEADER_ELECT" envDefault:"true" help:"Elect one active replica through the Lease 'zoneroller'."`
	// Namespace is empty when unset.
	Namespace string    `env:"ROLLER_NAMESPACE" help:"Holds the journals and the Lease. By default the pod's own, else 'kube-system'."`
	HTTPAddr  string    `env:"ROLLER_HTTP_ADDR" envDefault:":8080" help:"Serves '/metrics', '/healthz' and '/readyz', all read-only."`
	NotifyURL string    `env:"ROLLER_NOTIFY_URL" secret:"url" help:"Webhook that gets a Slack-compatible message when a roll awaits approval, starts, finishes, halts or stays blocked."`
	LogFormat LogFormat `env:"ROLLER_LOG_FORMAT" envDefault:"json" help:"'json', or 'console' for people."`
	Verbose   bool      `env:"ROLLER_VERBOSE" envDefault:"false" help:"Log at debug level."`

	Kubernetes           bool `env:"ROLLER_KUBERNETES" envDefault:"true" topic:"From aws-asg-roller" help:"When off, rolls Auto Scaling groups that belong to no cluster, by instance health, with the journal in the group's tags."`
	OriginalDesiredOnTag bool `env:"ROLLER_ORIGINAL_DESIRED_ON_TAG" envDefault:"false" help:"Adopt a roll in progress from the tag 'aws-asg-roller/OriginalDesired'."`

	// Hold keeps every group from rolling, because a setting's name is misspelt.
	Hold reason.Reason
	// AgeHold says why MaxNodeAge is zero although it was set.
	AgeHold reason.Reason
}

// variables are Settings and whatever Parse folds into them.
type variables struct {
	Settings
	CheckDelay int `env:"ROLLER_CHECK_DELAY" help:"The interval in seconds. 'ROLLER_INTERVAL' wins."`
}

// RequireGroups fails when the settings choose nothing to roll.
func (s Settings) RequireGroups() error {
	if len(s.ASG)+len(s.ASGTags)+len(s.NodePools) == 0 {
		return errors.New("no groups are chosen: set ROLLER_ASG, ROLLER_ASG_TAGS or ROLLER_NODEPOOLS")
	}
	return nil
}
