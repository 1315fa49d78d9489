package guards

import (
	"slices"
	"time"

	"zoneroller/cloud"
	"zoneroller/internal/reason"
)

// lowerMax takes back the part of a raised maximum that the roll does not use, before an autoscaler grows into it.
func lowerMax(raised *RaisedMax, scaling cloud.Scaling, used cloud.Units, now time.Time) []Change {
	size := max(used, raised.Original)
	if size >= scaling.Max || !slices.Contains(raised.Values, scaling.Max) {
		return nil
	}
	if size > raised.Original {
		raised.set(size, now)
	}
	return []Change{{Kind: RestoreMax, Size: size}}
}

// settleMax books a raised maximum that cannot be restored now, and returns the warning for that, if it deserves one.
// One that is too low for desired capacity is kept in mind, and one that someone else has changed is forgotten.
func settleMax(held *State, group cloud.GroupID, scaling cloud.Scaling) reason.Reason {
	raised := held.Max
	switch ours := slices.Contains(raised.Values, scaling.Max); {
	case ours && scaling.Desired > raised.Original && !raised.Kept:
		raised.Kept = true
		return reason.MaximumKept.
			Because("the maximum size of %s stays at %d, because its desired capacity of %d does not fit under the original %d",
				group, scaling.Max, scaling.Desired, raised.Original).
			Fix("it is put back once the group has shrunk, unless you set another")
	case ours:
		return reason.Reason{}
	}
	held.Max = nil
	if scaling.Max == raised.Original || raised.Kept {
		return reason.Reason{}
	}
	return reason.MaximumKept.Because("the maximum size of %s is not put back to %d, because someone else has set it to %d",
		group, raised.Original, scaling.Max)
}
