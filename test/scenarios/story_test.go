package scenarios

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"zoneroller/test/alarm"
	"zoneroller/test/world"
)

// story is a transcript for people: what changed, what the roller decided, and the calls that it made.
type story struct {
	lines []storyLine
}

type storyLine struct {
	at         time.Duration
	kind, text string
}

var (
	write      = regexp.MustCompile(`^write \d+: (.*)`)
	unwanted   = regexp.MustCompile(`\.ec2\.internal| ClientToken=\w+| RetryStrategy=none| AutoScalingGroupName=\S+`)
	instanceID = regexp.MustCompile(`\bi-0+`)
	podSuffix  = regexp.MustCompile(`(-[0-9a-f]{9,10})?-\d{5}\b`)
)

func (s *story) follow(w *world.World) {
	s.followWaits(w)
	w.Follow = func(e world.Entry) {
		call := write.FindStringSubmatch(e.Text)
		switch {
		case e.Line != nil && e.Line.Event == "Waiting": // it repeats a wait, unless that ends just as the warning is due
		case e.Line != nil && e.Line.Event != "":
			s.add(e.At, "roller", strings.TrimSuffix(e.Line.Event+": "+e.Line.Message+". Remedy: "+e.Line.Remedy, ". Remedy: "))
		case e.Line != nil, strings.HasPrefix(e.Text, "the roller terminates"): // the call says so
		case call == nil:
			s.add(e.At, "world", strings.SplitN(e.Text, "\n", 2)[0])
		case strings.HasPrefix(call[1], "POST pods/eviction"):
			s.add(e.At, "call", "evict"+strings.TrimPrefix(call[1], "POST pods/eviction"))
		case !strings.Contains(call[1], " configmaps") && !strings.Contains(call[1], " nodes "):
			s.add(e.At, "call", call[1])
		}
	}
}

const briefWait = 1500 * time.Millisecond

// followWaits adds what each step waits for, unless the wait is brief.
func (s *story) followWaits(w *world.World) {
	began, since := time.Now(), map[string]time.Time{}
	w.Control(func(*alarm.Clock) {
		current := map[string]time.Time{}
		for _, stored := range w.Journals() {
			var journal struct {
				Steps []struct{ Waits struct{ Message string } }
			}
			_ = json.Unmarshal([]byte(stored.Data["journal"]), &journal) // a corrupt journal waits for nothing
			for _, step := range journal.Steps {
				current[step.Waits.Message] = cmp.Or(since[step.Waits.Message], time.Now())
			}
		}
		for _, message := range slices.Sorted(maps.Keys(since)) {
			if at := since[message]; !lo.HasKey(current, message) && message != "" && time.Since(at) > briefWait {
				s.add(at.Sub(began), "wait", message)
			}
		}
		since = current
	})
}

func (s *story) add(at time.Duration, kind, text string) {
	text = podSuffix.ReplaceAllString(instanceID.ReplaceAllString(unwanted.ReplaceAllString(text, ""), "i-"), "-*")
	s.lines = append(s.lines, storyLine{at, kind, strings.TrimSpace(text)})
}

// String begins at the first change to a template or the roller's start.
func (s *story) String() string {
	first := slices.IndexFunc(s.lines, func(l storyLine) bool { return strings.Contains(l.text, " gets ") || l.text == "roller starts" })
	lines := slices.Clone(s.lines[first:])
	slices.SortStableFunc(lines, func(a, b storyLine) int { return cmp.Compare(a.at, b.at) })
	var text strings.Builder
	for i, l := range lines {
		if i > 0 && l.at-lines[i-1].at >= time.Second {
			text.WriteString("\n")
		}
		l.at -= lines[0].at
		fmt.Fprintln(&text, l)
	}
	return text.String()
}

func (l storyLine) String() string {
	return fmt.Sprintf("%6.1fs  %-6s  %s", l.at.Seconds(), l.kind, l.text)
}
