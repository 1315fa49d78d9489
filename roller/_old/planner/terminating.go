package planner

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	storagev1 "k8s.io/api/storage/v1"

	"zoneroller/internal/cluster"
	"zoneroller/internal/history"
	"zoneroller/internal/reason"
	"zoneroller/roller/old/journal"
)

// terminating checks that the node is still empty and has let its volumes go, before each request.
func (s *step) terminating() outcome {
	g, node := s.group, s.old.node
	switch {
	case !s.Asked.IsZero():
		wait := cmp.Or(g.failure().Reason, reason.Terminating.Because("instance %s is being terminated", s.Instance)).Wait()
		wait.Read = g.lasted(s.Asked, g.readLag())
		return outcome{wait: wait}
	case len(s.old.load().pods) > 0:
		return outcome{edge: Transition{Event: podArrived}}
	case len(s.Only) > 0:
		return next(takenBack, "the hurt pods of %s have other nodes", s)
	case node != nil && !node.Cordoned():
		return waitFor(reason.Evicting.Because("%s is being cordoned", s))
	}
	if o := s.nothingLost(); o.decided() {
		return o
	}
	volume, mounted := s.attached()
	// A pod whose volume never detaches is back only once the instance has gone.
	if volume == "" {
		if o := s.watching(); o.decided() {
			return o
		}
	}
	wait := reason.First(func() reason.Wait { return s.detaching(volume, mounted) }, s.deregistering, s.aboveMinimum, g.freshRead)
	switch {
	case wait.Holds() && volume != "" && !mounted:
		return outcome{wait: wait, clock: obstacleClock}
	case wait.Holds():
		return outcome{wait: wait}
	}
	return act(func() outcome { return s.terminate(volume) })
}

// attached names a volume that has yet to detach. Those of pods that stay to the end do not count.
func (s *step) attached() (volume string, mounted bool) {
	g, node := s.group, s.old.node
	if node == nil || !g.settings.Drain {
		return "", false
	}
	staying := map[string]bool{}
	for _, pod := range node.Pods {
		for _, claim := range pod.Claims {
			if volume := g.cluster.Volume(pod, claim); volume != nil {
				staying[volume.Name] = true
			}
		}
	}
	attached, excused := lo.FilterReject(node.Attachments, func(a *storagev1.VolumeAttachment, _ int) bool {
		return !staying[lo.FromPtr(a.Spec.Source.PersistentVolumeName)]
	})
	switch {
	case len(attached) > 0:
		first := lo.MinBy(attached, func(a, b *storagev1.VolumeAttachment) bool { return a.Name < b.Name })
		volume = fmt.Sprintf("volume %s (VolumeAttachment %s)", lo.FromPtr(first.Spec.Source.PersistentVolumeName), first.Name)
	case len(node.Object.Status.VolumesAttached) > len(excused):
		volume = "a volume"
	}
	return volume, len(node.Object.Status.VolumesInUse) > len(excused)
}

// detaching passes over an attachment that nothing has used for a while, once the drain timeout is up.
func (s *step) detaching(volume string, mounted bool) reason.Wait {
	g := s.group
	switch {
	case volume == "", s.Phase == journal.Terminating && !mounted:
	case !g.lasted(s.Since, g.settings.DrainTimeout), !mounted && !g.lasted(s.BlockedSince, g.lag()):
		return reason.Detaching.Because("%s is still attached to %s", volume, s).Wait()
	case mounted:
		return reason.Detaching.
			Because("%s is still mounted on %s after ROLLER_DRAIN_TIMEOUT (%s)", volume, s, reason.Span(g.settings.DrainTimeout)).
			Fix("check the CSI driver and the kubelet there; the instance stays until the volume is unmounted").Wait()
	}
	return reason.Wait{}
}

func (s *step) aboveMinimum() reason.Wait {
	if !s.Purpose.Shrinks() {
		return reason.Wait{}
	}
	return s.old.atMinimum().Wait()
}

