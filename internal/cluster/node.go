package cluster

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Zone is the name of an Availability Zone, such as us-east-2a.
type Zone string

// ZoneLabels all hold a zone's name. The last appears on a node only once the EBS driver has registered.
var ZoneLabels = []string{corev1.LabelTopologyZone, corev1.LabelFailureDomainBetaZone, "topology.ebs.csi.aws.com/zone"}

// Machine is the last part of a provider ID: on AWS, the instance ID.
type Machine string

// MachineOf reads a provider ID such as aws:///us-east-2a/i-0abc.
func MachineOf(providerID string) Machine {
	return Machine(providerID[strings.LastIndex(providerID, "/")+1:])
}

// Driver is the name of a CSI driver.
type Driver string

// Node is a node with all that is on it.
type Node struct {
	// Object is trimmed and shared, so never change it.
	Object *corev1.Node
	Name   types.NodeName
	Zone   Zone
	Ready  bool
	// Since is when it joined, or last became Ready or stopped being so.
	Since       time.Time
	Allocatable Resources
	// Drivers are those that have registered on it.
	Drivers []storagev1.CSINodeDriver
	// Pods are sorted by namespace and name, and leave out finished ones.
	Pods        []*Pod
	Attachments []*storagev1.VolumeAttachment
}

// NewNode describes a node that has nothing on it yet.
func NewNode(node *corev1.Node) *Node {
	n := &Node{Object: node, Name: types.NodeName(node.Name), Allocatable: ResourcesOf(node.Status.Allocatable)}
	for _, key := range ZoneLabels {
		n.Zone = cmp.Or(n.Zone, Zone(node.Labels[key]))
	}
	n.Since = node.CreationTimestamp.Time
	for _, c := range node.Status.Conditions {
		if c.Type == corev1.NodeReady {
			n.Ready, n.Since = n.Ready || c.Status == corev1.ConditionTrue, lo.Latest(n.Since, c.LastTransitionTime.Time)
		}
	}
	return n
}

// Cordoned reports whether the node is marked unschedulable, by anyone.
func (n *Node) Cordoned() bool { return n.Object.Spec.Unschedulable }

// HasDriver reports whether the driver has registered.
func (n *Node) HasDriver(driver Driver) bool {
	return slices.ContainsFunc(n.Drivers, func(d storagev1.CSINodeDriver) bool { return Driver(d.Name) == driver })
}

// MissingTopology names a label that a registered driver has announced, but that has not reached the node yet.
func (n *Node) MissingTopology(driver Driver) string {
	for _, d := range n.Drivers {
		for _, key := range d.TopologyKeys {
			if _, labelled := n.Object.Labels[key]; Driver(d.Name) == driver && !labelled {
				return key
			}
		}
	}
	return ""
}
