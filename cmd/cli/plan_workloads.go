package cli

import (
	"cmp"
	"slices"

	"github.com/samber/lo"

	"zoneroller/internal/status"
)

// workloadPlan is one team's part of a plan. What belongs to no workload has an empty namespace.
type workloadPlan struct {
	Namespace string `json:"namespace,omitempty"`
	Workload  string `json:"workload,omitempty"`
	// BlockedNodes are those that its blockers hold up.
	BlockedNodes []string         `json:"blockedNodes,omitempty"`
	Blockers     []status.Finding `json:"blockers,omitempty"`
	Warnings     []status.Finding `json:"warnings,omitempty"`
	Discarded    []status.Discard `json:"discarded,omitempty"`
}

func byWorkload(groups []status.Group) []workloadPlan {
	parts := map[[2]string]*workloadPlan{}
	partOf := func(namespace, workload string) *workloadPlan {
		key := [2]string{namespace, workload}
		if parts[key] == nil {
			parts[key] = &workloadPlan{Namespace: namespace, Workload: workload}
		}
		return parts[key]
	}
	for _, node := range lo.FlatMap(groups, func(g status.Group, _ int) []status.Node { return g.Nodes }) {
		for _, blocker := range blockersOf(node) {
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
	var all []workloadPlan
	for _, part := range parts {
		part.BlockedNodes, part.Blockers, part.Warnings = lo.Uniq(part.BlockedNodes), lo.Uniq(part.Blockers), lo.Uniq(part.Warnings)
		all = append(all, *part)
	}
	slices.SortFunc(all, func(a, b workloadPlan) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Workload, b.Workload))
	})
	return all
}

func (r planResult) writeByWorkload(p *page) {
	r.writeGroups(p, func(status.Group) {})
	if len(r.Workloads) == 0 && slices.ContainsFunc(r.Groups, func(g status.Group) bool { return g.Outdated > 0 }) {
		p.line("")
		p.line("No workload has anything to change.")
	}
	for _, part := range r.Workloads {
		p.line("")
		part.write(p)
	}
	r.writeStranded(p)
}

func (w workloadPlan) write(p *page) {
	title := "The groups and their nodes"
	if w.Namespace != "" {
		title = w.Namespace + "  " + w.Workload
	}
	if len(w.BlockedNodes) > 0 {
		title += ": " + count(len(w.BlockedNodes), "node") + " blocked"
	}
	p.styled(bold, "%s", title)
	writeFindings(p, red, "blocker", w.Blockers)
	writeFindings(p, yellow, "warning", w.Warnings)
	for _, volume := range lo.UniqBy(w.Discarded, func(d status.Discard) string { return d.Volume }) {
		p.line("  discards the %s %s, because %s", volume.Kind, volume.Volume, volume.Rule)
	}
}

// writeFindings gives each fix once, since the replicas of a workload have the same troubles.
func writeFindings(p *page, s style, label string, findings []status.Finding) {
	for _, alike := range lo.PartitionBy(findings, func(f status.Finding) [2]string { return [2]string{string(f.Code), f.Remedy} }) {
		for _, message := range lo.Uniq(lo.Map(alike, func(f status.Finding, _ int) string { return f.Message })) {
			p.styled(s, "  %s: %s", label, message)
		}
		if remedy := alike[0].Remedy; remedy != "" {
			p.line("    fix: %s", remedy)
		}
	}
}
