package health_test

import (
	"testing"

	"zoneroller/roller/health"
)

func TestWhetherAPodMayYetLeave(t *testing.T) {
	refuse := func(trip *health.Trip) { trip.Answer("the budget is spent", false) }
	for _, c := range []struct {
		rule    string
		then    func(*health.Trip)
		inDoubt bool
	}{
		{"a request without an answer may take effect", func(*health.Trip) {}, true},
		{"a refused one does not", refuse, false},
		{"a repeat keeps the refusal until there is a new answer", func(trip *health.Trip) { refuse(trip); trip.Ask(health.Request{At: noon}) }, false},
		{"a release is another request, which nobody has refused", func(trip *health.Trip) { refuse(trip); trip.Ask(health.Request{At: noon, Release: true}) }, true},
	} {
		t.Run(c.rule, func(t *testing.T) {
			var trip health.Trip
			trip.Ask(health.Request{At: noon})
			if c.then(&trip); trip.InDoubt() != c.inDoubt {
				t.Errorf("the trip is %+v", trip)
			}
		})
	}
}

func TestWhatEndsWithAPodIsRecordedOnce(t *testing.T) {
	var trip health.Trip
	trip.Ask(health.Request{At: noon, Discards: []health.Discard{{What: "the emptyDir cache"}}})
	if first, second := trip.TakeDiscards(), trip.TakeDiscards(); len(first) != 1 || len(second) != 0 {
		t.Errorf("it gives %v, and then %v", first, second)
	}
}
