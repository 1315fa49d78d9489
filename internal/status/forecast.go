package status

import (
	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
)

// Finding is a blocker or a warning, with whose it is. One about the node itself has no namespace.
type Finding struct {
	reason.Reason
	Namespace string `json:"namespace,omitempty"`
	// Workload is a kind and a name, such as "Deployment/web", or "Pod/debug" for a pod without a controller.
	Workload string `json:"workload,omitempty"`
	// Pod and Budget are names in the namespace.
	Pod    string `json:"pod,omitempty"`
	Budget string `json:"budget,omitempty"`
}

// Discard is a volume that ends with its pod or its node.
type Discard struct {
	// Kind is "emptyDir", "hostPath" or "PersistentVolume". The last has no pod and no workload.
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Workload  string `json:"workload"`
	Pod       string `json:"pod"`
	Volume    string `json:"volume"`
	// Rule says why it may go, in words that follow "because", such as "it is only mounted at /tmp".
	Rule string `json:"rule"`
}

func (d Discard) String() string {
	if d.Pod == "" {
		return d.Volume
	}
	return d.Namespace + "/" + d.Pod + ":" + d.Volume
}

// Forecast is what replacing a node will do. Only a plan has it.
type Forecast struct {
	LaunchZone cluster.Zone `json:"launchZone,omitempty"`
	// Restarts are the stateful pods.
	Restarts []string `json:"restarts,omitempty"`
	// StartsFirst are the workloads whose successors are Ready before their pods are evicted.
	StartsFirst []string  `json:"startsFirst,omitempty"`
	Discarded   []Discard `json:"discarded,omitempty"`
	// Findings are the warnings.
	Findings []Finding `json:"findings,omitempty"`
}

// Warn adds a warning.
func (f *Forecast) Warn(finding Finding) { f.Findings = append(f.Findings, finding) }

// Discard adds a volume that will be lost.
func (f *Forecast) Discard(volume Discard) { f.Discarded = append(f.Discarded, volume) }

// Estimate is what a roll will roughly cost.
type Estimate struct {
	Seconds int `json:"seconds"`
	// ExtraInstances is the most that run at once beyond the group's own.
	ExtraInstances int `json:"extraInstances"`
	// ReceiverNodes is how many nodes the receiver has at the end of a move.
	ReceiverNodes int `json:"successorNodes,omitempty"`
}
