package lineage

import (
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"

	"zoneroller/cmd/exit"
	"zoneroller/cmd/lookup"
	"zoneroller/cmd/outlook"
	"zoneroller/internal/reason"
	"zoneroller/internal/status"
	"zoneroller/internal/text"
)

// noPlace are the blockers which say that the receiver cannot take a node's pods.
var noPlace = []reason.Code{reason.NoDestination, reason.ZoneNotAllowed, reason.LastInZone, reason.AtMaximum}

// Refusal says what has to change before the handover can begin, from a plan that has its orders. It is nil if nothing has.
// What blocks a node for its own sake is no refusal: the other nodes go meanwhile.
func (h Handover) Refusal(planned []status.Group) error {
	var causes []reason.Reason
	for _, id := range h.Groups() {
		g := lookup.ByID(planned, id)
		if outlook.Unknown(g) {
			return fmt.Errorf("%s could not be planned: %s", id, g.Reason)
		}
		if id == h.Receiver.ID {
			continue
		}
		if g.Reason.Code == reason.ForeignGroup {
			return exit.Blocked.Errorf("%s; check the kubeconfig. Nothing was changed", g.Reason.Message)
		}
		causes = append(causes, obstacles(g)...)
	}
	if len(causes) == 0 {
		return nil
	}
	const shown = 20
	causes = lo.Uniq(causes)
	lines := lo.Map(lo.Slice(causes, 0, shown), func(why reason.Reason, _ int) string {
		return "\n  " + text.Plain(why.Message) + lo.Ternary(why.Remedy == "", "", "\n    fix: "+text.Plain(why.Remedy))
	})
	if len(causes) > shown {
		lines = append(lines, fmt.Sprintf("\n  and %d more, which zoneroller plan --handover %s lists", len(causes)-shown, text.Quote(h.Receiver.ID)))
	}
	return exit.Blocked.Errorf("%s cannot take the pods of %s, so nothing was changed:%s", h.Receiver.ID, lookup.Join(h.Sources(), ", "), strings.Join(lines, ""))
}

// obstacles gives the size that the whole move needs in place of each node's complaint about the maximum.
func obstacles(g status.Group) []reason.Reason {
	causes := lo.Filter(g.Warnings, func(why reason.Reason, _ int) bool { return why.Code == reason.AtMaximum })
	tooSmall := len(causes) > 0
	for _, node := range g.Nodes {
		for _, blocker := range node.AllBlockers() {
			if slices.Contains(noPlace, blocker.Code) && (!tooSmall || blocker.Code != reason.AtMaximum) {
				causes = append(causes, blocker.Reason)
			}
		}
	}
	return causes
}
