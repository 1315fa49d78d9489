package status

import (
	"testing"
	"time"

	"zoneroller/internal/reason"
)

func TestNoTimeIsPromisedWhileAWorkloadIsUnwell(t *testing.T) {
	start := time.Unix(0, 0)
	for code, want := range map[reason.Code]bool{reason.Booting: true, reason.Recovering: false, reason.Relapse: false, reason.NotRecovered: false} {
		why := code.Because("a cause")
		for _, g := range []Group{{Reason: why}, {Warnings: []reason.Reason{why}}, {Nodes: []Node{{State: "watching", Reason: why}}}} {
			g.State, g.Replaced, g.Outdated, g.Started, g.LastProgress = Rolling, 1, 2, start, start.Add(time.Minute)
			if left, known := g.TimeLeft(g.LastProgress); known != want || known && left != 2*time.Minute {
				t.Errorf("%+v has %s left, known %t", g, left, known)
			}
		}
	}
}
