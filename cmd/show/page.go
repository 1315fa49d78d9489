// Package show lays out what the commands print, for people and as JSON.
package show

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/samber/lo"
	"golang.org/x/term"

	"zoneroller/internal/reason"
	"zoneroller/internal/text"
)

// Printer writes a command's result.
type Printer struct {
	Out io.Writer
	// JSON is for programs. Colours is for a terminal, and is ignored elsewhere.
	JSON, Colours bool
}

// Print writes a result as JSON, or as write lays it out.
func (o Printer) Print(result any, write func(*Page)) error {
	if o.JSON {
		encoder := json.NewEncoder(EscapedJSON{o.Out})
		encoder.SetIndent("", "  ")
		return encoder.Encode(result)
	}
	p := &Page{colours: o.Colours && IsTerminal(o.Out)}
	write(p)
	_, err := io.WriteString(o.Out, p.String())
	return err
}

// terminal is a file, which may be one.
type terminal interface {
	io.Writer
	Fd() uintptr
}

// IsTerminal reports whether a person may be watching.
func IsTerminal(w io.Writer) bool {
	file, ok := w.(terminal)
	return ok && term.IsTerminal(int(file.Fd()))
}

// Page is text for people.
type Page struct {
	strings.Builder
	colours bool
}

// Style is a colour or a weight.
type Style string

// The styles.
const (
	Bold   Style = "1"
	Red    Style = "31"
	Green  Style = "32"
	Yellow Style = "33"
)

// Line writes one line. Nothing in it can steer the terminal.
func (p *Page) Line(format string, args ...any) { p.Styled("", format, args...) }

// Styled is Line in a style.
func (p *Page) Styled(s Style, format string, args ...any) {
	line := text.Plain(fmt.Sprintf(format, args...))
	if p.colours && s != "" {
		line = "\x1b[" + string(s) + "m" + line + "\x1b[0m"
	}
	p.WriteString(line + "\n")
}

// Reason writes a reason under a label, and its remedy below.
func (p *Page) Reason(s Style, label string, why reason.Reason) {
	if p.Styled(s, "  %s: %s", label, why.Message); why.Remedy != "" {
		p.Line("    fix: %s", why.Remedy)
	}
}

// Table aligns rows, if there are any, under a header of names with commas between.
func (p *Page) Table(header string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	var aligned strings.Builder
	w := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, row := range append([][]string{strings.Split(header, ",")}, rows...) {
		_, _ = fmt.Fprintln(w, strings.Join(lo.Map(row, func(cell string, _ int) string { return text.Plain(cell) }), "\t"))
	}
	_ = w.Flush() // a strings.Builder takes every write
	p.Line("")
	for row := range strings.Lines(aligned.String()) {
		p.Line("  %s", strings.TrimRight(row, " \n"))
	}
}
