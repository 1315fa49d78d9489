package scenarios

import (
	"fmt"
	"testing"

	"zoneroller/cmd/cli"
	"zoneroller/test/world"
)

// virtual plays a scenario on the embedded plane, on virtual time.
func virtual(t *testing.T, play func(*world.World)) world.Outcome {
	t.Helper()
	outcome := world.Virtual(t, cli.Main, play)
	report(t, outcome)
	return outcome
}

func TestEmbedded(t *testing.T) {
	for _, s := range catalogue {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			virtual(t, s.play)
		})
	}
}

// TestCrash kills the roller after write k, for every k until a roll ends with fewer writes.
func TestCrash(t *testing.T) {
	for _, s := range catalogue {
		if s.traits&crashed == 0 {
			continue
		}
		if s.traits&realPace == 0 {
			s.play = compress(s.play)
		}
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			for k, writes := 1, virtual(t, s.play).Writes; k <= writes && !t.Failed(); k++ {
				t.Run(fmt.Sprint(k), func(t *testing.T) {
					writes = max(writes, virtual(t, func(w *world.World) {
						w.CrashAfterWrite(k)
						s.play(w)
					}).Writes)
				})
			}
		})
	}
}
