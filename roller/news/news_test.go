package news_test

import (
	"reflect"
	"testing"
	"time"

	"zoneroller/internal/history"
	"zoneroller/internal/reason"
	"zoneroller/roller/news"
)

func TestReportsKeepTheirOrderAndTheirKind(t *testing.T) {
	why := reason.NoCapacity.Because("none in a").Fix("add instance types")
	var n news.News
	n.Tell(news.Launched.Say("instance %s was launched", "i-1").About("i-1", "node-1", "a"))
	n.Tell(news.Warning(why), news.RollBlocked.Say("it stays blocked").For(why))
	n.Warn(why)
	n.Record(history.Entry{Event: history.WorkloadMoved})

	want := news.News{
		Told: []news.Transition{
			{Event: "Launched", Message: "instance i-1 was launched", Instance: "i-1", Node: "node-1", Zone: "a"},
			{Event: "NoCapacity", Message: "none in a", Reason: why},
			{Event: "RollBlocked", Message: "it stays blocked", Reason: why},
		},
		Warnings: []reason.Reason{why},
		History:  []history.Entry{{Event: history.WorkloadMoved}},
	}
	if !reflect.DeepEqual(n, want) {
		t.Errorf("got  %+v\nwant %+v", n, want)
	}
}

var noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

func TestWhatAWaitAsksOfTheLoop(t *testing.T) {
	why := reason.Queued.Because("not yet")
	for _, c := range []struct {
		rule               string
		wait               reason.Wait
		holds, read, gates bool
	}{
		{"no wait asks for nothing", reason.Wait{}, false, false, false},
		{"a plain wait ends with some later pass", why.Wait(), true, false, false},
		{"one can ask for a fresh read", reason.Wait{Reason: why, Read: true}, true, true, false},
		{"or for a check of the gates", reason.Wait{Reason: why, Gates: true}, true, false, true},
		{"a time without a reason holds nothing up", reason.Wait{Until: noon}, false, false, false},
	} {
		t.Run(c.rule, func(t *testing.T) {
			var n news.News
			if holds := n.Await(c.wait); holds != c.holds || n.WantsRead() != c.read || n.WantsGates() != c.gates {
				t.Errorf("it holds: %t; wants a read: %t; wants the gates: %t", holds, n.WantsRead(), n.WantsGates())
			}
		})
	}
}

func TestWhenTheLoopWakes(t *testing.T) {
	var never time.Time
	soon, later := noon.Add(time.Minute), noon.Add(time.Hour)
	for _, c := range []struct {
		rule         string
		ends         []time.Time
		others, want time.Time
	}{
		{"at the end of the first wait", []time.Time{later, soon}, never, soon},
		{"not for one that has ended, or it would spin", []time.Time{noon, noon.Add(-time.Second)}, never, never},
		{"sooner, if another group needs that", []time.Time{later}, soon, soon},
		{"but no later", []time.Time{soon}, later, soon},
	} {
		t.Run(c.rule, func(t *testing.T) {
			var n news.News
			for _, end := range c.ends {
				n.Await(reason.Wait{Until: end})
			}
			if got := n.Wake(noon, c.others); !got.Equal(c.want) {
				t.Errorf("it wakes at %s, want %s", got, c.want)
			}
		})
	}
}
