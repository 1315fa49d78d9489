package show

import (
	"slices"

	"github.com/samber/lo"

	"zoneroller/internal/reason"
	"zoneroller/internal/status"
)

// Consent is what allowing some nodes comes to, as they are now.
type Consent struct {
	GivesUp []status.Obstacle `json:"givesUp,omitempty"`
	// StillBlocks is what no consent covers.
	StillBlocks []status.Obstacle `json:"stillBlocks,omitempty"`
	// Unexamined are the nodes on which more may be given up than is listed.
	Unexamined []string `json:"unexamined,omitempty"`
	// Clear are the nodes on which nothing needs consent.
	Clear []string `json:"clear,omitempty"`
}

// yieldToConsent are the blockers that allow sets aside.
var yieldToConsent = []reason.Code{
	reason.LocalData, reason.LocalVolume, reason.LastInZone, reason.NoController, reason.DaemonSetPod,
	reason.DoNotDisrupt, reason.JobsRunning, reason.OwnerHold, reason.MemberDown,
}

// Add sorts what holds a node that has no consent.
func (c *Consent) Add(name string, node status.Node) {
	jobs := lo.Filter(node.Findings, func(f status.Finding, _ int) bool { return f.Code == reason.JobsRunning })
	if len(jobs) == 0 && !node.Blocked() && slices.Contains(yieldToConsent, node.Reason.Code) {
		jobs = []status.Finding{{Reason: node.Reason}}
	}
	before := len(c.GivesUp)
	for _, finding := range slices.Concat(node.AllBlockers(), jobs) {
		if slices.Contains(yieldToConsent, finding.Code) {
			finding.Remedy = ""
			c.GivesUp = append(c.GivesUp, status.Obstacle{Finding: finding, Node: name})
		} else {
			c.StillBlocks = append(c.StillBlocks, status.Obstacle{Finding: finding, Node: name})
		}
	}
	if len(c.GivesUp) == before && !slices.Contains(c.Unexamined, name) {
		c.Clear = append(c.Clear, name)
	}
}

// Write has nothing to say of any other order.
func (c Consent) Write(p *Page) {
	for _, lost := range c.GivesUp {
		p.Reason(Yellow, "set aside on "+lost.Node, lost.Reason)
	}
	for _, name := range c.Clear {
		p.Line("  nothing on %s needs consent now; whatever comes to it later is covered", name)
	}
	for _, name := range c.Unexamined {
		p.Styled(Yellow, "  %s was not examined, so more may end with it; the history will list all that does", name)
	}
	for _, left := range c.StillBlocks {
		p.Reason(Red, left.Node+" is still blocked", left.Reason)
	}
}
