package manual

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"
	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
	"sigs.k8s.io/yaml"

	"zoneroller/cmd/cli"
	"zoneroller/internal/settings"
)

// help has the product parse a command line, and do nothing else.
func help(args ...string) (string, error) {
	var out strings.Builder
	if cli.Main(context.Background(), cli.Process{Program: "zoneroller", Args: slices.Concat(args, []string{"--help"}), Stdout: &out, Stderr: &out}) != 0 {
		return "", fmt.Errorf("%s: %s", args, strings.TrimSpace(out.String()))
	}
	return out.String(), nil
}

var (
	prompted = regexp.MustCompile(`(?m)^\$ (.*)$`)
	flagName = regexp.MustCompile(`--[a-z][a-z-]*`)
)

// script is what the reader would type of a block.
func (b block) script() string {
	switch b.language {
	case "sh":
		return b.text
	case "console":
		return strings.Join(lo.Map(prompted.FindAllStringSubmatch(b.text, -1), func(line []string, _ int) string { return line[1] }), "\n")
	}
	return ""
}

// calls returns the words of each call of one of the programs.
func calls(script string, programs ...string) (all [][]string, err error) {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return nil, err
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		if call, ok := node.(*syntax.CallExpr); ok && len(call.Args) > 0 && slices.Contains(programs, call.Args[0].Lit()) {
			words, unexpanded := expand.Fields(&expand.Config{}, call.Args...)
			all, err = append(all, words), errors.Join(err, unexpanded)
		}
		return true
	})
	return all, err
}

func checkScript(script string) []error {
	all, err := calls(script, lo.Keys(programs)...)
	return append(lo.Map(all, func(call []string, _ int) error { return programs[call[0]](call[1:]) }), err)
}

var programs = map[string]func(args []string) error{
	"zoneroller": func(args []string) error { return lo.T2(help(args...)).B },
	"helm": func(args []string) (err error) {
		for i, arg := range args {
			if arg == "--set" {
				key, _, _ := strings.Cut(args[i+1], "=")
				err = errors.Join(err, checkValue(strings.Split(key, ".")))
			}
		}
		return err
	},
}

// yamlMap is a mapping of values of any shape.
type yamlMap = map[string]any

func chartValues() (values yamlMap) {
	lo.Must0(yaml.Unmarshal([]byte(files()["deploy/chart/values.yaml"]), &values))
	return values
}

// checkValue follows a key through the chart's defaults. An empty mapping there takes any key.
func checkValue(key []string) error {
	values := chartValues()
	for _, part := range key {
		value, found := values[part]
		if !found && len(values) > 0 {
			return fmt.Errorf("the chart has no value %s", strings.Join(key, "."))
		}
		values, _ = value.(yamlMap)
	}
	return nil
}

func TestShellExamples(t *testing.T) {
	checkAll(t, func(_ string, p page) []error {
		return lo.FlatMap(p.blocks, func(b block, _ int) []error { return checkScript(b.script()) })
	},
		"```sh\necho 'open\n```",
		"```sh\ntrue && zoneroller stauts\n```",
		"```sh\nzoneroller status -o yaml | cat\n```",
		"```console\n$ zoneroller cleanup --timeout 5\n```",
		"```sh\nhelm install --set aws.role=\"$ROLE\"\n```")
}

// A command within a sentence has placeholders for values, so only its name and its flags are checked.
func TestCommandsInSentences(t *testing.T) {
	checkAll(t, each(`^zoneroller [a-z].*$`, func(line string) error {
		text, err := help(strings.Fields(line)[1])
		if unknown := lo.Without(flagName.FindAllString(line, -1), flagName.FindAllString(text, -1)...); err == nil && len(unknown) > 0 {
			return fmt.Errorf("%s: there is no flag %s", line, unknown[0])
		}
		return err
	}), "`zoneroller stauts`", "`zoneroller status [--follow]`")
}

func TestChartValuesInSentences(t *testing.T) {
	sections := lo.Keys(lo.PickBy(chartValues(), func(_ string, value any) bool { _, ok := value.(yamlMap); return ok }))
	checkAll(t, each(`^(`+strings.Join(sections, "|")+`)(\.\w+)+(=|$)`, func(key string) error {
		return checkValue(strings.Split(strings.TrimSuffix(key, "="), "."))
	}), "`rbac.gone=true`")
}

func TestYAMLExamples(t *testing.T) {
	checkAll(t, func(_ string, p page) []error {
		return lo.FilterMap(p.blocks, func(b block, _ int) (error, bool) {
			if b.language != "yaml" {
				return nil, false
			}
			return checkYAML(b.text), true
		})
	}, "```yaml\na: [\n```", "```yaml\nsettings: {ROLLER_SOAK: 30}\n```")
}

// checkYAML also parses the settings among values for the chart.
func checkYAML(text string) error {
	var values struct{ Settings map[string]string }
	if err := yaml.Unmarshal([]byte(text), &values); err != nil {
		return err
	}
	_, _, err := settings.Parse(values.Settings)
	return err
}

func TestEveryCommandIsDescribed(t *testing.T) {
	_, list, _ := strings.Cut(lo.Must(help()), "Available Commands:\n")
	list, _, _ = strings.Cut(list, "\n\n")
	commands := regexp.MustCompile(`(?m)^  [a-z]+`).FindAllString(list, -1)
	if len(commands) == 0 {
		t.Fatal("the help lists no command")
	}
	code := strings.Join(pages()["docs/commands.md"].code(), " ")
	described := regexp.MustCompile(`[a-z-]+`).FindAllString(code, -1)
	for _, command := range lo.Without(lo.Map(commands, func(line string, _ int) string { return strings.TrimSpace(line) }), "help") {
		words := append(flagName.FindAllString(lo.Must(help(command)), -1), command)
		if missing := lo.Without(lo.Uniq(words), append(described, "--help", "--output")...); len(missing) > 0 {
			t.Errorf("docs/commands.md leaves out %s of %s", missing, command)
		}
	}
}
