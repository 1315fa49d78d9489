package show

import (
	"io"
	"strings"
	"testing"
)

type fakeTerminal struct{ io.Writer }

func (fakeTerminal) Fd() uintptr { return 0 }

func TestTheFrameStaysBelowTheLogAndWithinTheScreen(t *testing.T) {
	var screen strings.Builder
	f := &frame{screen: &screen, size: func() (int, int) { return 80, 3 }}
	f.draw("a\nb\nc\n")
	_, _ = io.WriteString(aboveFrame{fakeTerminal{&screen}, f}, "log\n")
	f.draw("d\n")
	f.draw("")

	got := strings.NewReplacer(wrapOff, "<", wrapOn, ">", "\x1b[1F\x1b[J", "(erase 1)", "\x1b[2F\x1b[J", "(erase 2)").Replace(screen.String())
	if want := "<a\nb\n>(erase 2)log\n<a\nb\n>(erase 2)<d\n>(erase 1)"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestALongRemedyIsFoldedAndNotCut(t *testing.T) {
	line := "\x1b[31m  blocked: " + strings.Repeat("a cause ", 9) + strings.Repeat("é", 70) + " run zoneroller resume\x1b[0m\n"
	rows := fold(line, 40)
	for _, row := range rows {
		if width := len([]rune(colourCode.ReplaceAllString(row, ""))) - 1; width > 40 {
			t.Errorf("%q is %d wide", row, width)
		}
	}
	squeeze := func(text string) string { return strings.Join(strings.Fields(text), "") }
	if squeeze(strings.Join(rows, "")) != squeeze(line) {
		t.Errorf("something is lost in %q", rows)
	}
}
