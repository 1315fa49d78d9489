// Package boot says when the instances that come to nothing condemn a revision.
package boot

import (
	"cmp"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/version"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/roller/fleet"
)

// State is what is known of one revision's instances.
type State struct {
	// Proven is set once a node of the revision has been usable.
	Proven bool `json:"proven,omitempty"`
	// Duds holds when an instance last proved useless in a zone, until one that was launched later proves usable.
	Duds   map[cluster.Zone]time.Time `json:"duds,omitempty"`
	Misses Misses                     `json:"misses,omitzero"`
	// Stalling is since when a roll without surge has waited for an instance that the group launched by itself.
	Stalling time.Time `json:"stalling,omitzero"`
}

// Misses count the replacements that came to nothing, one after another, since one was last usable.
type Misses struct {
	// Vanished were removed by someone else before they were usable. Overstayed are those of them that had had time to boot.
	Vanished   int `json:"vanished,omitempty"`
	Overstayed int `json:"overstayed,omitempty"`
	// Warm came outdated from a warm pool.
	Warm int `json:"warm,omitempty"`
}

// Boot is one instance, which was launched at Since.
type Boot struct {
	Group    *fleet.Group
	Instance cloud.InstanceID
	Zone     cluster.Zone
	Since    time.Time
	// Dear means that a node has gone already to make way for it.
	Dear bool
}

// Verdict is what a useless instance means for its revision. The zero value is nothing.
type Verdict struct {
	reason.Reason
	// Halts is false while the revision gets another try.
	Halts bool
}

// Resume forgives the revision its useless instances.
func (s State) Resume() State {
	s.Duds = nil
	return s
}

// Usable enters an instance that works.
func (s State) Usable(b Boot) State {
	if s.Proven, s.Misses = true, (Misses{}); !b.Since.Before(s.Duds[b.Zone]) {
		s.Duds = lo.OmitByKeys(s.Duds, []cluster.Zone{b.Zone})
	}
	return s
}

const remedy = "check the image, user data and permissions of %s"

// Overdue enters an instance that is not usable in time. lacks completes "it ...".
func (s State) Overdue(b Boot, lacks string) (State, Verdict) {
	return s.dud(b, reason.NeverUsable.Because("replacement %s in %s was not usable within ROLLER_READY_TIMEOUT (%s): it %s",
		b.Instance, b.Zone, reason.Span(b.Group.Settings.ReadyTimeout), lacks).Fix(remedy, b.Group.ID))
}

// Outdated enters an instance that is outdated at birth. One that is older than the revision is no verdict on it,
// and a warm pool holds only so many.
func (s State) Outdated(b Boot, drift string) (State, Verdict) {
	if b.Group.Backfills() && s.Misses.Warm < b.Group.Scaling.Warm {
		s.Misses.Warm++
		return s, Verdict{}
	}
	return s.dud(b, reason.OutdatedAtBirth.Because("replacement %s is outdated at birth (%s)", b.Instance, drift).
		Fix("find out why the group launches something other than its revision"))
}

const (
	// unregisteredLife is how long Karpenter lets a claim go without a node.
	unregisteredLife = 15 * time.Minute
	// maxOverstayed replacements in a row may be removed after they have had time to boot, and maxVanished at any age.
	maxOverstayed, maxVanished = 3, 10
)

// Vanished enters an instance that someone removed before it was usable, as an autoscaler does with one that is slow
// to join. One such loss may be chance, unless its time was as good as up, or another try would cost another node.
func (s State) Vanished(b Boot) (State, Verdict) {
	g := b.Group
	patience := min(g.Settings.ReadyTimeout, unregisteredLife)
	if s.Misses.Vanished++; g.Lasted(b.Since, patience/10) {
		s.Misses.Overstayed++
	}
	switch misses := s.Misses; {
	case misses.Overstayed >= maxOverstayed || misses.Vanished >= maxVanished:
		s.Misses = Misses{}
		return s, Verdict{Halts: true, Reason: reason.NeverUsable.
			Because("%d replacements in a row were removed before they had become usable, the last being %s in %s", misses.Vanished, b.Instance, b.Zone).
			Fix(remedy+", and its activity history for what removed them", g.ID)}
	case g.Lasted(b.Since, lo.Ternary(b.Dear, patience/4, patience*9/10)):
		return s.dud(b, reason.NeverUsable.Because("replacement %s in %s was removed before it had become usable", b.Instance, b.Zone).Fix(remedy, g.ID))
	}
	return s, Verdict{}
}

// dud halts a revision that has never worked, has cost a node, or has failed twice running in a zone. An instance
// that is outdated at birth may only have been launched just before a change that the reading showed late.
func (s State) dud(b Boot, why reason.Reason) (State, Verdict) {
	if earlier, again := s.Duds[b.Zone]; again && !b.Since.Before(earlier) || why.Code == reason.NeverUsable && (!s.Proven || b.Dear) {
		return s, Verdict{why, true}
	}
	s.Duds = lo.Assign(map[cluster.Zone]time.Time{b.Zone: b.Group.Now}, s.Duds)
	return s, Verdict{Reason: why.Fix("another is launched, and the revision halts if that fails too")}
}

// TooNew condemns a node whose kubelet is newer than the API server, if that one's version is known.
func TooNew(m *fleet.Member, server *version.Version) Verdict {
	if m.Node == nil || server == nil {
		return Verdict{}
	}
	runs := m.Node.Object.Status.NodeInfo.KubeletVersion
	if kubelet, err := version.ParseMajorMinor(runs); err != nil || !kubelet.GreaterThan(version.MajorMinor(server.Major(), server.Minor())) {
		return Verdict{}
	}
	return Verdict{Halts: true, Reason: reason.KubeletTooNew.
		Because("replacement %s runs kubelet %s, which is newer than the API server's %s", m.Node.Name, runs, server).Fix("upgrade the control plane first")}
}

// FailureCode takes a failed launch for a lack of capacity, unless the provider knows better.
func FailureCode(code reason.Code) reason.Code { return cmp.Or(code, reason.NoCapacity) }
