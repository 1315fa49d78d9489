package step

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/samber/lo"

	"zoneroller/internal/history"
	"zoneroller/roller/consent"
	"zoneroller/roller/health"
	"zoneroller/roller/news"
)

// recordLosses gives each loss that took consent an entry of its own. Scratch shares one, or a service mesh would fill the history.
func (m *machine) recordLosses() {
	var scratch []health.Discard
	for _, trip := range m.Drain.Trips {
		if len(trip.Discards) == 0 || !trip.Standing() {
			continue
		}
		if pod := m.group.Workloads.PodOf(trip); pod != nil && !pod.Terminating() {
			continue
		}
		workload := cmp.Or(trip.Workload.Kind, trip.Owner.Kind, "Pod") + "/" + cmp.Or(trip.Workload.Name, trip.Owner.Name, trip.Pod)
		for _, d := range trip.TakeDiscards() {
			if d.Scratch {
				scratch = append(scratch, d)
			} else {
				m.recordLoss(history.Entry{Namespace: trip.Workload.Namespace, Workload: workload, Pod: trip.Pod}, d)
			}
		}
	}
	m.recordLoss(history.Entry{}, scratch...)
}

// recordEnd records what is still on the node when its termination is first asked for.
func (m ending) recordEnd() {
	for _, loss := range m.at().VolumeLosses() {
		m.recordLoss(history.Entry{}, loss.Discard())
	}
	var pods []health.Discard
	for _, pod := range m.old.Pods() {
		switch {
		case !pod.Movable():
		case m.Drain.EndsWithNode(pod):
			pods = append(pods, consent.LikeDaemon(pod).Discard())
		default:
			pods = append(pods, health.Discard{What: "the running pod " + pod.Key().String(), Rule: "ROLLER_DRAIN is off"})
		}
	}
	m.recordLoss(history.Entry{}, pods...)
}

// listedLosses bounds an entry of the history. The log has them all.
const listedLosses = 20

func (m *machine) recordLoss(entry history.Entry, discards ...health.Discard) {
	if len(discards) == 0 {
		return
	}
	parts := lo.Map(discards, func(d health.Discard, _ int) string { return fmt.Sprintf("%s, because %s", d.What, d.Rule) })
	m.tell(news.Discarded.Say("gave up %s", strings.Join(parts, "; ")))
	if len(parts) > listedLosses {
		parts = append(parts[:listedLosses], fmt.Sprintf("and %d more", len(parts)-listedLosses))
	}
	entry.Event, entry.Message = history.Discarded, "gave up "+strings.Join(parts, "; ")
	entry.Node, entry.Instance, entry.Zone, entry.By = m.Node, m.Instance, m.Zone, discards[0].By
	m.news.Record(entry)
}
