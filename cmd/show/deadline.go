package show

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"zoneroller/internal/status"
)

// Time is how people read a deadline, wherever they are.
func Time(t time.Time) string {
	return strings.TrimSuffix(t.UTC().Format(time.DateTime), ":00") + " UTC"
}

// deadlineLine is empty for a group that has none.
func deadlineLine(d status.Deadline) string {
	if d.At.IsZero() {
		return ""
	}
	line := fmt.Sprintf("deadline %s: %s", Time(d.At), d.Cause)
	if d.Nodes > 1 {
		line += fmt.Sprintf("; %d nodes have one", d.Nodes)
	}
	return line + lo.Ternary(d.Missed.Holds(), "", "; will be met as things stand")
}

func writeDeadline(p *Page, d status.Deadline) {
	if line := deadlineLine(d); line != "" {
		p.Line("  %s", line)
	}
	if d.Missed.Holds() {
		p.Reason(Red, "at risk", d.Missed)
	}
}

// withDeadlines adds a column before the last of a table that has a row for each node, if any has a deadline.
func withDeadlines(nodes []status.Node, header string, rows [][]string) (string, [][]string) {
	if !slices.ContainsFunc(nodes, func(n status.Node) bool { return !n.Deadline.IsZero() }) {
		return header, rows
	}
	insert := func(cells []string, cell string) []string { return slices.Insert(cells, len(cells)-1, cell) }
	return strings.Join(insert(strings.Split(header, ","), "DEADLINE"), ","), lo.Map(rows, func(row []string, i int) []string {
		return insert(row, lo.Ternary(nodes[i].Deadline.IsZero(), "-", Time(nodes[i].Deadline)))
	})
}

// obstacle is one of a group's, with the time by which its node has to go.
type obstacle struct {
	status.Obstacle
	by time.Time
}

// WriteObstacles lists what stands in the way of deadlines. Each namespace's part stands alone, to be sent to its owners.
func WriteObstacles(p *Page, groups []status.Group) {
	var all []obstacle
	for _, g := range groups {
		deadlines := lo.SliceToMap(g.Nodes, func(n status.Node) (string, time.Time) { return n.Label(), n.Deadline })
		for _, o := range g.Deadline.Obstacles {
			all = append(all, obstacle{o, cmp.Or(deadlines[o.Node], g.Deadline.At)})
		}
	}
	slices.SortStableFunc(all, func(a, b obstacle) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), a.by.Compare(b.by), cmp.Compare(a.Workload, b.Workload))
	})
	for _, part := range lo.PartitionBy(all, func(o obstacle) string { return o.Namespace }) {
		p.Line("")
		p.Styled(Bold, "In the way of a deadline, %s", lo.Ternary(part[0].Namespace == "", "in no namespace", "in namespace "+part[0].Namespace))
		for _, of := range lo.PartitionBy(part, func(o obstacle) string { return o.Workload }) {
			nodes := lo.Uniq(lo.Map(of, func(o obstacle, _ int) string { return o.Node }))
			p.Line("  %s, to be gone by %s%s", strings.Join(nodes, ", "), Time(of[0].by), lo.Ternary(of[0].Workload == "", "", ", held by "+of[0].Workload))
			writeFindings(p, Red, "blocker", lo.Map(of, func(o obstacle, _ int) status.Finding { return o.Finding }))
		}
	}
	if unlisted := lo.SumBy(groups, func(g status.Group) int { return g.Deadline.Unlisted }); unlisted > 0 {
		p.Line("")
		p.Line("%d more are in the way; zoneroller plan lists them all", unlisted)
	}
}
