package show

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

const barWidth = 24

// Status is what the service has published.
type Status struct {
	Namespace string `json:"namespace"`
	// Leader is empty when no replica holds the Lease, which is also so without leader election.
	Leader string `json:"leader,omitempty"`
	// Stale is true when no service is known to keep the groups' status current.
	Stale  bool    `json:"stale"`
	Groups []Group `json:"groups"`
}

// Group is one group's status, with what only the command knows.
type Group struct {
	status.Group
	// Order is a pause or an abort, whether or not the roller has seen it yet.
	Order       orders.Mode `json:"order,omitempty"`
	SecondsLeft *int        `json:"secondsLeft,omitempty"`
}

// ForPeople leaves out what is only for other commands.
func ForPeople(g status.Group) status.Group {
	g.Version, g.Members, g.Emptiest, g.Answered, g.Created = 0, nil, nil, 0, time.Time{}
	return g
}

// Groups adds the standing orders, and the time left unless the status is stale.
func Groups(groups []status.Group, standing orders.Orders, stale bool) []Group {
	return lo.Map(groups, func(g status.Group, _ int) Group {
		shown := Group{Group: ForPeople(g)}
		if mode := standing.For(g.ID).Mode; mode != orders.Run {
			shown.Order = mode
		}
		if left, known := g.TimeLeft(time.Now()); known && !stale {
			shown.SecondsLeft = new(int(left.Seconds()))
		}
		return shown
	})
}

// Write lays out each group.
func (r Status) Write(p *Page) {
	if len(r.Groups) == 0 && r.Leader != "" {
		p.Line("zoneroller is running as %s, and has no group on record. Its log says why.", r.Leader)
		return
	}
	if len(r.Groups) == 0 {
		p.Line("No roll is on record in namespace %s. If zoneroller runs elsewhere, give --namespace.", r.Namespace)
		return
	}
	for i, g := range r.Groups {
		if i > 0 {
			p.Line("")
		}
		g.Write(p)
	}
	WriteObstacles(p, lo.Map(r.Groups, func(g Group, _ int) status.Group { return g.Group }))
	if r.Stale {
		p.Line("")
		p.Styled(Yellow, "zoneroller does not seem to be running, so this may be stale: it is what it last reported.")
	}
}

// Write lays out its progress, its zones and its nodes.
func (g Group) Write(p *Page) {
	colour := map[status.GroupState]Style{
		status.UpToDate: Green, status.Moved: Green, status.Rolling: Bold, status.Halted: Red, status.Blocked: Red, status.Waiting: Yellow, status.NotRolled: Yellow,
	}[g.State]
	p.Styled(colour, "%s  %s  %s", g.Title(), g.State, g.Revision)
	if g.ReplaceWith != "" {
		p.Line("  %s to %s", lo.Ternary(g.State == status.Moved, "its pods have moved", "moving"), g.ReplaceWith)
	}
	if g.State == status.NotRolled {
		writeChanges(p, g.Group)
	} else if total := g.Replaced + g.Outdated; total > 0 {
		done := barWidth * g.Replaced / total
		full, empty := lo.Ternary(p.colours, "█", "#"), lo.Ternary(p.colours, "░", "-")
		p.Line("  [%s%s] %d/%d replaced%s", strings.Repeat(full, done), strings.Repeat(empty, barWidth-done), g.Replaced, total, g.timeLeft())
		writeChanges(p, g.Group)
		p.Line("  %s", controls(g.Controls))
	}
	if g.Order != "" && g.Reason.Code != reason.Paused && g.Reason.Code != reason.Aborted {
		p.Styled(Yellow, "  standing order: %s", g.Order)
	}
	writeDeadline(p, g.Deadline)
	writeGroupReasons(p, g.Group)
	p.Table("ZONE,CURRENT,REPLACING,OUTDATED,BLOCKED", lo.Map(g.Zones, func(z status.Zone, _ int) []string {
		return []string{string(z.Name), strconv.Itoa(z.Current), strconv.Itoa(z.Replacing), strconv.Itoa(z.Outdated), strconv.Itoa(z.Blocked)}
	}))
	p.Table(withDeadlines(g.Nodes, "NODE,ZONE,STEP,AGE,WAITING FOR", lo.Map(g.Nodes, func(n status.Node, _ int) []string {
		age := lo.Ternary(n.Since.IsZero(), "-", duration.HumanDuration(time.Since(n.Since)))
		return []string{n.Label(), string(n.Zone), lo.Ternary(n.HeldByOwner(), "held", string(n.State)), age, n.Reason.String()}
	})))
	if g.Unlisted > 0 {
		p.Line("  and %d more; zoneroller plan lists them all", g.Unlisted)
	}
}

func (g Group) timeLeft() string {
	if g.SecondsLeft == nil || *g.SecondsLeft == 0 {
		return ""
	}
	return ", about " + duration.HumanDuration(time.Duration(*g.SecondsLeft)*time.Second) + " left"
}

// Done is for a group that is settled.
func Done(g status.Group) string {
	if g.ReplaceWith != "" {
		return fmt.Sprintf("%s has no node left: its pods have moved to %s", g.Title(), g.ReplaceWith)
	}
	return fmt.Sprintf("%s is up to date at %s", g.Title(), g.Revision)
}
