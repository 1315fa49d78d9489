// Package account models an AWS account that the real SDK talks to: Auto Scaling, EC2, STS and IAM, and
// what EKS, CloudFormation and zonal shift say about a group.
// It has no lock and no goroutine; its owner serializes calls and drives it with Advance.
package account

import (
	"slices"
	"time"
)

// Region is where the account lives.
const Region = "us-east-2"

// Cluster is the name of the EKS cluster.
const Cluster = "test"

// Actor is who terminates an instance.
type Actor string

// Everyone but Outsider acts because of something that the roller did or failed to do.
const (
	Caller      Actor = "the roller"
	ScaleIn     Actor = "scale-in"
	AZRebalance Actor = "AZRebalance"
	Maintenance Actor = "a scheduled event"
	Lifetime    Actor = "MaxInstanceLifetime"
	EKS         Actor = "the deletion of its node group"
	Outsider    Actor = "an outsider"
)

// Observer hears what happens in the account.
type Observer interface {
	Note(format string, args ...any)
	// Unmodelled reports a call that the account cannot answer as AWS would.
	Unmodelled(call string)
	// Terminating is called just before an instance starts to shut down.
	Terminating(i *Instance, by Actor)
}

// Timing is how long the account takes over things.
type Timing struct {
	Pending   time.Duration // from launch to InService
	Shutdown  time.Duration // from Terminating to gone
	React     time.Duration // until a group acts on a difference from its desired capacity
	Rebalance time.Duration // that zones must stay uneven before AZRebalance acts
}

// Account is the state of AWS, and the ways in which it misbehaves.
type Account struct {
	Groups []*Group
	// NoCapacity holds the zones in which launches fail.
	NoCapacity map[string]bool
	// ShiftedFrom is the zone from which the cluster is shifted away, if any.
	ShiftedFrom string
	// Parameters holds the images behind resolve:ssm aliases, by parameter name.
	Parameters map[string]string
	// Allowed, unless nil, lists the only IAM actions permitted, such as "ec2:DescribeInstances".
	Allowed []string
	// Policy, unless nil, is enforced, with its resources and conditions.
	Policy *Policy
	// Partition is the one in every ARN.
	Partition string
	// Denied counts the denials of each IAM action.
	Denied map[string]int
	Quirks Quirks
	// Staleness, unless nil, gives the age of each read. Keep it under MaxStaleness.
	Staleness func() time.Duration
	// Launched counts the instances launched since their group was created.
	Launched int

	timing   *Timing
	observer Observer
	tag      uint32
	serial   int
	launches map[string]launch // by client token
	gone     []*Instance
	subnets  map[string][]*Subnet // by zone
}

// New returns an empty account. Instance IDs contain tag, so that accounts which share a cluster
// one after the other never reuse a node's name.
func New(timing *Timing, observer Observer, tag uint32) *Account {
	return &Account{
		NoCapacity: map[string]bool{}, Parameters: map[string]string{}, Partition: "aws", Denied: map[string]int{},
		timing: timing, observer: observer, tag: tag, launches: map[string]launch{}, subnets: map[string][]*Subnet{},
	}
}

// Group returns nil for a group that does not exist.
func (a *Account) Group(name string) *Group {
	if n := slices.IndexFunc(a.Groups, func(g *Group) bool { return g.Name == name }); n >= 0 {
		return a.Groups[n]
	}
	return nil
}

// Instances returns the members of every group.
func (a *Account) Instances() (all []*Instance) {
	for _, g := range a.Groups {
		all = append(all, g.Instances...)
	}
	return all
}

// Instance finds a member of any group by its ID or its node's name, or returns nil.
func (a *Account) Instance(name string) *Instance {
	for _, g := range a.Groups {
		for _, i := range g.Instances {
			if i.ID == name || i.Node == name {
				return i
			}
		}
	}
	return nil
}

func subnet(zone string) string { return "subnet-" + zone[len(zone)-1:] }

// ZoneID returns the ID of a zone, such as use2-az1 for us-east-2a.
func ZoneID(zone string) string { return "use2-az" + string(zone[len(zone)-1]-'a'+'1') }
