package guards

import (
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"

	"zoneroller/cloud"
)

// Kind is what a change does.
type Kind string

// The kinds of change.
const (
	Protect           Kind = "protect"
	Unprotect         Kind = "unprotect"
	ProtectNew        Kind = "protect new instances"
	StopProtectingNew Kind = "stop protecting new instances"
	SuspendRebalance  Kind = "suspend AZRebalance"
	ResumeRebalance   Kind = "resume AZRebalance"
	RaiseMax          Kind = "raise the maximum"
	RestoreMax        Kind = "restore the maximum"
	LowerMin          Kind = "lower the minimum"
	RestoreMin        Kind = "restore the minimum"
	// ClearLaunchMarks leaves the guarding of an instance to its node's own marks.
	ClearLaunchMarks Kind = "clear the launch marks of"
)

// Change is one write to a group.
type Change struct {
	Kind      Kind
	Instances []cloud.InstanceID
	Size      cloud.Units
}

func (c Change) String() string {
	switch {
	case slices.Contains([]Kind{RaiseMax, RestoreMax, LowerMin, RestoreMin}, c.Kind):
		return fmt.Sprintf("%s to %d", c.Kind, c.Size)
	case len(c.Instances) > 0:
		return fmt.Sprint(c.Kind, " ", c.Instances)
	}
	return string(c.Kind)
}

// raise journals, in held, the guards that a rolling group lacks. Terraform may have undone them since the last pass.
// It takes the instances that will stay for now, how uneven the zones are, and the maximum that launches need.
func raise(held *State, scaling cloud.Scaling, staying []cloud.Instance, skew int, need cloud.Units, now time.Time) (changes []Change) {
	exposed := lo.FilterMap(staying, func(i cloud.Instance, _ int) (cloud.InstanceID, bool) {
		return i.ID, i.State == cloud.InService && !i.Protected
	})
	if len(exposed) > 0 {
		held.Protected = lo.Union(held.Protected, exposed)
		changes = append(changes, Change{Kind: Protect, Instances: exposed})
	}
	if scaling.Rebalances {
		held.Rebalance = lo.CoalesceOrEmpty(held.Rebalance, &Suspension{Skew: skew})
		held.Rebalance.At, held.Rebalance.Left = now, false
		changes = append(changes, Change{Kind: SuspendRebalance})
	}
	if need > scaling.Max {
		if held.Max == nil || !slices.Contains(held.Max.Values, scaling.Max) && held.Max.Original != scaling.Max {
			held.Max = &RaisedMax{Original: scaling.Max}
		}
		held.Max.set(need, now)
		changes = append(changes, Change{Kind: RaiseMax, Size: need})
	}
	return changes
}

// lift returns the changes that undo what held lists, since a reading may be too old to show it. The caller has
// a fresh reading that shows the roller's own writes. AZRebalance stays suspended over uneven zones, and protection
// while the group is exposed to a scale-in, since AWS would terminate a node undrained.
// AWS refuses to unprotect an instance that is not in service yet.
func lift(held State, g cloud.Group, uneven, exposed bool) (changes []Change) {
	// A lower maximum would take desired capacity down with it.
	if raised := held.Max; raised != nil && slices.Contains(raised.Values, g.Scaling.Max) && g.Scaling.Desired <= raised.Original {
		changes = append(changes, Change{Kind: RestoreMax, Size: raised.Original})
	}
	if held.Rebalance != nil && !uneven {
		changes = append(changes, Change{Kind: ResumeRebalance})
	}
	if held.New.lasts() && !exposed {
		changes = append(changes, Change{Kind: StopProtectingNew})
	}
	if ready := lo.Without(held.Protected, pending(g.Instances)...); len(ready) > 0 && !exposed {
		changes = append(changes, Change{Kind: Unprotect, Instances: ready})
	}
	return changes
}

// Apply takes the state over, and returns it with the changes entered that have been made.
func Apply(held State, made []Change, at time.Time) State {
	for _, change := range made {
		change.record(&held, at)
	}
	return held
}

func (c Change) record(held *State, at time.Time) {
	switch c.Kind {
	case Unprotect:
		held.Protected = lo.Without(held.Protected, c.Instances...)
		if held.New != nil {
			held.New.Others = lo.Union(held.New.Others, c.Instances)
		}
	case ProtectNew:
		held.New.Made = true
	case StopProtectingNew:
		held.New.Ended = at
	case ResumeRebalance:
		held.Rebalance = nil
	case RestoreMax:
		if c.Size == held.Max.Original {
			held.Max = nil
		}
	case RestoreMin:
		held.Min = nil
	case Protect, SuspendRebalance, RaiseMax, LowerMin, ClearLaunchMarks:
	}
}

// Show returns the group as a read would show it after the change, which spares that read.
func (c Change) Show(g cloud.Group) cloud.Group {
	g.Instances = slices.Clone(g.Instances)
	if g.Backfills() {
		g.Scaling = new(*g.Scaling)
	}
	changed := lo.Keyify(c.Instances)
	for i, instance := range g.Instances {
		if lo.HasKey(changed, instance.ID) {
			g.Instances[i].Protected, g.Instances[i].LaunchMarked = c.Kind == Protect, false
		}
	}
	switch c.Kind {
	case SuspendRebalance, ResumeRebalance:
		g.Scaling.Rebalances = c.Kind == ResumeRebalance
	case RaiseMax, RestoreMax:
		g.Scaling.Max = c.Size
	case LowerMin, RestoreMin:
		g.Scaling.Min = c.Size
	case StopProtectingNew:
		g.Scaling.ProtectsNew = false
	case Protect, Unprotect, ClearLaunchMarks, ProtectNew: // the last may have been denied
	}
	return g
}
