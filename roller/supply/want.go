package supply

import (
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/roller/fleet"
)

// Want is a request for instances in a zone.
type Want struct {
	Zone  cluster.Zone
	Count int
	// Like is an instance that each should stand in for. It may be nil, or another group's.
	Like *fleet.Member
	// For is the instance whose step wants them, and Rescues the stranded pod that does. A trial has neither.
	For     cloud.InstanceID
	Rescues types.UID
}

// Units is the capacity to launch for each.
func (s *Stock) Units(like *fleet.Member) cloud.Units {
	if like == nil || like.Group != s.Group {
		return 1
	}
	return like.Weight
}

// Uncovered is the surplus that desired capacity has to cover before a launch. A raise launches nothing until it has,
// and an instance that is launched beside a surplus is scaled in, unless it is protected from birth.
func (s *Stock) Uncovered() cloud.Units {
	surplus := s.Ledger.Surplus()
	switch {
	case s.Raises():
	case !s.Group.Backfills() || s.Group.Scaling.ProtectsNew:
		return 0
	case s.LaunchesAhead():
		surplus = min(surplus, s.Ledger.Recalled)
	}
	return max(surplus-s.Ledger.Raise.Units, 0)
}

// MayBorrow says what a launch that is within the limits still waits for.
func (s *Stock) MayBorrow(want Want) reason.Wait {
	g, ledger := s.Group, &s.Ledger
	canary := func(e *Extra) bool { return e.Instance == "" || e.Stage == Booting && e.Revision == g.Revision }
	// Another step has an extra, and can end without a launch. Of two that have one, neither waits.
	servesAnother := func() bool {
		return !s.Has(func(e *Extra) bool { return e.For == want.For }) && s.Has(func(e *Extra) bool {
			w := s.User(e)
			return w != nil && !w.Slow() && (w.Phase != fleet.Launching || w.Waits.Code != reason.Queued)
		})
	}
	switch {
	case g.BackingOff():
		return reason.Queued.Because("a call for %s has failed, and is about to be retried", g.ID).Wait()
	case !s.Boots.Proven && s.Has(canary):
		return reason.Booting.Because("the first node of revision %s has yet to prove usable", g.Revision).Wait()
	case ledger.Kept >= s.OwnSize()-ledger.Kept && ledger.Kept > 0 && g.Backfills() && servesAnother():
		return reason.Queued.Because("%s has doubled in this roll, so it borrows for one node at a time", g.ID).Wait()
	case !g.Backfills(), g.Fresh && !s.Raises() && s.Uncovered() == 0 && ledger.Unexplained.IsZero() && len(s.Extras)+len(s.Retired) > 0:
		return reason.Wait{}
	}
	// A raise has no compare-and-set. And beside a launch, what others have done meanwhile could be read in two ways.
	return s.FreshRead()
}
