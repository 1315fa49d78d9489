package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/samber/lo"
	"golang.org/x/term"

	"zoneroller/internal/reason"
)

// print writes a result as JSON, or as write lays it out.
func (a *app) print(result any, write func(*page)) error {
	if a.format.is("json") {
		encoder := json.NewEncoder(escapedJSON{a.Stdout})
		encoder.SetIndent("", "  ")
		return encoder.Encode(result)
	}
	p := &page{colours: a.colours(a.Stdout)}
	write(p)
	_, err := io.WriteString(a.Stdout, p.String())
	return err
}

// terminal is a file, which may be one.
type terminal interface {
	io.Writer
	Fd() uintptr
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(terminal)
	return ok && term.IsTerminal(int(file.Fd()))
}

func (a *app) colours(w io.Writer) bool { return isTerminal(w) && a.Env["NO_COLOR"] == "" }

// page is text for people.
type page struct {
	strings.Builder
	colours bool
}

type style string

const (
	bold   style = "1"
	red    style = "31"
	green  style = "32"
	yellow style = "33"
)

func (p *page) line(format string, args ...any) { p.styled("", format, args...) }

func (p *page) styled(s style, format string, args ...any) {
	text := plain(fmt.Sprintf(format, args...))
	if p.colours && s != "" {
		text = "\x1b[" + string(s) + "m" + text + "\x1b[0m"
	}
	p.WriteString(text + "\n")
}

// reason writes a reason under a label, and its remedy below.
func (p *page) reason(s style, label string, why reason.Reason) {
	if p.styled(s, "  %s: %s", label, why.Message); why.Remedy != "" {
		p.line("    fix: %s", why.Remedy)
	}
}

func (p *page) table(header string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	var aligned strings.Builder
	w := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, row := range append([][]string{strings.Split(header, ",")}, rows...) {
		_, _ = fmt.Fprintln(w, strings.Join(lo.Map(row, func(cell string, _ int) string { return plain(cell) }), "\t"))
	}
	_ = w.Flush() // a strings.Builder takes every write
	p.line("")
	for row := range strings.Lines(aligned.String()) {
		p.line("  %s", strings.TrimRight(row, " \n"))
	}
}

// count gives "1 node" and "2 nodes".
func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
