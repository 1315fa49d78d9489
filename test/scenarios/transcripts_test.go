//go:debug randseednop=0

package scenarios

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/samber/lo"

	"k8s.io/apimachinery/pkg/util/diff"

	"zoneroller/cmd/cli"
	"zoneroller/test/world"
)

var update = flag.Bool("update", false, "rewrite the transcripts that no longer match")

// TestTranscripts plays each scenario that has a file in testdata/transcripts. To record another, add an empty file.
func TestTranscripts(t *testing.T) {
	for _, file := range lo.Must(filepath.Glob("testdata/transcripts/*.txt")) {
		name := strings.TrimSuffix(filepath.Base(file), ".txt")
		t.Run(name, func(t *testing.T) {
			s, found := lo.Find(catalogue, func(s scenario) bool { return s.name == name })
			if !found {
				t.Fatal("there is no such scenario")
			}
			told := &story{}
			report(t, world.Seeded(t, 1, cli.Main, func(w *world.World) {
				told.follow(w)
				s.play(w)
			}))
			if *update {
				lo.Must0(os.WriteFile(file, []byte(told.String()), 0o600))
			}
			if changes := diff.Diff(strings.Split(string(lo.Must(os.ReadFile(file))), "\n"), strings.Split(told.String(), "\n")); changes != "" {
				t.Errorf("the roll has changed; if that is meant, run with -update, and read the new transcript:\n%s", changes)
			}
		})
	}
}
