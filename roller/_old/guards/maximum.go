package guards

import (
	"slices"
	"time"

	"zoneroller/cloud"
	"zoneroller/internal/reason"
	"zoneroller/roller/old/journal"
)

// MayRaiseAgain keeps an autoscaler and the roller from raising desired capacity and the maximum in turns. Once the
// group's own size is past its owners' maximum, that goes up only while no pod waits for a node, and for one surge more.
func MayRaiseAgain(raised journal.RaisedMax, scaling cloud.Scaling, own, surge cloud.Units, podsWait bool) bool {
	return !slices.Contains(raised.Values, scaling.Max) || own <= raised.Original || !podsWait && own <= raised.Original+surge
}

// LowerMax takes back the part of a raised maximum that the roll does not use, before an autoscaler grows into it.
func LowerMax(raised *journal.RaisedMax, scaling cloud.Scaling, used cloud.Units, now time.Time) []Change {
	size := max(used, raised.Original)
	if size >= scaling.Max || !slices.Contains(raised.Values, scaling.Max) {
		return nil
	}
	if size > raised.Original {
		raised.Set(size, now)
	}
	return []Change{{Kind: RestoreMax, Size: size}}
}

// SettleMax books a raised maximum that cannot be restored now, and returns the warning for that, if it deserves one.
// One that is too low for desired capacity is kept in mind, and one that someone else has changed is forgotten.
func SettleMax(held *journal.Guards, group cloud.GroupID, scaling cloud.Scaling) reason.Reason {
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
