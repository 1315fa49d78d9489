package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/wait"

	"zoneroller/cloud"
	"zoneroller/roller/trial"
)

// readsLag is how long a reading is given to show the last write.
const readsLag = 15 * time.Second

// checkReturned takes the provider's word for it, not the journal's.
func (d Doctor) checkReturned(ctx context.Context, before cloud.Group, w *watch) Check {
	if w.trial.Stage != trial.Ended {
		return aboutReturn.failed("what the trial borrowed is not back yet: %s", cmp.Or(w.trouble.Message, "the time ran out")).
			fix("the journal has it, so the service returns it; without one, run zoneroller cleanup")
	}
	var after cloud.Group
	_ = wait.PollUntilContextTimeout(ctx, time.Second, readsLag, true, func(context.Context) (bool, error) {
		after = d.readOne(ctx, before.ID)
		return !after.Unread.Holds() && len(differences(before, after, w.trial.Instance)) == 0, nil
	})
	if unread := cmp.Or(before.Unread, after.Unread); unread.Holds() {
		return aboutReturn.unknown("the journal shows nothing borrowed, but the group cannot be read: %s", unread.Message)
	}
	if left := differences(before, after, w.trial.Instance); len(left) > 0 {
		return aboutReturn.failed("the group is not as it was: %s", strings.Join(left, "; ")).
			fix("see the log, and whether an autoscaler or a roll changed it meanwhile")
	}
	if after.Backfills() {
		return aboutReturn.passed("nothing borrowed is left: desired capacity is %d again, and protection and AZRebalance are as they were", after.Scaling.Desired)
	}
	return aboutReturn.passed("nothing borrowed is left")
}

func differences(before, after cloud.Group, borrowed cloud.InstanceID) (found []string) {
	if slices.ContainsFunc(after.Instances, func(i cloud.Instance) bool { return i.ID == borrowed && i.Live() }) {
		found = append(found, fmt.Sprintf("it still has instance %s", borrowed))
	}
	was, is := lo.FromPtr(before.Scaling), lo.FromPtr(after.Scaling)
	if was.Desired != is.Desired {
		found = append(found, fmt.Sprintf("desired capacity was %d and is %d", was.Desired, is.Desired))
	}
	if was.Max != is.Max {
		found = append(found, fmt.Sprintf("the maximum size was %d and is %d", was.Max, is.Max))
	}
	if was.Rebalances && !is.Rebalances {
		found = append(found, "AZRebalance is suspended")
	}
	exposed := lo.Keyify(lo.FilterMap(before.Instances, func(i cloud.Instance, _ int) (cloud.InstanceID, bool) {
		return i.ID, i.State == cloud.InService && !i.Protected
	}))
	if slices.ContainsFunc(after.Instances, func(i cloud.Instance) bool { return i.Protected && lo.HasKey(exposed, i.ID) }) {
		found = append(found, "its instances are protected from scale-in")
	}
	return found
}
