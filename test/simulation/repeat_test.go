package simulation

import (
	"flag"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/diff"
)

var repeats = flag.Uint64("repeats", 10, "how many seeds TestSeedsRepeat plays twice")

func TestSeedsRepeat(t *testing.T) {
	write := regexp.MustCompile(`(?m)^.* write \d+: .*$`)
	// Events use up resource versions, and client-go retries them at times that no seed decides.
	version := regexp.MustCompile(`"resourceVersion":"\d+"`)
	play := func(t *testing.T, seed uint64) string {
		return version.ReplaceAllString(newRoll(seed).run(t).Transcript, "")
	}
	for seed := *from; seed < *from+*repeats; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			first, second := play(t, seed), play(t, seed)
			writes := write.FindAllString(first, -1)
			if len(writes) == 0 || !slices.Equal(writes, write.FindAllString(second, -1)) {
				t.Errorf("the second play has other writes:\n%.3000s", diff.Diff(strings.Split(first, "\n"), strings.Split(second, "\n")))
			}
		})
	}
}
