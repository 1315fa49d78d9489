package world

import (
	"cmp"
	"time"

	"github.com/samber/lo"
	core "k8s.io/api/core/v1"

	"zoneroller/test/kube"
)

// successes is what the judge remembers of the rolls that were reported as plain successes.
type successes struct {
	// succeeded holds when, by group.
	succeeded map[string]time.Time
	ailing    map[string]bool
}

// Ails tells the judge that a workload has troubles of its own, which say nothing about a roll.
func (w *World) Ails(app string) { w.ailing[app] = true }

func (w *World) noteSuccess(line Line) {
	if line.Event == "RollFinished" && line.Reason != "NotRecovered" && line.Reason != "Bystander" {
		w.succeeded[line.Group] = line.At
		w.poke()
	}
}

// watchAftermath requires the pods that a roll has moved to be as healthy as they were: at its success, and for a while after.
// A pod whose node someone has broken, or that has yet to start, is not the roll's doing.
func (w *World) watchAftermath() {
	for _, l := range w.lineages {
		p := l.successor
		if p == nil || !l.served || kube.Ready(p) || p.DeletionTimestamp != nil || p.Status.Phase != core.PodRunning || w.ailing[workloadOf(p)] {
			continue
		}
		l.fell = cmp.Or(l.fell, kube.Condition(p, core.PodReady).LastTransitionTime.Time)
		i, fell := w.AWS.Instance(p.Spec.NodeName), l.fell
		if i == nil {
			continue
		}
		at := w.succeeded["asg/"+i.Group.Name]
		switch {
		case !at.After(l.at):
		case fell.After(at.Add(w.Limits.Aftermath)) || !w.knowable(fell, at):
			l.outlasted = true
		case !i.Outdated():
			w.Fault("the roll of %s was reported as a success, and the moved pod %s is not Ready", i.Group.Name, p.Name)
		}
	}
}

// knowable is false for a failure that came so shortly before the success that no news of it could have arrived.
func (w *World) knowable(fell, success time.Time) bool {
	return fell.Before(success.Add(-noticeTime-w.WatchLag)) || w.Limits.Aftermath > 0
}

// awaitAftermath lets the time pass in which a success may yet prove false.
func (w *World) awaitAftermath() {
	if left := time.Until(lo.Latest(lo.Values(w.succeeded)...).Add(w.Limits.Aftermath)); left > 0 {
		w.Until(left, func() bool { return false })
	}
}
