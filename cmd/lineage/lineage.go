// Package lineage works out a handover from the groups that share the tag zoneroller/lineage.
package lineage

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"zoneroller/cloud"
	"zoneroller/cmd/exit"
	"zoneroller/cmd/lookup"
	"zoneroller/internal/orders"
	"zoneroller/internal/reason"
	"zoneroller/internal/settings"
	"zoneroller/internal/status"
)

const (
	tagPrefix  = "zoneroller/"
	lineageTag = tagPrefix + settings.LineageKey
)

// Handover is the moves from all older groups of a lineage to one group of it.
type Handover struct {
	Lineage  string
	Receiver cloud.Group
	// Older are its sources, and Newer are left alone.
	Older, Newer []cloud.Group
}

// Find takes the receiver's name, as Auto Scaling or EKS has it, and every group of the account.
func Find(name string, all []cloud.Group) (Handover, error) {
	tagged := lo.Filter(all, func(g cloud.Group, _ int) bool { return of(g) != "" })
	ids, err := lookup.AmongSelected([]string{name}, tagged)
	id, err := lookup.One("a handover", ids, err)
	if err != nil {
		return Handover{}, err
	}
	receiver, found := lo.Find(tagged, func(g cloud.Group) bool { return g.ID == id })
	if !found {
		return Handover{}, exit.Usage.Errorf("no Auto Scaling group or managed node group %q has the tag zoneroller/lineage; check the name, the region "+
			"and the account, and tag the Auto Scaling groups themselves, since EKS does not pass a node group's tags on", name)
	}
	h := Handover{Lineage: of(receiver), Receiver: receiver}
	for _, g := range all {
		switch {
		case g.ID == id || ofOtherClusters(g, receiver):
		case of(g) != h.Lineage:
			if tag := nearMiss(g, h.Lineage); tag != "" && !g.Created.After(receiver.Created) {
				return Handover{}, exit.Usage.Errorf("%s has the tag %s, which is very like the %s=%q of %s, so its pods would be left behind; "+
					"correct or remove it", g.ID, tag, lineageTag, h.Lineage, id)
			}
		case g.Created.Before(receiver.Created):
			h.Older = append(h.Older, g)
		case g.Created.After(receiver.Created):
			h.Newer = append(h.Newer, g)
		default:
			return Handover{}, exit.Usage.Errorf("%s and %s were created at the same instant, so neither is older; use zoneroller replace --with", g.ID, id)
		}
	}
	return h, nil
}

func of(g cloud.Group) string { return strings.TrimSpace(g.Overrides[settings.LineageKey]) }

// nearMiss quotes the tag by which a group of no such lineage seems meant to be of it, or is empty.
func nearMiss(g cloud.Group, lineage string) string {
	if of(g) != "" {
		return lo.Ternary(strings.EqualFold(of(g), lineage), fmt.Sprintf("%s=%q", lineageTag, of(g)), "")
	}
	keys := slices.Clone(g.OtherKeys) // their values are not read
	for _, key := range slices.Sorted(maps.Keys(g.Overrides)) {
		if strings.EqualFold(strings.TrimSpace(g.Overrides[key]), lineage) {
			keys = append(keys, tagPrefix+key)
		}
	}
	key, found := lo.Find(keys, func(key string) bool { return settings.Misspells(key, lineageTag) })
	return lo.Ternary(found, fmt.Sprintf("%q", key), "")
}

// ofOtherClusters keeps two clusters of one account apart, which may well both have a lineage "general".
func ofOtherClusters(a, b cloud.Group) bool {
	ofA, ofB := clusters(a), clusters(b)
	return len(ofA) > 0 && len(ofB) > 0 && !lo.Some(ofA, ofB)
}

func clusters(g cloud.Group) []string {
	if g.EKSCluster != "" {
		return []string{g.EKSCluster}
	}
	return lo.FilterMap(g.OtherKeys, func(key string, _ int) (string, bool) { return strings.CutPrefix(key, "kubernetes.io/cluster/") })
}

// Sources names the older groups.
func (h Handover) Sources() []cloud.GroupID { return lookup.IDsRead(h.Older) }

// Groups are the sources and the receiver.
func (h Handover) Groups() []cloud.GroupID { return append(h.Sources(), h.Receiver.ID) }

// Occupied names the sources that have an instance, or are about to launch one.
func (h Handover) Occupied() []cloud.GroupID {
	return lookup.IDsRead(lo.Filter(h.Older, func(g cloud.Group, _ int) bool {
		return g.Scaling.Desired > 0 || slices.ContainsFunc(g.Instances, func(i cloud.Instance) bool { return i.State != cloud.Leaving })
	}))
}

// Order gives each source its move, and forgets those of the lineage's deleted groups.
func (h Handover) Order(o *orders.Orders) {
	existing := slices.Concat(h.Groups(), lookup.IDsRead(h.Newer))
	maps.DeleteFunc(o.Groups, func(id cloud.GroupID, order orders.Order) bool {
		return order.Handover && slices.Contains(existing, order.ReplaceWith) && !slices.Contains(existing, id)
	})
	for _, g := range h.Older {
		o.Change(g.ID, func(order *orders.Order) {
			order.MoveTo(h.Receiver.ID, g.Created, time.Time{}, time.Now())
			order.Handover = true
		})
	}
}

// Begun reports whether all those orders stand.
func (h Handover) Begun(o orders.Orders) bool {
	return lo.EveryBy(h.Older, func(g cloud.Group) bool {
		return o.For(g.ID).Handover && o.For(g.ID).Receiver(g.Created) == h.Receiver.ID
	})
}

// Judged picks the groups on which the handover's end depends. What else the receiver has to do is not its business,
// nor is AZRebalance, which stays suspended for good where the pods' volumes leave the receiver uneven.
func (h Handover) Judged(groups []status.Group) []status.Group {
	return lo.Filter(groups, func(g status.Group, _ int) bool {
		if g.ID != h.Receiver.ID {
			return slices.Contains(h.Sources(), g.ID)
		}
		uneven := len(g.Nodes) == 0 && slices.ContainsFunc(g.Warnings, func(why reason.Reason) bool { return why.Code == reason.ZonesUneven })
		return g.State == status.Halted || g.Leaving || g.Owes && !uneven
	})
}