// terminate decrements desired capacity only when that gives back what is borrowed, or what the owners have given up.
func (s *step) terminate(staleVolume string) outcome {
	g, ledger, weight := s.group, &s.group.journal.Ledger, s.old.Weight
	t := Termination{Instance: s.Instance}
	switch {
	case !g.Backfills():
	case s.Purpose.Shrinks():
		t.Decrement = ledger.AskRemoval(s.Instance, weight, g.now)
	case len(s.extras()) > 0 && ledger.MayDecrement(weight):
		t.Decrement = true
		ledger.AskTermination(s.Instance, weight, g.now)
	default:
		ledger.AskTermination(s.Instance, 0, g.now)
	}
	if g.settings.Drain {
		t.Node = s.old.node
	}
	g.out.Terminations = append(g.out.Terminations, t)
	if s.Phase != journal.Terminating {
		if staleVolume != "" {
			s.report(Warning(reason.StaleAttachment.
				Because("%s is still attached to %s, which no longer uses it, so it is passed over", staleVolume, s).
				Fix("check the CSI driver's attacher, and delete the attachment if it remains")))
		}
		s.recordEnd()
		s.follow(next(terminating, "terminating instance %s", s.Instance))
	}
	s.Asked = g.now
	return outcome{}
}

// terminated closes the step's accounts.
func (s *step) terminated() outcome {
	g, j := s.group, s.group.journal
	entry := history.Entry{Event: history.NodeReplaced, Since: s.Began, Node: s.Node, Instance: s.Instance, Zone: s.Zone}
	if m := lo.FirstOrEmpty(s.replacements()); m != nil {
		entry.Replacement, entry.ReplacementInstance = m.nodeName(), m.ID
	}
	if !s.Purpose.Shrinks() {
		s.settleExtras()
	}
	s.releaseExtras()
	j.Retire(s.Instance, s.Node, g.now)
	j.LastProgress = g.now
	if s.Purpose == journal.Return {
		return next(spareReturned, "the spare instance %s is returned", s.Instance)
	}
	g.record(entry)
	j.Roll.Replaced++
	j.Roll.BlockedSince, j.Roll.BlockedTold = time.Time{}, false
	if s.Purpose.Shrinks() {
		j.Roll.Removed++
		return next(Replaced, "%s is removed", s)
	}
	return next(Replaced, "%s is replaced", s)
}

// settleExtras puts as many extras in the instance's place as make up its weight. The others become spares,
// unless the new nodes are smaller, when trying to return them would only move pods about.
func (s *step) settleExtras() {
	g, owed := s.group, lo.FromPtr(s.old).Weight
	var inPlace []*member
	for _, extra := range slices.SortedStableFunc(slices.Values(s.extras()), func(a, b *journal.Extra) int {
		return compareBools(a.Instance == "", b.Instance == "")
	}) {
		switch m := g.byID[extra.Instance]; {
		case extra.State == journal.Requested:
		case owed > 0 || len(inPlace) == 0:
			g.journal.DropExtra(extra)
			inPlace, owed = append(inPlace, m), owed-max(extra.Units, lo.FromPtr(m).Weight)
		case m != nil && len(m.load().pods) > 0 && s.shrinksTo(inPlace) && m.mayKeep():
			m.keepBecause(fmt.Sprintf("the pods of %s do not fit on one node of the new size", s))
		}
	}
}

// shrinksTo reports whether these nodes are together smaller than the step's own.
func (s *step) shrinksTo(members []*member) bool {
	var total cluster.Resources
	for _, m := range members {
		total = total.Plus(lo.FromPtr(lo.FromPtr(m).node).Allocatable)
	}
	// Nodes of one type differ a little in memory.
	was := lo.FromPtr(lo.FromPtr(s.old).node).Allocatable
	return total.Pods > 0 && (total.MilliCPU < was.MilliCPU*9/10 || total.Memory < was.Memory*9/10 || total.Pods < was.Pods*9/10)
}
