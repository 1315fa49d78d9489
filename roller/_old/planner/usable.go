package planner

import (
	"cmp"
	"slices"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/version"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/roller/old/journal"
	"zoneroller/roller/placement"
)

// judgeExtras notes which extras have become usable, and halts the revision when they cannot.
func (g *group) judgeExtras() {
	for _, extra := range g.journal.Extras {
		m := g.byID[extra.Instance]
		switch {
		case m == nil || !m.Live() || extra.State == journal.Faulty || extra.For == m.ID:
		case m.Failure != "":
			reject(extra)
			g.backOff(extra.Zone, reason.LaunchFailed.Because("%s did not launch in %s: %s", m.ID, extra.Zone, m.Failure))
		case m.Drift != "":
			m.judgeOutdated(extra)
		case extra.State == journal.Booting:
			m.judgeBooting(extra)
		}
		if m != nil && extra.State == journal.Faulty {
			m.faulty = true
		}
	}
	// A node that the group launched by itself proves the revision as well as a canary does.
	if roll := g.journal.Roll; roll != nil && !roll.Proven && len(g.journal.Extras) == 0 && !g.pass.snapshot.AssumeOutdated {
		old, _ := lo.Find(g.members, func(m *member) bool { return m.outdated != "" })
		roll.Proven = slices.ContainsFunc(g.members, func(m *member) bool { return m.Drift == "" && m.unusable(old) == "" && !m.kubeletTooNew() })
	}
}

func (m *member) judgeOutdated(extra *journal.Extra) {
	g := m.group
	if extra.Revision == g.Revision && extra.State == journal.Booting {
		reject(extra)
		// An instance that is older than the revision is no verdict on it, and a warm pool holds only so many.
		if misses := g.misses(); g.Backfills() && misses.Warm < g.Scaling.Warm {
			misses.Warm++
			m.report(tell(replacementLost, "%s came outdated from the warm pool (%s), and another is launched", m, m.Drift))
			return
		}
		g.noteDud(extra, reason.OutdatedAtBirth.Because("replacement %s is outdated at birth (%s)", m.ID, m.Drift).
			Fix("find out why the group launches something other than its revision"))
		return
	}
	// The revision has moved on. A drain under way keeps the node that its pods are moving to.
	if s := g.stepUsing(extra); s != nil && s.Phase == journal.Launching {
		extra.For = ""
	}
	if m.node == nil && g.overdue(extra.Since) {
		reject(extra)
	}
}

func (m *member) judgeBooting(extra *journal.Extra) {
	g, roll := m.group, m.group.journal.Roll
	lacks := m.unusable(lo.FromPtr(g.stepUsing(extra)).old)
	switch tooNew := m.kubeletTooNew(); {
	case (tooNew || lacks != "" && g.overdue(extra.Since)) && !g.fresh:
		g.await(g.readAgain()) // the API server's version is read with the groups
	case tooNew:
		reject(extra)
		g.haltRevision(reason.KubeletTooNew.Because("replacement %s runs kubelet %s, which is newer than the API server's %s",
			m.node.Name, m.node.Object.Status.NodeInfo.KubeletVersion, g.pass.snapshot.APIServer).Fix("upgrade the control plane first"))
	case lacks == "":
		extra.State, roll.Proven, roll.Misses = journal.Usable, true, journal.Misses{}
		delete(g.journal.Shortages, m.Zone)
		if !extra.Since.Before(roll.Duds[m.Zone]) {
			delete(roll.Duds, m.Zone)
		}
		m.report(tell(usable, "%s is usable", m))
	case g.overdue(extra.Since):
		reject(extra)
		g.noteDud(extra, reason.NeverUsable.Because("replacement %s in %s was not usable within ROLLER_READY_TIMEOUT (%s): it %s",
			m.ID, m.Zone, reason.Span(g.settings.ReadyTimeout), lacks).Fix("check the image, user data and permissions of %s", g.ID))
	case lacks == notInService && m.node != nil:
		g.await(g.readAgain()) // only the cloud can tell, and nothing would wake the loop when it does
	}
}

// noteDud halts a revision that has never worked, or that has failed twice running in a zone. An instance that is
// outdated at birth may only have been launched just before a change that the reading showed late.
func (g *group) noteDud(extra *journal.Extra, why reason.Reason) {
	roll := g.journal.Roll
	if earlier, again := roll.Duds[extra.Zone]; again && !extra.Since.Before(earlier) || !roll.Proven && why.Code == reason.NeverUsable {
		g.haltRevision(why)
		return
	}
	roll.Duds = lo.Assign(map[cluster.Zone]time.Time{extra.Zone: g.now}, roll.Duds)
	g.report(Warning(why.Fix("another is launched, and the revision halts if that fails too")).about(extra.Instance, "", extra.Zone))
}

const (
	// unregisteredLife is how long Karpenter lets a claim go without a node.
	unregisteredLife = 15 * time.Minute
	// maxOverstayed replacements in a row may be removed after they have had time to boot, and maxVanished at any age.
	maxOverstayed, maxVanished = 3, 10
)

// noteVanished counts a replacement that someone removed before it was usable, as an autoscaler does with an instance
// that is slow to join. One such loss may be chance, unless its time was as good as up.
func (g *group) noteVanished(extra *journal.Extra) {
	const remedy = "check the image, user data and permissions of %s"
	patience, misses := min(g.settings.ReadyTimeout, unregisteredLife), g.misses()
	misses.Vanished++
	misses.Overstayed += count(g.lasted(extra.Since, patience/10))
	switch {
	case misses.Overstayed >= maxOverstayed || misses.Vanished >= maxVanished:
		g.haltRevision(reason.NeverUsable.Because("%d replacements in a row were removed before they had become usable, the last being %s in %s",
			misses.Vanished, extra.Instance, extra.Zone).Fix(remedy+", and its activity history for what removed them", g.ID))
		*misses = journal.Misses{}
	case g.lasted(extra.Since, patience*9/10):
		g.noteDud(extra, reason.NeverUsable.Because("replacement %s in %s was removed before it had become usable", extra.Instance, extra.Zone).
			Fix(remedy, g.ID))
	}
}

// misses are those of the group's revision.
func (g *group) misses() *journal.Misses {
	misses := &g.journal.Roll.Misses
	if misses.Revision != g.Revision {
		*misses = journal.Misses{Revision: g.Revision}
	}
	return misses
}

func reject(extra *journal.Extra) { extra.State, extra.For, extra.Rescues = journal.Faulty, "", "" }

func launchCode(code reason.Code) reason.Code { return cmp.Or(code, reason.NoCapacity) }

func (m *member) kubeletTooNew() bool {
	server := m.group.pass.snapshot.APIServer
	if m.node == nil || server == nil {
		return false
	}
	kubelet, err := version.ParseMajorMinor(m.node.Object.Status.NodeInfo.KubeletVersion)
	return err == nil && kubelet.GreaterThan(version.MajorMinor(server.Major(), server.Minor()))
}

const notInService = "is not in service"

// unusable says what keeps the instance from taking the pods of old, which may be nil. It completes "it ...".
func (m *member) unusable(old *member) string {
	g := m.group
	switch {
	case m.node == nil && g.settings.Kubernetes:
		return "has not joined the cluster"
	case m.node != nil && !m.node.Ready:
		return "is not Ready"
	case m.node != nil:
		if lacks := placement.Lacks(g.cluster, m.node, g.expectedOf(old), g.Template); lacks != "" {
			return lacks
		}
	}
	switch {
	case m.State != cloud.InService:
		return notInService
	case !m.Healthy:
		return "is not healthy"
	}
	return ""
}
