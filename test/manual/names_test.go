package manual

import (
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"

	"zoneroller/internal/metrics"
	"zoneroller/internal/settings"
)

// each checks every match of a pattern in a page's code.
func each(pattern string, check func(match string) error) func(string, page) []error {
	compiled := regexp.MustCompile(pattern)
	return func(_ string, p page) (faults []error) {
		for _, code := range p.code() {
			for _, match := range compiled.FindAllString(code, -1) {
				faults = append(faults, check(match))
			}
		}
		return faults
	}
}

func oneOf(kind string, names []string) func(string) error {
	return func(name string) error {
		if !slices.Contains(names, name) {
			return fmt.Errorf("%s is not a %s", name, kind)
		}
		return nil
	}
}

func TestSettings(t *testing.T) {
	names := lo.Map(settings.Variables(), func(v settings.Variable, _ int) string { return v.Name })
	checkAll(t, each(`\bROLLER_\w+`, oneOf("setting", names)), "`ROLLER_GONE=true`")
}

func TestMetrics(t *testing.T) {
	names := lo.Map(metrics.Descriptions(), func(d metrics.Description, _ int) string { return d.Name })
	checkAll(t, each(`\bzoneroller_\w+`, oneOf("metric", names)), "`max(zoneroller_gone)`")
}

func TestMakeTargets(t *testing.T) {
	checkAll(t, each(`(?m)^make [\w-]+`, func(command string) error {
		if !strings.Contains(files()["Makefile"], "\n"+strings.TrimPrefix(command, "make ")+":") {
			return fmt.Errorf("%s has no target", command)
		}
		return nil
	}), "`make gone`", "```sh\nmake test\nmake gone\n```")
}

func TestPaths(t *testing.T) {
	checkAll(t, each(`(^|\s)(\./)?(cloud|cmd|deploy|docs|drain|internal|roller|test)/[\w./-]*\w`, func(name string) error {
		_, err := fs.Stat(repository, path.Clean(strings.TrimSpace(name)))
		return err
	}), "`roller/gone.go`", "`go test ./test/gone`")
}

// Reason codes, events, and the keys of tags, labels and annotations have no one list, so any use in the code will do.
func TestCodesAndKeys(t *testing.T) {
	source := textOf(func(name string) bool { return !isPage(name) && path.Dir(name) != "test/manual" }) + fmt.Sprint(settings.Overrides())
	checkAll(t, each(`^([A-Z][a-z]+){2,}$|^zoneroller/[a-z-]+[a-z]`, func(name string) error {
		if !strings.Contains(source, name) {
			return fmt.Errorf("the code knows nothing of %s", name)
		}
		return nil
	}), "`NoSuchReason`", "`zoneroller/no-such-key=true`")
}

func TestArchitectureShowsEveryPart(t *testing.T) {
	page := pages()["docs/architecture.md"]
	for _, entry := range lo.Must(fs.ReadDir(repository, "roller")) {
		if name := entry.Name(); entry.IsDir() && name != "planner" && !slices.Contains(page.spans, name) {
			t.Errorf("docs/architecture.md leaves out roller/%s", name)
		}
	}
}

func textOf(chosen func(name string) bool) string {
	return strings.Join(lo.Values(lo.PickBy(files(), func(name, _ string) bool { return chosen(name) })), "\n")
}
