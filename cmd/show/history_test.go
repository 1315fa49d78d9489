package show

import (
	"testing"
)

func TestACellStaysText(t *testing.T) {
	for text, want := range map[string]string{
		"asg/a-b":       "asg/a-b",
		"=SUM(A1)":      "'=SUM(A1)",
		"\t@cmd":        "' @cmd",
		"-2+3":          "'-2+3",
		"＋1":            "'＋1",
		"late;=1+1":     "late;'=1+1",
		"two\r\n=lines": "two  =lines",
	} {
		if got := cell(text); got != want {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}
