package cli

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/duration"

	"zoneroller/internal/orders"
	"zoneroller/internal/reason"
	"zoneroller/internal/status"
)

type statusResult struct {
	Namespace string `json:"namespace"`
	// Leader is empty when no replica holds the Lease, which is also so without leader election.
	Leader string `json:"leader,omitempty"`
	// Stale is true when no service is known to keep the groups' status current.
	Stale  bool          `json:"stale"`
	Groups []groupStatus `json:"groups"`
}

type groupStatus struct {
	status.Group
	// Order is a pause or an abort, whether or not the roller has seen it yet.
	Order       orders.Mode `json:"order,omitempty"`
	SecondsLeft *int        `json:"secondsLeft,omitempty"`
}

// forPeople leaves out what is only for other commands.
func forPeople(g status.Group) status.Group {
	g.Version, g.Members, g.Emptiest, g.Answered, g.Created = 0, nil, nil, 0, time.Time{}
	return g
}

func statusOf(groups []status.Group, standing orders.Orders, stale bool) []groupStatus {
	return lo.Map(groups, func(g status.Group, _ int) groupStatus {
		shown := groupStatus{Group: forPeople(g)}
		if mode := standing.For(g.ID).Mode; mode != orders.Run {
			shown.Order = mode
		}
		if left, known := g.TimeLeft(time.Now()); known && !stale {
			shown.SecondsLeft = new(int(left.Seconds()))
		}
		return shown
	})
}

func (r statusResult) write(p *page) {
	if len(r.Groups) == 0 && r.Leader != "" {
		p.line("zoneroller is running as %s, and has no group on record. Its log says why.", r.Leader)
		return
	}
	if len(r.Groups) == 0 {
		p.line("No roll is on record in namespace %s. If zoneroller runs elsewhere, give --namespace.", r.Namespace)
		return
	}
	for i, g := range r.Groups {
		if i > 0 {
			p.line("")
		}
		g.write(p)
	}
	if r.Stale {
		p.line("")
		p.styled(yellow, "zoneroller does not seem to be running, so this may be stale: it is what it last reported.")
	}
}

func (g groupStatus) write(p *page) {
	colour := map[status.GroupState]style{
		status.UpToDate: green, status.Moved: green, status.Rolling: bold, status.Halted: red, status.Blocked: red, status.Waiting: yellow, status.NotRolled: yellow,
	}[g.State]
	p.styled(colour, "%s  %s  %s", g.Title(), g.State, g.Revision)
	if g.ReplaceWith != "" {
		p.line("  %s to %s", lo.Ternary(g.State == status.Moved, "its pods have moved", "moving"), g.ReplaceWith)
	}
	if g.State == status.NotRolled {
		writeChanges(p, g.Group)
	} else if total := g.Replaced + g.Outdated; total > 0 {
		done := barWidth * g.Replaced / total
		full, empty := lo.Ternary(p.colours, "█", "#"), lo.Ternary(p.colours, "░", "-")
		p.line("  [%s%s] %d/%d replaced%s", strings.Repeat(full, done), strings.Repeat(empty, barWidth-done), g.Replaced, total, g.timeLeft())
		writeChanges(p, g.Group)
		p.line("  %s", controls(g.Controls))
	}
	if g.Order != "" && g.Reason.Code != reason.Paused && g.Reason.Code != reason.Aborted {
		p.styled(yellow, "  standing order: %s", g.Order)
	}
	writeGroupReasons(p, g.Group)
	p.table("ZONE,CURRENT,REPLACING,OUTDATED,BLOCKED", lo.Map(g.Zones, func(z status.Zone, _ int) []string {
		return []string{string(z.Name), strconv.Itoa(z.Current), strconv.Itoa(z.Replacing), strconv.Itoa(z.Outdated), strconv.Itoa(z.Blocked)}
	}))
	p.table("NODE,ZONE,STEP,AGE,WAITING FOR", lo.Map(g.Nodes, func(n status.Node, _ int) []string {
		age := lo.Ternary(n.Since.IsZero(), "-", duration.HumanDuration(time.Since(n.Since)))
		return []string{n.Label(), string(n.Zone), string(n.State), age, n.Reason.String()}
	}))
	if g.Unlisted > 0 {
		p.line("  and %d more; zoneroller plan lists them all", g.Unlisted)
	}
}

func (g groupStatus) timeLeft() string {
	if g.SecondsLeft == nil || *g.SecondsLeft == 0 {
		return ""
	}
	return ", about " + duration.HumanDuration(time.Duration(*g.SecondsLeft)*time.Second) + " left"
}

// doneLine is for a group that is settled.
func doneLine(g status.Group) string {
	if g.ReplaceWith != "" {
		return fmt.Sprintf("%s has no node left: its pods have moved to %s", g.Title(), g.ReplaceWith)
	}
	return fmt.Sprintf("%s is up to date at %s", g.Title(), g.Revision)
}
