package simulation

import (
	"flag"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/diff"
)

var repeats = flag.Uint64("repeats", 10, "how many seeds TestSeedsRepeat plays twice")

func TestSeedsRepeat(t *testing.T) {
	write := regexp.MustCompile(`(?m)^.* write \d+: .*$`)
	for seed := *from; seed < *from+*repeats; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			writes := func() string { return strings.Join(write.FindAllString(newRoll(seed).run(t).Transcript, -1), "\n") }
			first := writes()
			if changes := diff.Diff(first, writes()); changes != "" || first == "" {
				t.Errorf("the second play has other writes:\n%.3000s", changes)
			}
		})
	}
}
