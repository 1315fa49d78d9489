package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/duration"

	"zoneroller/internal/reason"
	"zoneroller/internal/status"
)

func (r planResult) write(p *page) {
	r.writeGroups(p, func(g status.Group) { writeNodes(p, g) })
	r.writeStranded(p)
}

func (r planResult) writeGroups(p *page, details func(status.Group)) {
	if len(r.Groups) == 0 {
		p.line("No group matches the settings.")
	}
	for i, g := range r.Groups {
		if i > 0 {
			p.line("")
		}
		writeSummary(p, g)
		details(g)
	}
}

func (r planResult) writeStranded(p *page) {
	for _, stranded := range r.Stranded {
		p.line("")
		p.reason(red, "stranded already", stranded.Reason)
	}
}

func writeSummary(p *page, g status.Group) {
	blocked := lo.CountBy(g.Nodes, isBlocked)
	switch {
	case g.Revision == "" && len(g.Zones) == 0:
		p.styled(bold, "%s", g.Title())
	case settled(g):
		p.styled(bold, "%s", doneLine(g))
	case g.Outdated == 0:
		p.styled(bold, "%s is at %s", g.Title(), g.Revision)
	case g.State == status.NotRolled && len(g.Nodes) == 0:
		p.styled(bold, "%s: %d outdated; --assume-outdated shows whether its pods could move", g.Title(), g.Outdated)
	case g.OnlyByOrder && g.ReplaceWith == "":
		p.styled(bold, "%s: %d outdated, %d blocked; EKS rolls it, so this is for a move to like nodes or a removal", g.Title(), g.Outdated, blocked)
	case g.ReplaceWith != "":
		p.styled(bold, "%s: %d outdated, %d blocked, moving to %s", g.Title(), g.Outdated, blocked, g.ReplaceWith)
	default:
		p.styled(bold, "%s: %d outdated, %d blocked, rolling to %s", g.Title(), g.Outdated, blocked, g.Revision)
	}
	if g.Outdated > 0 {
		writeChanges(p, g)
		p.line("  %s", controls(g.Controls))
		writeEstimate(p, g)
	}
	writeGroupReasons(p, g)
}

func writeChanges(p *page, g status.Group) {
	if g.Changes != "" {
		p.line("  changes: %s", g.Changes)
	}
}

func writeEstimate(p *page, g status.Group) {
	if e := g.Estimate; e.Seconds > 0 {
		p.line("  takes about %s, with up to %s", duration.HumanDuration(time.Duration(e.Seconds)*time.Second), count(e.ExtraInstances, "extra instance"))
	}
	if g.Estimate.SuccessorNodes > 0 {
		p.line("  %s ends with %s", g.ReplaceWith, count(g.Estimate.SuccessorNodes, "node"))
	}
}

func writeNodes(p *page, g status.Group) {
	blocked, going := lo.FilterReject(g.Nodes, func(node status.Node, _ int) bool { return isBlocked(node) })
	p.table("#,NODE,ZONE,LAUNCH IN,RESTARTS,WHY", lo.Map(going, func(node status.Node, i int) []string {
		launch := cmp.Or(string(node.LaunchZone), "-")
		if node.State != status.NodeQueued {
			launch = "(" + string(node.State) + ")"
		}
		return []string{strconv.Itoa(i + 1), node.Label(), string(node.Zone), launch, cmp.Or(strings.Join(node.Restarts, " "), "-"), node.Why}
	}))

	discards := lo.FlatMap(going, func(node status.Node, _ int) []status.Discard { return node.Discarded })
	warnings := lo.Uniq(lo.FlatMap(g.Nodes, func(node status.Node, _ int) []reason.Reason {
		return lo.Map(node.Findings, func(f status.Finding, _ int) reason.Reason { return f.Reason })
	}))
	waiting := lo.Filter(going, func(node status.Node, _ int) bool { return node.Reason.Holds() && node.Reason != g.Reason })
	if len(waiting)+len(blocked)+len(discards)+len(warnings) > 0 {
		p.line("")
	}
	for _, node := range waiting {
		p.reason("", node.Label()+" waits", node.Reason)
	}
	for _, node := range blocked {
		for _, blocker := range blockersOf(node) {
			p.reason(red, node.Label()+" is blocked", blocker.Reason)
		}
	}
	for _, why := range warnings {
		p.reason(yellow, "warning", why)
	}
	for _, workload := range lo.Uniq(lo.FlatMap(going, func(node status.Node, _ int) []string { return node.StartsFirst })) {
		p.line("  starts a successor first for %s", workload)
	}
	for _, volume := range discards {
		p.line("  discards the %s %s, because %s", volume.Kind, volume, volume.Rule)
	}
}

// blockersOf also covers a node that is blocked by no pod, such as one whose zone has no capacity.
func blockersOf(node status.Node) []status.Finding {
	if isBlocked(node) && len(node.Blockers) == 0 {
		return []status.Finding{{Reason: node.Reason}}
	}
	return node.Blockers
}

func writeGroupReasons(p *page, g status.Group) {
	switch g.State {
	case status.Halted:
		p.reason(red, string(g.State), g.Reason)
	case status.Waiting, status.NotRolled:
		p.reason(yellow, g.State.Words(), g.Reason)
	case status.Rolling:
		if g.Reason.Holds() {
			p.reason("", "waiting", g.Reason)
		}
	default:
	}
	if g.Doubt.Holds() && g.Doubt.Message != g.Reason.Message && !slices.Contains(g.Warnings, g.Doubt) {
		p.reason(yellow, "also", g.Doubt)
	}
	for _, why := range g.Warnings {
		p.reason(yellow, "warning", why)
	}
}

func controls(c status.Controls) string {
	return strings.Join(lo.Compact([]string{
		fmt.Sprintf("surge %d", c.Surge),
		lo.Ternary(c.Priority != 0, fmt.Sprintf("priority %d", c.Priority), ""),
		lo.Ternary(c.MaxDraining > 0, fmt.Sprintf("at most %d draining in the cluster", c.MaxDraining), ""),
		lo.Ternary(c.Windows != "", "windows "+c.Windows, ""),
		lo.Ternary(c.Soak != "", "soak "+c.Soak, ""),
		lo.Ternary(c.Approval, "manual approval", ""),
		lo.Ternary(c.Gated, "health gates", ""),
	}), ", ")
}
