package show

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/samber/lo"
	"golang.org/x/term"

	"zoneroller/internal/orders"
	"zoneroller/internal/status"
)

// Progress shows rolls as they go: on a terminal as a frame that is redrawn, and elsewhere as a line for each change.
type Progress struct {
	out     io.Writer
	colours bool
	// frame is nil without a terminal.
	frame *frame
	said  []string
}

// NewProgress also returns what has to stand in for stderr, so that the log passes above the frame.
func NewProgress(o Printer, stderr io.Writer, mayRedraw bool) (*Progress, io.Writer) {
	if o.JSON {
		return &Progress{out: stderr}, stderr
	}
	p := &Progress{out: o.Out, colours: o.Colours && IsTerminal(o.Out)}
	if screen, ok := o.Out.(*os.File); ok && IsTerminal(screen) && mayRedraw {
		p.frame = &frame{screen: screen, size: func() (columns, rows int) {
			columns, rows, _ = term.GetSize(int(screen.Fd())) // zero when it is unknown
			return columns, rows
		}}
		if log, ok := stderr.(*os.File); ok && IsTerminal(log) {
			stderr = aboveFrame{log, p.frame}
		}
	}
	return p, stderr
}

// Show takes the groups as they are now.
func (p *Progress) Show(groups []status.Group) {
	text := &Page{colours: p.colours}
	if p.frame != nil {
		// Those at work come first, in case the screen is too short for all.
		busy, idle := lo.FilterReject(Groups(groups, orders.Orders{}, false), func(g Group, _ int) bool { return g.Owes })
		for _, g := range append(busy, idle...) {
			text.Line("")
			g.Write(text)
		}
		p.frame.draw(text.String())
		return
	}
	lines := lo.FlatMap(groups, func(g status.Group, _ int) []string { return progressLines(g) })
	for _, line := range lo.Without(lines, p.said...) {
		text.Line("%s", line)
	}
	p.said = lines
	_, _ = io.WriteString(p.out, text.String())
}

// Clear takes the frame away.
func (p *Progress) Clear() {
	if p.frame != nil {
		p.frame.draw("")
	}
}

// progressLines leave the end of a roll to the command's result.
func progressLines(g status.Group) (lines []string) {
	if total := g.Replaced + g.Outdated; total > 0 && g.State != status.NotRolled {
		lines = append(lines, fmt.Sprintf("%s: %d/%d replaced, for %s", g.Title(), g.Replaced, total, lo.CoalesceOrEmpty(string(g.ReplaceWith), string(g.Revision))))
	}
	if g.State.Held() || g.State == status.Halted {
		lines = append(lines, fmt.Sprintf("%s is %s: %s", g.Title(), g.State.Words(), g.Reason))
	}
	if line := deadlineLine(status.Deadline{At: g.Deadline.At, Cause: g.Deadline.Cause, Missed: g.Deadline.Missed}); line != "" {
		lines = append(lines, fmt.Sprintf("%s: %s", g.Title(), line))
	}
	if missed := g.Deadline.Missed; missed.Holds() {
		lines = append(lines, fmt.Sprintf("%s is at risk: %s", g.Title(), missed))
	}
	for _, node := range g.Nodes {
		switch {
		case node.Reason == g.Reason:
		case node.HeldByOwner():
			lines = append(lines, fmt.Sprintf("%s is held: %s", node.Label(), node.Reason))
		case node.Reason.Remedy != "":
			lines = append(lines, fmt.Sprintf("%s %s: %s", node.Label(), lo.Ternary(node.Blocked(), "is blocked", "waits"), node.Reason))
		}
	}
	return lines
}

// frame is text at the foot of a terminal.
type frame struct {
	screen io.Writer
	size   func() (columns, rows int)

	mu    sync.Mutex
	lines []string
}

// With wrapping off, a line takes one row, so the frame can be erased by counting them.
const (
	wrapOff, wrapOn = "\x1b[?7l", "\x1b[?7h"
	eraseRows       = "\x1b[%dF\x1b[J"
)

func (f *frame) draw(text string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	erase := f.erase()
	columns, rows := f.size()
	f.lines = lo.FlatMap(slices.Collect(strings.Lines(text)), func(line string, _ int) []string { return fold(line, columns) })
	if rows > 0 {
		f.lines = lo.Slice(f.lines, 0, rows-1)
	}
	_, _ = io.WriteString(f.screen, erase+f.paint())
}

var colourCode = regexp.MustCompile("\x1b\\[[0-9]*m")

// fold breaks a line between words, so that the end of it is not lost beyond the screen's edge.
func fold(line string, columns int) (rows []string) {
	const indent = "      "
	if columns < 4*len(indent) {
		return []string{line}
	}
	for {
		runes := []rune(line)
		edge := columns
		if utf8.RuneCountInString(colourCode.ReplaceAllString(line, "")) <= columns+len("\n") {
			return append(rows, line)
		}
		if space := lo.LastIndexOf(runes[:edge+1], ' '); space > edge/2 {
			edge = space
		}
		rows, line = append(rows, string(runes[:edge])+"\n"), indent+strings.TrimLeft(string(runes[edge:]), " ")
	}
}

func (f *frame) erase() string {
	return lo.Ternary(len(f.lines) > 0, fmt.Sprintf(eraseRows, len(f.lines)), "")
}

func (f *frame) paint() string {
	return lo.Ternary(len(f.lines) > 0, wrapOff+strings.Join(f.lines, "")+wrapOn, "")
}

// aboveFrame writes whole lines to the same terminal, where they stay.
type aboveFrame struct {
	terminal
	frame *frame
}

func (a aboveFrame) Write(lines []byte) (int, error) {
	f := a.frame
	f.mu.Lock()
	defer f.mu.Unlock()
	_, _ = io.WriteString(f.screen, f.erase())
	n, err := a.terminal.Write(lines)
	_, _ = io.WriteString(f.screen, f.paint())
	return n, err
}
