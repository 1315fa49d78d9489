package cloud

import (
	"time"

	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
)

// InstanceID is an EC2 instance ID, or the name of a NodeClaim.
type InstanceID string

// State is an instance's lifecycle, reduced to what a roll needs.
type State string

// The states. Only Pending and InService count toward desired capacity.
const (
	Pending   State = "Pending"
	InService State = "InService"
	// Standby covers every instance that is set aside but may come back.
	Standby State = "Standby"
	// Leaving covers terminating, detaching, deleted, and being disrupted by Karpenter.
	Leaving State = "Leaving"
)

// Instance is a member of a group. Instances of a warm pool are not members.
type Instance struct {
	ID InstanceID
	// Machine matches the instance to its node. It is empty until a NodeClaim has launched.
	Machine cluster.Machine
	Zone    cluster.Zone
	State   State
	// Weight is at least 1.
	Weight  Units
	Healthy bool
	// Doomed is true when AWS is about to replace it by itself, as it does an unhealthy instance.
	Doomed bool
	// Revision is what it was launched from, or empty when that is unknown.
	Revision Revision
	// Image is the machine image that it runs, or empty when that is unknown.
	Image string
	// Restore is the command that makes the group launch this instance's revision again.
	// It is empty for an instance that is up to date, and where no one command does that.
	Restore string
	// Drift says how it differs from the group's revision, and is empty when it does not.
	Drift string
	// Event is the earliest that AWS has scheduled for it. It is zero without one.
	Event Event
	// Born and Expires bound its life, where its group limits that. Both are zero otherwise.
	Born, Expires time.Time
	// Protected means from scale-in.
	Protected bool
	// LaunchMarked is true while it carries the annotations of its Launch.
	LaunchMarked bool
	// Failure says why a launch came to nothing. A Pending instance that has one is to be removed now.
	Failure string
	// FailureCode goes with Failure: reason.NoCapacity or reason.LaunchFailed.
	FailureCode reason.Code
}

// Event is a stop, a retirement or a reboot that AWS has scheduled.
type Event struct {
	// Code is AWS's, such as "instance-retirement".
	Code string
	At   time.Time
}

// Live reports whether the instance counts toward desired capacity.
func (i Instance) Live() bool { return i.State == Pending || i.State == InService }
