package fleet_test

import (
	"testing"
	"time"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/roller/fleet"
	ft "zoneroller/roller/fleet/fleettest"
)

func TestWhoIsAMember(t *testing.T) {
	retired := func(ago time.Duration) func(*scene) {
		return func(s *scene) { s.blue.Retired = map[cloud.InstanceID]time.Time{"one": s.Ago(ago)} }
	}
	for _, c := range []struct {
		rule  string
		given func(*scene)
		want  bool
	}{
		{"an instance in service is", asItIs, true},
		{"so is one that is starting", func(s *scene) { s.one.State = cloud.Pending }, true},
		{"one on standby is not", func(s *scene) { s.one.State = cloud.Standby }, false},
		{"nor is one that was just terminated, whatever a stale reading says", retired(89 * time.Second), false},
		{"a reading that is later than the lag is believed", retired(90 * time.Second), true},
	} {
		t.Run(c.rule, func(t *testing.T) {
			s := newScene()
			c.given(s)
			if blue := s.Join().Of(s.blue); (blue.Live("one") != nil) != c.want || !blue.Lists("one") {
				t.Errorf("its members are %v, and it lists the instance: %t", blue.Members, blue.Lists("one"))
			}
		})
	}
}

func TestOnlyOutdatedInstancesOnStandbyAreLeftOver(t *testing.T) {
	s := newScene()
	s.one.State, s.blue.Outdated("parked", "a").State = cloud.Standby, cloud.Standby
	s.blue.Outdated("serving", "a")
	if got := s.Join().Of(s.blue).OnStandby(); len(got) != 1 || got[0].ID != "parked" {
		t.Errorf("got %v, want only parked", got)
	}
}

func TestWhichGroupsGetAPlan(t *testing.T) {
	for _, c := range []struct {
		rule  string
		given func(*scene)
		want  bool
	}{
		{"another group's work is no obstacle", func(s *scene) { s.green.Busy = true }, true},
		{"not one that could not be read", func(s *scene) { s.blue.Unknown = reason.GroupUnreadable.Because("throttled") }, false},
		{"not one whose last plan is being carried out", func(s *scene) { s.blue.Busy = true }, false},
		{"not one whose receiver's is", func(s *scene) { move(s); s.green.Busy = true }, false},
	} {
		t.Run(c.rule, func(t *testing.T) {
			s := newScene()
			c.given(s)
			if got := s.Join().Of(s.blue).Planned(); got != c.want {
				t.Errorf("planned is %t", got)
			}
		})
	}
}

func TestBadOverrideIsNamedAndTheGoodOnesApply(t *testing.T) {
	s := newScene()
	s.blue.Overrides = map[string]string{"max-surge": "lots", "delete-local-data": "true"}
	f := s.Join()
	if blue := f.Of(s.blue); blue.BadOrder.Code != reason.BadOverride || !blue.Consent.DeleteLocalData {
		t.Errorf("the objection is %q, and local data may go: %t", blue.BadOrder, blue.Consent.DeleteLocalData)
	}
	if f.Of(s.green).Consent.DeleteLocalData {
		t.Error("one group's consent covers another")
	}
}

func TestAnnotationFromTheTemplateIsNotTheRollersToSet(t *testing.T) {
	b := ft.New()
	plain, annotated := b.NodePool("plain"), b.NodePool("annotated")
	annotated.Template.Annotations = map[string]string{string(cloud.DoNotDisrupt): "true"}
	if f := b.Join(); f.Of(plain).Keep() != cloud.DoNotDisrupt || f.Of(annotated).Keep() != "" {
		t.Errorf("it sets %q on the plain pool, and %q on the other", f.Of(plain).Keep(), f.Of(annotated).Keep())
	}
}

func TestRaisesUntilAnInstanceLandsInZoneA(t *testing.T) {
	for _, c := range []struct {
		rule         string
		zones        string
		raises, skew int
	}{
		{"the emptiest zone gets the first", "bc", 1, 1},
		{"of even zones it may be the last", "abc", 3, 0},
		{"the fullest waits until all others are fuller", "aab", 6, 2},
	} {
		t.Run(c.rule, func(t *testing.T) {
			b := ft.New()
			g := b.ASG("general")
			for i, zone := range c.zones {
				g.Current(string('0'+rune(i)), string(zone))
			}
			joined := b.Join().Of(g)
			if raises, skew := joined.RaisesToReach("a"), joined.Skew(joined.Counts()); raises != c.raises || skew != c.skew {
				t.Errorf("it takes %d raises at a skew of %d, want %d at %d", raises, skew, c.raises, c.skew)
			}
		})
	}
}

func TestGroupWithoutAListOfZonesAllowsAny(t *testing.T) {
	listed, unlisted := fleet.Group{}, fleet.Group{}
	listed.Zones = []cluster.Zone{"a"}
	if !listed.Allows("a") || listed.Allows("z") || !unlisted.Allows("z") {
		t.Errorf("a list of a allows a: %t, and z: %t; no list allows z: %t", listed.Allows("a"), listed.Allows("z"), unlisted.Allows("z"))
	}
}

func TestPatienceRunsOutOnlyOnWhatCanBeSeen(t *testing.T) {
	for _, c := range []struct {
		rule          string
		since, outage time.Time
		want          bool
	}{
		{"it lasts for the ready timeout", in(-15*time.Minute + time.Second), time.Time{}, false},
		{"and then it is over", in(-15 * time.Minute), time.Time{}, true},
		{"a clock that was never started does not run", time.Time{}, time.Time{}, false},
		{"nothing is overdue just after an outage", in(-time.Hour), in(-30 * time.Second), false},
		{"until the informers have caught up", in(-time.Hour), in(-time.Minute), true},
	} {
		t.Run(c.rule, func(t *testing.T) {
			s := newScene()
			s.Outage = c.outage
			if got := s.Join().Of(s.blue).Overdue(c.since); got != c.want {
				t.Errorf("overdue is %t", got)
			}
		})
	}
}
