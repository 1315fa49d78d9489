package guards

import (
	"slices"
	"time"

	"github.com/samber/lo"

	"zoneroller/cloud"
	"zoneroller/roller/old/journal"
)

// RaiseForNew has the group protect what it launches, since the roller cannot while it is down or cut off.
// It asks again only once a reading has shown the change, and a later one shows it undone.
func RaiseForNew(held *journal.Guards, g cloud.Group) []Change {
	switch p := held.New; {
	case g.Scaling.ProtectsNew:
		if p.Lasts() {
			p.Shown = true
		}
		return nil
	case !p.Lasts():
		others := lo.FilterMap(g.Instances, func(i cloud.Instance, _ int) (cloud.InstanceID, bool) { return i.ID, i.Protected })
		held.New = &journal.NewProtection{Others: lo.Without(others, held.Protected...)}
	case p.Shown:
		p.Made, p.Shown = false, false
	case p.Made:
		return nil
	}
	return []Change{{Kind: ProtectNew}}
}

// ClaimNew takes the protection that instances were launched with for the roller's own, to be released with the rest.
// The reading shows all that happened until shown.
func ClaimNew(held *journal.Guards, instances []cloud.Instance, shown time.Time) {
	p := held.New
	if p == nil {
		return
	}
	known := lo.Keyify(slices.Concat(held.Protected, p.Others))
	for _, i := range instances {
		if i.Protected && i.State != cloud.Leaving && !lo.HasKey(known, i.ID) {
			held.Protected = append(held.Protected, i.ID)
		}
	}
	// AWS may show no protection before an instance is in service.
	if !p.Lasts() && !shown.Before(p.Ended) && len(pending(instances)) == 0 {
		held.New = nil
	}
}

func pending(instances []cloud.Instance) []cloud.InstanceID {
	return lo.FilterMap(instances, func(i cloud.Instance, _ int) (cloud.InstanceID, bool) { return i.ID, i.State == cloud.Pending })
}
