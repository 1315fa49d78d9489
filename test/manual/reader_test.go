package manual

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"

	"zoneroller/cmd/cli"
	"zoneroller/test/world"
)

// typed is a command of a page, with the lines that the page shows below it.
type typed struct {
	args, shown []string
}

// commands returns the page's calls of one program, in order.
func (p page) commands(program string) (all []typed) {
	for _, b := range p.blocks {
		var entries []string
		switch b.language {
		case "sh":
			entries = []string{b.text}
		case "console":
			entries = strings.Split("\n"+b.text, "\n$ ")[1:]
		}
		for _, entry := range entries {
			var shown string
			if b.language == "console" {
				entry, shown, _ = strings.Cut(entry, "\n")
			}
			for _, call := range lo.Must(calls(entry, program)) {
				all = append(all, typed{call[1:], lo.Compact(strings.Split(shown, "\n"))})
			}
		}
	}
	return all
}

// reader follows a page in a world.
type reader struct {
	*world.World
	page page
	left []typed
}

// runs types the page's next commands, which have to be those named, and to succeed.
func (r *reader) runs(names ...string) {
	for _, name := range names {
		r.exits(0, name)
	}
}

func (r *reader) exits(code int, name string) world.Result {
	next := lo.FirstOrEmpty(r.left)
	if r.left = lo.Drop(r.left, 1); lo.FirstOrEmpty(next.args) != name {
		r.Fault("the page's next command is %q, and not %s", next.args, name)
		return world.Result{}
	}
	result := r.Command(next.args...)
	r.Expect(result.Code == code, "%q exits with %d, not %d", next.args, code, result.Code)
	r.Expect(shows(result.Stdout+result.Stderr, next.shown), "%q prints what the page shows:\n%s", next.args, strings.Join(next.shown, "\n"))
	return result
}

// shows reports whether the output has the lines, in that order. In them, "..." stands for any text, and columns may be narrower.
func shows(output string, lines []string) bool {
	patterns := lo.Map(lines, func(line string, _ int) string {
		words := strings.Join(lo.Map(strings.Fields(line), func(word string, _ int) string { return regexp.QuoteMeta(word) }), " +")
		return "^ *" + strings.ReplaceAll(words, regexp.QuoteMeta("..."), ".*") + "$"
	})
	return regexp.MustCompile("(?m)" + strings.Join(patterns, "(?s:.*)")).MatchString(output)
}

func TestShows(t *testing.T) {
	const output = "a:  one two\nb\n  c (3)\n"
	for shown, want := range map[string]bool{"a: one two\nc (3)": true, "a: ... two": true, "a: one": false, "b\na: ...": false, "c (4)": false} {
		if shows(output, strings.Split(shown, "\n")) != want {
			t.Errorf("%q is shown: want %t", shown, want)
		}
	}
}

func TestPages(t *testing.T) {
	for _, name := range slices.Sorted(slices.Values(lo.Keys(pages()))) {
		p, story := pages()[name], stories[name]
		if story == nil {
			if len(p.commands("zoneroller")) > 0 {
				t.Errorf("%s has commands, and no story that runs them", name)
			}
			continue
		}
		t.Run(path.Base(name), func(t *testing.T) {
			t.Parallel()
			world.Virtual(t, cli.Main, func(w *world.World) {
				r := &reader{w, p, p.commands("zoneroller")}
				story(r)
				w.Expect(len(r.left) == 0, "the story runs every command, but leaves %v", r.left)
			}).Check(t)
		})
	}
	if gone := lo.Without(lo.Keys(stories), lo.Keys(pages())...); len(gone) > 0 {
		t.Errorf("there is no page %s", gone)
	}
}

func TestLength(t *testing.T) {
	const most = 13000
	manual := textOf(func(name string) bool { return name == "README.md" || path.Dir(name) == "docs" })
	if n := len(strings.Fields(manual)); n == 0 || n > most {
		t.Errorf("the README and the docs have %d words, where %d is the most", n, most)
	}
}
