package pace

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"zoneroller/cmd/cli"
	"zoneroller/test/world"
)

var (
	nodes      = flag.Int("nodes", 0, "the size of each fleet, a multiple of 30")
	transcript = flag.Bool("transcript", false, "print each roll's transcript")
)

// TestPace is a benchmark, but virtual time needs a test. It fails only for a broken promise.
func TestPace(t *testing.T) {
	if *nodes == 0 {
		t.Skip("make bench-roll runs it")
	}
	if *nodes < 0 || *nodes%30 != 0 {
		t.Fatalf("-nodes is %d, and has to be a multiple of 30", *nodes)
	}
	for _, f := range fleets {
		t.Run(f.name, func(t *testing.T) {
			var m measure
			outcome := world.Virtual(t, cli.Main, func(w *world.World) { m = f.play(w, *nodes) })
			if outcome.Check(t); *transcript {
				fmt.Print(outcome.Transcript)
			}
			floor := f.floor(*nodes)
			fmt.Printf("%-13s %4d nodes  %5.1f min  %.2f of the floor (%.1f min)  %.3f moves per pod  %5.0f extra instance-minutes\n",
				f.name, *nodes, m.took.Minutes(), m.took.Seconds()/floor.Seconds(), floor.Minutes(), m.movesPerPod, m.extra.Minutes())
		})
	}
}

type measure struct {
	// took runs from the roller's start until the last group reports its roll finished.
	took        time.Duration
	movesPerPod float64
	// extra is the time of the instances beyond the fleet's size, from launch until termination is asked for.
	extra time.Duration
}

func (f fleet) play(w *world.World, nodes int) (m measure) {
	w.Limits.Wait, w.Limits.Silence, w.Limits.Unschedulable = 6*time.Hour, 10*time.Minute, time.Minute
	r := f.layout(w, nodes)
	pods := f.deploy(w, nodes)
	r.Begin()
	began := time.Now()
	r.Finish()
	for _, line := range w.Log {
		switch at := line.At.Sub(began); line.Event {
		case "Launched":
			m.extra -= at
		case "Replaced", "SpareReturned":
			m.extra += at
		case "RollFinished":
			m.took = at
		}
	}
	m.movesPerPod = float64(len(w.Moves)) / float64(pods)
	return m
}
