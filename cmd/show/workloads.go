package show

import (
	"cmp"
	"slices"

	"github.com/samber/lo"

	"zoneroller/internal/reason"
	"zoneroller/internal/status"
)

// Workload is one team's part of a plan. What belongs to no workload has an empty namespace.
type Workload struct {
	Namespace string `json:"namespace,omitempty"`
	Workload  string `json:"workload,omitempty"`
	// BlockedNodes are those that its blockers hold up.
	BlockedNodes []string         `json:"blockedNodes,omitempty"`
	Blockers     []status.Finding `json:"blockers,omitempty"`
	Warnings     []status.Finding `json:"warnings,omitempty"`
	Discarded    []status.Discard `json:"discarded,omitempty"`
}

// ByWorkload sorts the findings by namespace and workload.
func ByWorkload(groups []status.Group) []Workload {
	parts := map[[2]string]*Workload{}
	partOf := func(namespace, workload string) *Workload {
		key := [2]string{namespace, workload}
		if parts[key] == nil {
			parts[key] = &Workload{Namespace: namespace, Workload: workload}
		}
		return parts[key]
	}
	for _, node := range lo.FlatMap(groups, func(g status.Group, _ int) []status.Node { return g.Nodes }) {
		for _, blocker := range node.AllBlockers() {
			part := partOf(blocker.Namespace, blocker.Workload)
			part.Blockers, part.BlockedNodes = append(part.Blockers, blocker), append(part.BlockedNodes, node.Label())
		}
		for _, warning := range node.Findings {
			part := partOf(warning.Namespace, warning.Workload)
			part.Warnings = append(part.Warnings, warning)
		}
		for _, volume := range node.Discarded {
			part := partOf(volume.Namespace, volume.Workload)
			part.Discarded = append(part.Discarded, volume)
		}
	}
	var all []Workload
	for _, part := range parts {
		part.BlockedNodes, part.Blockers, part.Warnings = lo.Uniq(part.BlockedNodes), lo.Uniq(part.Blockers), lo.Uniq(part.Warnings)
		all = append(all, *part)
	}
	slices.SortFunc(all, func(a, b Workload) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Workload, b.Workload))
	})
	return all
}

// WriteByWorkload needs Workloads.
func (r Plan) WriteByWorkload(p *Page) {
	r.writeGroups(p, func(status.Group) {})
	if len(r.Workloads) == 0 && slices.ContainsFunc(r.Groups, func(g status.Group) bool { return g.Outdated > 0 }) {
		p.Line("")
		p.Line("No workload has anything to change.")
	}
	for _, part := range r.Workloads {
		p.Line("")
		part.write(p)
	}
	r.writeStranded(p)
}

func (w Workload) write(p *Page) {
	title := "The groups and their nodes"
	if w.Namespace != "" {
		title = w.Namespace + "  " + w.Workload
	}
	if len(w.BlockedNodes) > 0 {
		title += ": " + reason.Count(len(w.BlockedNodes), "node") + " blocked"
	}
	p.Styled(Bold, "%s", title)
	writeFindings(p, Red, "blocker", w.Blockers)
	writeFindings(p, Yellow, "warning", w.Warnings)
	for _, volume := range lo.UniqBy(w.Discarded, func(d status.Discard) string { return d.Volume }) {
		p.Line("  discards the %s %s, because %s", volume.Kind, volume.Volume, volume.Rule)
	}
}

// writeFindings gives each fix once, since the replicas of a workload have the same troubles.
func writeFindings(p *Page, s Style, label string, findings []status.Finding) {
	for _, alike := range lo.PartitionBy(findings, func(f status.Finding) [2]string { return [2]string{string(f.Code), f.Remedy} }) {
		for _, message := range lo.Uniq(lo.Map(alike, func(f status.Finding, _ int) string { return f.Message })) {
			p.Styled(s, "  %s: %s", label, message)
		}
		if remedy := alike[0].Remedy; remedy != "" {
			p.Line("    fix: %s", remedy)
		}
	}
}
