package show

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/duration"

	"zoneroller/cmd/outlook"
	"zoneroller/internal/reason"
	"zoneroller/internal/status"
)

// Plan is what a roll would do.
type Plan struct {
	Groups   []status.Group `json:"groups"`
	Stranded []Stranded     `json:"stranded,omitempty"`
	// Workloads are only there with --by workload.
	Workloads []Workload `json:"workloads,omitempty"`
}

// Stranded is a pod that has no node before anything is moved.
type Stranded struct {
	Pod    string        `json:"pod"`
	Reason reason.Reason `json:"reason"`
}

// Write arranges the findings by node.
func (r Plan) Write(p *Page) {
	r.writeGroups(p, func(g status.Group) { writeNodes(p, g) })
	WriteObstacles(p, r.Groups)
	r.writeStranded(p)
}

func (r Plan) writeGroups(p *Page, details func(status.Group)) {
	if len(r.Groups) == 0 {
		p.Line("No group matches the settings.")
	}
	for i, g := range r.Groups {
		if i > 0 {
			p.Line("")
		}
		writeSummary(p, g)
		details(g)
	}
}

func (r Plan) writeStranded(p *Page) {
	for _, stranded := range r.Stranded {
		p.Line("")
		p.Reason(Red, "stranded already", stranded.Reason)
	}
}

func writeSummary(p *Page, g status.Group) {
	blocked := lo.CountBy(g.Nodes, status.Node.Blocked)
	switch {
	case g.Revision == "" && len(g.Zones) == 0:
		p.Styled(Bold, "%s", g.Title())
	case outlook.Settled(g):
		p.Styled(Bold, "%s", Done(g))
	case g.Outdated == 0:
		p.Styled(Bold, "%s is at %s", g.Title(), g.Revision)
	case g.State == status.NotRolled && len(g.Nodes) == 0:
		p.Styled(Bold, "%s: %d outdated; --assume-outdated shows whether its pods could move", g.Title(), g.Outdated)
	case g.OnlyByOrder && g.ReplaceWith == "":
		p.Styled(Bold, "%s: %d outdated, %d blocked; EKS rolls it, so this is for a move to like nodes or a removal", g.Title(), g.Outdated, blocked)
	case g.ReplaceWith != "":
		p.Styled(Bold, "%s: %d outdated, %d blocked, moving to %s", g.Title(), g.Outdated, blocked, g.ReplaceWith)
	default:
		p.Styled(Bold, "%s: %d outdated, %d blocked, rolling to %s", g.Title(), g.Outdated, blocked, g.Revision)
	}
	if g.Outdated > 0 {
		writeChanges(p, g)
		p.Line("  %s", controls(g.Controls))
		writeEstimate(p, g)
	}
	writeDeadline(p, g.Deadline)
	writeGroupReasons(p, g)
}

func writeChanges(p *Page, g status.Group) {
	if g.Changes != "" {
		p.Line("  changes: %s", g.Changes)
	}
}

func writeEstimate(p *Page, g status.Group) {
	if e := g.Estimate; e.Seconds > 0 {
		extra := lo.Ternary(e.ExtraInstances == 0, "no extra instance", "up to "+reason.Count(e.ExtraInstances, "extra instance"))
		p.Line("  takes about %s, with %s", duration.HumanDuration(time.Duration(e.Seconds)*time.Second), extra)
	}
	if g.Estimate.ReceiverNodes > 0 {
		p.Line("  %s ends with %s", g.ReplaceWith, reason.Count(g.Estimate.ReceiverNodes, "node"))
	}
}

func writeNodes(p *Page, g status.Group) {
	blocked, going := lo.FilterReject(g.Nodes, func(node status.Node, _ int) bool { return node.Blocked() })
	p.Table(withDeadlines(going, "#,NODE,ZONE,LAUNCH IN,RESTARTS,WHY", lo.Map(going, func(node status.Node, i int) []string {
		launch := cmp.Or(string(node.LaunchZone), "-")
		if node.State != status.NodeQueued {
			launch = "(" + string(node.State) + ")"
		}
		return []string{strconv.Itoa(i + 1), node.Label(), string(node.Zone), launch, cmp.Or(strings.Join(node.Restarts, " "), "-"), node.Why}
	})))

	discards := lo.FlatMap(going, func(node status.Node, _ int) []status.Discard { return node.Discarded })
	warnings := lo.Uniq(lo.FlatMap(g.Nodes, func(node status.Node, _ int) []reason.Reason {
		return lo.Map(node.Findings, func(f status.Finding, _ int) reason.Reason { return f.Reason })
	}))
	waiting := lo.Filter(going, func(node status.Node, _ int) bool { return node.Reason.Holds() && node.Reason != g.Reason })
	if len(waiting)+len(blocked)+len(discards)+len(warnings) > 0 {
		p.Line("")
	}
	for _, node := range waiting {
		p.Reason("", node.Label()+" waits", node.Reason)
	}
	for _, node := range blocked {
		for _, blocker := range node.AllBlockers() {
			if blocker.Code == reason.OwnerHold {
				p.Reason(Yellow, node.Label()+" is held", blocker.Reason)
			} else {
				p.Reason(Red, node.Label()+" is blocked", blocker.Reason)
			}
		}
	}
	for _, why := range warnings {
		p.Reason(Yellow, "warning", why)
	}
	for _, workload := range lo.Uniq(lo.FlatMap(going, func(node status.Node, _ int) []string { return node.StartsFirst })) {
		p.Line("  starts a successor first for %s", workload)
	}
	for _, volume := range discards {
		p.Line("  discards the %s %s, because %s", volume.Kind, volume, volume.Rule)
	}
}

func writeGroupReasons(p *Page, g status.Group) {
	switch g.State {
	case status.Halted:
		p.Reason(Red, string(g.State), g.Reason)
	case status.Waiting, status.NotRolled:
		p.Reason(Yellow, g.State.Words(), g.Reason)
	case status.Rolling:
		if g.Reason.Holds() {
			p.Reason("", "waiting", g.Reason)
		}
	default:
	}
	if g.Doubt.Holds() && g.Doubt.Message != g.Reason.Message && !slices.Contains(g.Warnings, g.Doubt) {
		p.Reason(Yellow, "also", g.Doubt)
	}
	for _, why := range g.Warnings {
		p.Reason(Yellow, "warning", why)
	}
}

func controls(c status.Controls) string {
	return strings.Join(lo.Compact([]string{
		lo.Ternary(c.NoSurge, "no surge: each node goes before its replacement comes", fmt.Sprintf("surge %d", c.Surge)),
		lo.Ternary(c.Priority != 0, fmt.Sprintf("priority %d", c.Priority), ""),
		lo.Ternary(c.MaxDraining > 0, fmt.Sprintf("at most %d draining in the cluster", c.MaxDraining), ""),
		lo.Ternary(c.Windows != "", "windows "+c.Windows, ""),
		lo.Ternary(c.Soak != "", "soak "+c.Soak, ""),
		lo.Ternary(c.Approval, "manual approval", ""),
		lo.Ternary(c.Gated, "health gates", ""),
	}), ", ")
}
