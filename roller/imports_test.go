package roller

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
)

// parts are the packages under roller/. Each imports only those before it, and the loop, which is roller itself, is last.
var parts = []string{
	"placement", "stranded", "health", "capacity", "timers", "news", "setback", "watch", "consent", "eviction",
	"fleet", "likeness", "boot", "supply", "limit", "recovery", "roll", "room", "blocker", "turn",
	"step", "spare", "wayback", "trial", "rescue", "guards", "journal", "report", "planner",
}

// builders are the packages under roller/ that only tests use.
var builders = []string{"placement/placementtest", "fleet/fleettest", "turn/turntest"}

// importers lists, for a part that not every later one may import, those that may.
var importers = map[string][]string{
	"journal":  {"report", "planner", loop},
	"capacity": {"supply", "journal"},
}

const loop = "the loop"

// partOf names the part or the builder that a folder holds. It is empty outside roller/.
func partOf(folder string) string {
	if folder == "roller" {
		return loop
	}
	if part, found := strings.CutPrefix(folder, "roller/"); found {
		return part
	}
	return ""
}

func within(pkg string, roots ...string) bool {
	return slices.ContainsFunc(roots, func(root string) bool { return pkg == root || strings.HasPrefix(pkg, root+"/") })
}

// isClient leaves out client-go's utilities, which talk to nothing.
func isClient(pkg string) bool {
	return within(pkg, "github.com/aws", "sigs.k8s.io/controller-runtime", "k8s.io/client-go") && !within(pkg, "k8s.io/client-go/util")
}

// forbids says which rule keeps the file from importing the package, or nothing.
func forbids(file, pkg string) string {
	from, to := partOf(path.Dir(file)), partOf(strings.TrimPrefix(pkg, "zoneroller/"))
	order := append(slices.Clone(parts), loop)
	switch inTest := strings.HasSuffix(file, "_test.go") || slices.Contains(builders, from); {
	case from == "" && to != "" && !inTest:
		return "nothing in internal, cloud or drain imports the core"
	case from == "":
	case inTest:
		if from != loop && from != "planner" && (to == "planner" || to == loop || within(pkg, "zoneroller/test")) {
			return "a part is tested without the planner and the world"
		}
	case from != loop && isClient(pkg):
		return "a part has no client"
	case to == "":
	case slices.Contains(builders, to):
		return "only tests import a builder"
	case slices.Index(order, to) > slices.Index(order, from):
		return "a part imports only those before it"
	case importers[to] != nil && !slices.Contains(importers[to], from):
		return "only " + strings.Join(importers[to], ", ") + " may import " + to
	}
	return ""
}

// importsUnder returns what each Go file in these folders of the module imports, whatever its build tags.
func importsUnder(t *testing.T, folders ...string) map[string][]string {
	t.Helper()
	module, imports := os.DirFS(".."), map[string][]string{}
	for _, folder := range folders {
		err := fs.WalkDir(module, folder, func(file string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil:
				return err
			case entry.IsDir() && entry.Name() == "testdata":
				return fs.SkipDir
			case path.Ext(file) != ".go":
				return nil
			}
			parsed, err := parser.ParseFile(token.NewFileSet(), path.Join("..", file), nil, parser.ImportsOnly)
			if err != nil {
				return err
			}
			imports[file] = nil
			for _, spec := range parsed.Imports {
				imports[file] = append(imports[file], strings.Trim(spec.Path.Value, `"`))
			}
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return imports
}

func TestEveryImportKeepsToTheRules(t *testing.T) {
	for file, imports := range importsUnder(t, "roller", "internal", "cloud", "drain") {
		for _, pkg := range imports {
			if rule := forbids(file, pkg); rule != "" {
				t.Errorf("%s imports %s, but %s", file, pkg, rule)
			}
		}
	}
}

func TestEveryFolderHasItsPlaceInTheOrder(t *testing.T) {
	found := map[string]bool{}
	for file := range importsUnder(t, "roller") {
		found[partOf(path.Dir(file))] = true
	}
	for part := range found {
		if part != loop && !slices.Contains(parts, part) && !slices.Contains(builders, part) {
			t.Errorf("roller/%s is new: list it in parts, after all that it imports", part)
		}
	}
	for _, part := range parts {
		if !found[part] {
			t.Errorf("roller/%s is gone: take it out of parts", part)
		}
	}
}

func TestTheRulesOnImports(t *testing.T) {
	for _, c := range []struct {
		rule, file, pkg string
		allowed         bool
	}{
		{"a part imports an earlier one", "roller/step/a.go", "zoneroller/roller/turn", true},
		{"but no later one", "roller/turn/a.go", "zoneroller/roller/step", false},
		{"nor the loop", "roller/planner/a.go", "zoneroller/roller", false},
		{"the loop stores the journal", "roller/a.go", "zoneroller/roller/journal", true},
		{"a part that is stored does not know how", "roller/guards/a.go", "zoneroller/roller/journal", false},
		{"supply keeps the ledger", "roller/supply/a.go", "zoneroller/roller/capacity", true},
		{"and later parts ask supply", "roller/spare/a.go", "zoneroller/roller/capacity", false},
		{"what lies below does not import the core", "cloud/asg/a.go", "zoneroller/roller/fleet", false},
		{"a part has no Kubernetes client", "roller/room/a.go", "k8s.io/client-go/kubernetes", false},
		{"nor the AWS SDK", "roller/supply/a.go", "github.com/aws/aws-sdk-go-v2/service/ec2", false},
		{"Kubernetes' types are no client", "roller/room/a.go", "k8s.io/api/core/v1", true},
		{"a builder is for tests", "roller/step/a_test.go", "zoneroller/roller/turn/turntest", true},
		{"and for nothing else", "roller/step/a.go", "zoneroller/roller/turn/turntest", false},
		{"a part's tests need no world", "roller/step/a_test.go", "zoneroller/test/world", false},
		{"and no planner", "roller/turn/turntest/a.go", "zoneroller/roller/planner", false},
	} {
		if rule := forbids(c.file, c.pkg); (rule == "") != c.allowed {
			t.Errorf("%s: of %s importing %s, the rules say %q", c.rule, c.file, c.pkg, rule)
		}
	}
}
