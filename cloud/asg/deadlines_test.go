package asg

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/samber/lo"

	"zoneroller/cloud"
	"zoneroller/internal/reason"
)

const day = 24 * time.Hour

func event(code, description string, in time.Duration) string {
	return el("item", el("code", code), el("description", description), el("notBefore", time.Now().Add(in).UTC().Format(time.RFC3339)))
}

func status(id string, events ...string) string {
	return el("instanceStatusSet", el("item", el("instanceId", id), el("eventsSet", events...)))
}

// readLater reads twice after a pause, since the events that one reading asks for reach the next.
func (f *fixture) readLater(pause time.Duration) []cloud.Group {
	time.Sleep(pause)
	f.read()
	time.Sleep(5 * maxBackoff)
	synctest.Wait()
	return f.read()
}

func TestScheduledEvents(t *testing.T) {
	two := from("4") + instances(instance("i-1", from("4")), instance("i-2", from("4")))
	run(t, "the earliest that is to come, from every page", func(f *fixture) {
		f.on(describeStatus,
			ok(status("i-1", event("system-reboot", "[Completed] Reboot", -day), event("instance-stop", "[Canceled] Stop", day)), el("nextToken", "2")),
			ok(status("i-2", event("instance-retirement", "Degraded", 9*day), event("system-reboot", "Reboot", 2*day))))
		g := f.readAs(two)
		f.equal("over", g.Instances[0].Event, cloud.Event{})
		f.equal("to come", g.Instances[1].Event, cloud.Event{Code: "system-reboot", At: time.Now().Add(2 * day).UTC()})
		f.contains(f.requests[describeStatus][0].Encode(), "Filter.1.Name=event.code")
		f.sent(describeRefreshes, 1)
	})
	run(t, "are read every five minutes", func(f *fixture) {
		f.on(describeStatus, ok(status("i-1", event("instance-stop", "Stop", day))), ok(status("i-1", event("instance-stop", "[Canceled] Stop", day))))
		f.readAs(two)
		f.equal("before", f.readLater(eventsReuse - time.Second*10)[0].Instances[0].Event.Code, "instance-stop")
		f.sent(describeStatus, 1)
		f.equal("after", f.readLater(10 * time.Second)[0].Instances[0].Event, cloud.Event{})
		f.sent(describeStatus, 2)
	})
	run(t, "a denial is one warning among many groups", func(f *fixture) {
		f.start(Selection{Names: []string{"a", "b", "missing"}})
		f.on(describeGroups, groups(group("a", two), group("b", two)))
		f.on(describeStatus, rejected("UnauthorizedOperation", "no"), ok())
		all := func(found []cloud.Group) []reason.Code {
			return lo.FlatMap(found, func(g cloud.Group, _ int) []reason.Code { return codes(g.Warnings) })
		}
		f.equal("warnings", all(f.read()), []reason.Code{reason.MissingRight})
		f.on(describeGroups, groups(group("b", two)))
		again, err := f.provider.Reread(f.Context(), []cloud.GroupID{"asg/b"})
		f.must(err)
		f.equal("on another group", len(all(again)), 0)
		f.equal("once granted", len(all(f.readLater(eventsReuse))), 0)
	})
	run(t, "an outage keeps what is known, and warns if it lasts", func(f *fixture) {
		f.on(describeStatus, ok(status("i-1", event("instance-stop", "Stop", day))), lost())
		f.readAs(two)
		f.equal("after one failure", len(f.readLater(eventsReuse)[0].Warnings), 0)
		g := f.readLater(eventsReuse)[0]
		f.equal("after two", codes(g.Warnings), []reason.Code{reason.CallFailed})
		f.equal("event", g.Instances[0].Event.Code, "instance-stop")
	})
	run(t, "a silent endpoint holds up only the start", func(f *fixture) {
		f.silent = describeStatus
		began := time.Now()
		f.readAs(two)
		f.equal("the first reading", time.Since(began), firstEventsWait)
		for range 20 {
			time.Sleep(time.Minute)
			began = time.Now()
			f.equal("warnings", codes(f.read()[0].Warnings), []reason.Code{reason.CallFailed})
			f.equal("a later reading", time.Since(began), time.Duration(0))
		}
	})
}

func TestLifetime(t *testing.T) {
	one := from("4") + instances(instance("i-1", from("4")))
	limited := one + el("MaxInstanceLifetime", fmt.Sprint(10*86400))
	launched := func() reply { return ec2Instance(el("launchTime", time.Now().Add(-day).UTC().Format(time.RFC3339))) }
	run(t, "no launch time is read without one", func(f *fixture) {
		f.equal("expires", f.readAs(one, el("MaxInstanceLifetime", "0")).Instances[0].Expires, time.Time{})
	})
	run(t, "is read once, and the group in full near its end", func(f *fixture) {
		f.on(describeInstances, ok(), launched())
		f.equal("while EC2 does not list it", f.readAs(limited).Instances[0].Expires, time.Time{})
		i := f.read()[0].Instances[0]
		f.equal("life", []time.Duration{time.Since(i.Born), time.Until(i.Expires)}, []time.Duration{day, 9 * day})
		f.sent(describeRefreshes, 0)
		time.Sleep(7 * day)
		f.read()
		f.sent(describeRefreshes, 1)
		f.sent(describeInstances, 2)
	})
	run(t, "a denial warns", func(f *fixture) {
		f.on(describeInstances, rejected("UnauthorizedOperation", "no"))
		f.equal("warnings", codes(f.readAs(limited).Warnings), []reason.Code{reason.MissingRight})
	})
}

func TestLineages(t *testing.T) {
	const lineageTag = overridePrefix + "lineage"
	managed := group("eks-blue", from("4"), tags(lineageTag, "general", eksNodeGroupTag, "blue"))
	run(t, "are found whatever the selection", func(f *fixture) {
		f.on(describeGroups, groups(group("green", tags(lineageTag, "general")), managed))
		found, err := f.provider.Lineages(f.Context())
		f.must(err)
		f.equal("groups", fmt.Sprintln(found[0].Aliases, found[1].ID, found[1].Overrides), "[blue] asg/green map[lineage:general]\n")
	})
	run(t, "a managed group that is selected as if tagged is not rolled", func(f *fixture) {
		f.start(Selection{AsTagged: []string{"eks-blue"}})
		f.on(describeGroups, groups(managed))
		g := f.read()[0]
		f.equal("selected, only by order", g.Selected && g.OnlyByOrder, true)
	})
}
