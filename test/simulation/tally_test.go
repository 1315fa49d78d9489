package simulation

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"
)

type counts[K ~string] map[K]int

func (c counts[K]) String() string {
	parts := lo.Map(slices.Sorted(maps.Keys(c)), func(name K, _ int) string { return fmt.Sprintf("%s %d", name, c[name]) })
	return lo.CoalesceOrEmpty(strings.Join(parts, ", "), "none")
}

func (c counts[K]) add(other counts[K]) {
	for name, n := range other {
		c[name] += n
	}
}

// tally sums up one roll or many. A batch hands it to its parent as JSON.
type tally struct {
	Finished, Blocked, Pardoned int
	Replaced, Evictions         int
	// Failures holds the first fault of each seed that failed.
	Failures map[uint64]string
	// Faults counts injections, and the others count rolls.
	Faults, Cases, Blockers, Growth counts[string]
	Pardons                         counts[pardon]
}

func newTally() tally {
	return tally{
		Failures: map[uint64]string{}, Pardons: counts[pardon]{},
		Faults: counts[string]{}, Cases: counts[string]{}, Blockers: counts[string]{}, Growth: counts[string]{},
	}
}

func (t *tally) add(other tally) {
	t.Finished += other.Finished
	t.Blocked += other.Blocked
	t.Pardoned += other.Pardoned
	t.Replaced += other.Replaced
	t.Evictions += other.Evictions
	maps.Copy(t.Failures, other.Failures)
	t.Faults.add(other.Faults)
	t.Cases.add(other.Cases)
	t.Blockers.add(other.Blockers)
	t.Growth.add(other.Growth)
	t.Pardons.add(other.Pardons)
}

func (t tally) rolls() int { return t.Finished + t.Blocked + len(t.Failures) }

// tooLenient reports whether the pardons cover more than 1 roll in 200, in a run that is long enough to tell.
func (t tally) tooLenient() bool { return t.rolls() >= 1000 && t.Pardoned*200 > t.rolls() }

func (t tally) String() string {
	var lines []string
	say := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	for _, seed := range slices.Sorted(maps.Keys(t.Failures)) {
		say("seed %d: %s", seed, t.Failures[seed])
	}
	say("%d rolls: %d finished, %d named a true blocker, %d failed; %d nodes replaced, %d evictions",
		t.rolls(), t.Finished, t.Blocked, len(t.Failures), t.Replaced, t.Evictions)
	say("blockers: %s", t.Blockers)
	say("ended larger, for: %s", t.Growth)
	say("cases: %s", t.Cases)
	say("faults: %s", t.Faults)
	say("rolls that needed a pardon other than %s: %d", lostNode, t.Pardoned)
	for _, name := range slices.Sorted(maps.Keys(excuses)) {
		say("%6d %-16s %s", t.Pardons[name], name, excuses[name])
	}
	return strings.Join(lines, "\n")
}

func TestPardonsAreLimited(t *testing.T) {
	for _, c := range []struct {
		rolls, pardoned int
		want            bool
	}{{1000, 5, false}, {1000, 6, true}, {999, 6, false}} {
		if got := (tally{Finished: c.rolls, Pardoned: c.pardoned}).tooLenient(); got != c.want {
			t.Errorf("%d pardoned rolls of %d: too lenient is %t, want %t", c.pardoned, c.rolls, got, c.want)
		}
	}
}
