package text

import (
	"os/exec"
	"testing"
)

func TestAShellReadsAQuotedNameAsOneWord(t *testing.T) {
	for _, name := range []string{"asg/general", "", "asg/Workers (GPU)", "it's", "$HOME", "a;b", "a,b", "*", "~", `a\b"c`, "größe"} {
		said, err := exec.CommandContext(t.Context(), "sh", "-c", "printf '[%s]' "+Quote(name)).Output()
		if err != nil || string(said) != "["+name+"]" {
			t.Errorf("%q is read as %s, %v", name, said, err)
		}
	}
	if quoted := Quote("asg/general-1"); quoted != "asg/general-1" {
		t.Errorf("an ordinary name became %s", quoted)
	}
}
