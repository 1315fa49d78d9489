//go:debug randseednop=0

package simulation

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sync/errgroup"

	"zoneroller/test/world"
)

var (
	from   = flag.Uint64("from", 1, "the first seed")
	rolls  = flag.Uint64("rolls", 200, "how many seeds to play")
	only   = flag.Uint64("seed", 0, "play only this seed, and print its transcript")
	moves  = flag.Int("moves", 10, "how many seeds in 100 order a move or a removal")
	cases  = flag.Int("cases", 35, "how many seeds in 100 have a hard case from the field")
	whens  = flag.Int("whens", 8, "how many seeds in 100 have each of a deadline, a hold, consent and no surge; four times as many moves are handovers")
	batch  = flag.Uint64("batch", 250, "how many seeds one process plays")
	keep   = flag.String("keep", "", "write the transcripts of rolls that fail or need a pardon to this directory")
	report = flag.String("report", "", "write the tally to this file as JSON, as a batch does for its parent")
)

func TestMain(m *testing.M) { os.Exit(world.RunTests(m)) }

func TestSimulation(t *testing.T) {
	if *keep != "" {
		if err := os.MkdirAll(*keep, 0o750); err != nil {
			t.Fatal(err)
		}
	}
	var total tally
	switch {
	case *only != 0:
		total = playSeeds(t, *only, 1)
	case *report != "":
		total = playSeeds(t, *from, *rolls)
	default:
		total = playBatches(t)
	}
	if *report != "" {
		writeReport(t, total)
		return
	}
	fmt.Println(total)
	if len(total.Failures) > 0 {
		t.Errorf("%d seeds failed; to see a transcript: go test -C test/simulation -run Simulation -seed N", len(total.Failures))
	}
	if total.tooLenient() {
		t.Errorf("%d of %d rolls needed a pardon, which is more than 1 in 200", total.Pardoned, total.rolls())
	}
}

func playSeeds(t *testing.T, first, count uint64) tally {
	total := newTally()
	for seed := first; seed < first+count; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { total.add(playSeed(t, seed)) })
	}
	return total
}

func playSeed(t *testing.T, seed uint64) tally {
	r := newRoll(seed)
	outcome := r.run(t)
	if *only != 0 {
		fmt.Print(outcome.Transcript)
	}
	one := r.tally
	if *keep != "" && len(outcome.Faults)+len(r.end.pardons) > 0 {
		text := fmt.Sprintln(outcome.Transcript, "pardons:", r.end.pardons)
		if err := os.WriteFile(filepath.Join(*keep, fmt.Sprint(seed, ".txt")), []byte(text), 0o600); err != nil {
			t.Error(err)
		}
	}
	if len(outcome.Faults) > 0 {
		one.Failures[seed] = strings.Join(strings.Fields(outcome.Faults[0]), " ")
		return one
	}
	for _, code := range r.end.blockers {
		one.Blockers[code] = 1
	}
	for _, cause := range r.end.growth {
		one.Growth[cause] = 1
	}
	for _, name := range r.end.pardons {
		one.Pardons[name] = 1
	}
	one.Blocked, one.Pardoned = min(len(one.Blockers), 1), min(len(one.Pardons)-one.Pardons[lostNode], 1)
	one.Finished = 1 - one.Blocked
	return one
}

// playBatches gives each batch a process and a core. A process plays one seed at a time, and a panic costs one batch.
func playBatches(t *testing.T) tally {
	var mu sync.Mutex
	var batches errgroup.Group
	batches.SetLimit(runtime.GOMAXPROCS(0))
	total, end := newTally(), *from+*rolls
	size := min(*batch, (*rolls-1)/uint64(runtime.GOMAXPROCS(0))+1)
	for first := *from; first < end; first += size {
		count, file := min(size, end-first), filepath.Join(t.TempDir(), "tally.json")
		batches.Go(func() error {
			child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestSimulation$", "-test.timeout=20m", "-test.cpu=1",
				fmt.Sprint("-from=", first), fmt.Sprint("-rolls=", count), fmt.Sprint("-moves=", *moves), fmt.Sprint("-cases=", *cases),
				fmt.Sprint("-whens=", *whens), "-report="+file, "-keep="+*keep)
			if output, err := child.CombinedOutput(); err != nil {
				return fmt.Errorf("seeds %d to %d: %w\n%.4000s", first, first+count-1, err, output)
			}
			mu.Lock()
			defer mu.Unlock()
			played, err := readReport(file)
			total.add(played)
			fmt.Printf("%d of %d played, %d failed\n", total.rolls(), *rolls, len(total.Failures))
			return err
		})
	}
	if err := batches.Wait(); err != nil {
		t.Error(err)
	}
	return total
}

func writeReport(t *testing.T, total tally) {
	data, err := json.Marshal(total)
	if err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(*report, data, 0o600); err != nil {
		t.Fatal(err)
	}
}

func readReport(file string) (batch tally, err error) {
	data, err := os.ReadFile(file)
	if err == nil {
		err = json.Unmarshal(data, &batch)
	}
	return batch, err
}
