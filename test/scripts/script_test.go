package scripts

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/samber/lo"

	"zoneroller/cmd/cli"
	"zoneroller/test/world"
)

var update = flag.Bool("update", false, "rewrite the expected output of the scripts, and the examples in the docs")

// realPace begins the scripts that run at the shipped defaults and real timings, as those that the docs show do.
const realPace = "# At the real pace.\n"

func scripts() []string { return lo.Must(filepath.Glob("testdata/*.txtar")) }

func TestScripts(t *testing.T) {
	for _, file := range scripts() {
		t.Run(strings.TrimSuffix(filepath.Base(file), ".txtar"), func(t *testing.T) {
			if !*update { // the examples are rewritten from the scripts, afterwards
				t.Parallel()
			}
			params := testscript.Params{Files: []string{file}, WorkdirRoot: t.TempDir(), UpdateScripts: *update}
			var run inline
			outcome := world.Virtual(t, cli.Main, func(w *world.World) {
				if !bytes.HasPrefix(lo.Must(os.ReadFile(file)), []byte(realPace)) {
					w.Compress()
				}
				params.Cmds = (&stage{World: w, groups: map[string]*world.Group{}}).verbs()
				testscript.RunT(&run, params)
			})
			if run.failed {
				t.Error(run.log.String())
			}
			outcome.Check(t)
		})
	}
}

// inline runs a script in the goroutine of its scenario, which holds the world's lock and its virtual time.
type inline struct {
	log    strings.Builder
	failed bool
}

func (i *inline) Run(_ string, script func(testscript.T)) {
	defer func() {
		if r := recover(); r != nil && r != i {
			panic(r)
		}
	}()
	script(i)
}

func (i *inline) FailNow()          { i.failed = true; panic(i) }
func (i *inline) Fatal(args ...any) { i.Log(args...); i.FailNow() }
func (i *inline) Skip(args ...any)  { i.Fatal(args...) }
func (i *inline) Log(args ...any)   { fmt.Fprintln(&i.log, args...) }
func (i *inline) Parallel()         {}
func (i *inline) Verbose() bool     { return false }
