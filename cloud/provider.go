package cloud

import (
	"context"
	"errors"

	"zoneroller/internal/cluster"
)

// A write that fails with ErrRefused certainly had no effect. After any other error it may have had one.
// The more precise errors come wrapped together with ErrRefused.
var (
	ErrRefused = errors.New("refused")
	// ErrNoCapacity means that the zone has no instance to give.
	ErrNoCapacity = errors.New("no capacity")
	// ErrNoZonalLaunch means that this group cannot launch into a chosen zone, or is not permitted to.
	ErrNoZonalLaunch = errors.New("cannot launch into a chosen zone")
	// ErrAtMaximum means that the launch would exceed the group's maximum size or limits.
	ErrAtMaximum = errors.New("at its maximum")
)

// ErrCorruptBlob means that a group's journal tags were read, but make no whole.
var ErrCorruptBlob = errors.New("the journal tags are damaged")

// Token makes a launch safe to repeat. It is at most 40 lower-case letters and digits.
type Token string

// Launch asks for capacity in one zone.
type Launch struct {
	Token Token
	Zone  cluster.Zone
	Units Units
	// Replaces is the instance that it stands in for, or empty. Its capacity type is kept where the group allows.
	Replaces InstanceID
	// Needs sizes the instance, where the group lets the caller choose. It includes DaemonSets.
	Needs cluster.Resources
	// Whole means that several smaller instances would not do.
	Whole bool
	// Pods are those it is meant for, so that such a group can honour their selectors.
	Pods []*cluster.Pod
	// Marks are annotations that its node has from the start, where the group can do that.
	Marks map[string]string
}

// Provider reads and changes the groups of one kind. It is safe for concurrent use.
type Provider interface {
	// Read returns the selected groups and those named in also, in a stable order. The answer may be stale.
	// Trouble with one group goes in its Unread, and a named group is always in the answer.
	// With nothing to read it makes no call.
	Read(ctx context.Context, also []GroupID) ([]Group, error)

	// Launch adds capacity, and raises desired capacity with it.
	// A repeat of the token within eight hours returns the same instances.
	// ErrRefused means that the token has launched nothing, on this call or an earlier one:
	// a throttled call is therefore not ErrRefused.
	Launch(ctx context.Context, group GroupID, launch Launch) ([]InstanceID, error)

	// FindLaunch returns what a token launched, and launches nothing.
	FindLaunch(ctx context.Context, group GroupID, token Token) ([]InstanceID, error)

	// Terminate is ErrRefused for an instance that is already gone, where that leaves desired capacity as it was.
	// It sends one request at most, because a repeat may decrement desired capacity again.
	Terminate(ctx context.Context, group GroupID, id InstanceID, decrement bool) error

	// ClearLaunchMarks removes Launch.Marks from the instance, not from its node.
	ClearLaunchMarks(ctx context.Context, group GroupID, id InstanceID) error
}

// Rereader is a Provider whose readings cost requests for each group.
type Rereader interface {
	// Reread is Read without the selected groups, unless they are named.
	Reread(ctx context.Context, only []GroupID) ([]Group, error)
}

// Scaler is a Provider whose groups have Scaling. Every method is safe to repeat.
type Scaler interface {
	// RaiseDesired reads desired capacity, and writes to only if it finds from. Otherwise it is ErrRefused.
	// It sends one write at most, because a late repeat could overwrite an autoscaler.
	RaiseDesired(ctx context.Context, group GroupID, from, to Units) error
	SetMax(ctx context.Context, group GroupID, size Units) error
	// SetMin raises desired capacity too, if that is lower. EKS copies the change into a managed node group by itself.
	SetMin(ctx context.Context, group GroupID, size Units) error
	// SetRebalance resumes or suspends AZRebalance, and no other process.
	SetRebalance(ctx context.Context, group GroupID, on bool) error
	// SetProtectsNew does nothing where the right to it is missing, and the group then has a warning.
	SetProtectsNew(ctx context.Context, group GroupID, on bool) error
	// SetProtection takes any number of instances, and passes over those that have left.
	SetProtection(ctx context.Context, group GroupID, ids []InstanceID, on bool) error
}
