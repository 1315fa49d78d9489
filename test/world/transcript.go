package world

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"zoneroller/test/kube"
)

// Line is one line of the roller's log.
type Line struct {
	Level, Message, Event, Group, Node, Instance, Zone, Reason, Remedy string
	// Text is the whole line.
	Text string    `json:"-"`
	At   time.Time `json:"-"`
}

// Entry is one line of the transcript.
type Entry struct {
	At time.Duration
	// Source is "world", "FAULT", or a replica's name.
	Source, Text string
	// Line is set for a line of the roller's log.
	Line *Line
}

func (e Entry) String() string {
	return fmt.Sprintf("%7.1fs  %-8s %s", e.At.Seconds(), e.Source, e.Text)
}

type transcript struct {
	// Follow, unless nil, is shown each entry of the transcript as it is made.
	Follow func(Entry)

	began  time.Time
	text   strings.Builder
	faults []string
	// happenings counts all that could give the roller something to write down.
	happenings int
}

func (t *transcript) record(source, text string, line *Line) {
	entry := Entry{time.Since(t.began), source, text, line}
	t.text.WriteString(entry.String() + "\n")
	if t.Follow != nil {
		t.Follow(entry)
	}
}

// Note adds a line to the transcript.
func (t *transcript) Note(format string, args ...any) {
	t.happenings++
	t.record("world", fmt.Sprintf(format, args...), nil)
}

// Fault records a broken promise, once.
func (t *transcript) Fault(format string, args ...any) {
	if fault := fmt.Sprintf(format, args...); !slices.Contains(t.faults, fault) {
		t.faults = append(t.faults, fault)
		t.record("FAULT", fault, nil)
	}
}

func (w *World) logged(replica, text string) {
	line := Line{Text: text, At: time.Now()}
	if json.Unmarshal([]byte(text), &line) == nil {
		var extra map[string]json.RawMessage
		_ = json.Unmarshal([]byte(text), &extra) // the same text has just been parsed
		text = line.Message
		for _, key := range []string{"event", "group", "node", "instance", "zone", "reason", "remedy", "error"} {
			if value, ok := extra[key]; ok {
				text += " " + key + "=" + strings.Trim(string(value), `"`)
			}
		}
	}
	w.Log = append(w.Log, line)
	w.noteSuccess(line)
	w.record(replica, text, &line)
	w.announce()
}

// Logged reports whether one line of the roller's log holds all the words.
func (w *World) Logged(words ...string) bool {
	return slices.ContainsFunc(w.Log, func(line Line) bool {
		return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(line.Text, word) })
	})
}

// Says waits for a line of the roller's log that holds all the words.
func (w *World) Says(words ...string) {
	w.Await(fmt.Sprintf("the log has a line with %q", words), func() bool { return w.Logged(words...) })
}

// noteState ends a failed run's transcript with where things stand.
func (w *World) noteState() {
	for _, g := range w.groups {
		w.Note("at the end, %s has desired %d, maximum %d, suspended %v", g.Name, g.Desired, g.Max, g.Suspended)
		for _, i := range g.Instances {
			w.Note("  %s %s %s outdated=%t protected=%t pods=%v marks=%v", i.Node, i.ID, i.State, i.Outdated(), i.Protected,
				podNames(workloadOn(w, i.Node)), w.addedMarks(kube.Nodes.Named(w, i.Node)))
		}
	}
	for _, p := range kube.Pods.List(w) {
		if kube.Workload(p) && !kube.Ready(p) {
			w.Note("at the end, pod %s on %q is not Ready: %s", p.Name, p.Spec.NodeName, kube.Condition(p, "PodScheduled").Message)
		}
	}
	for _, journal := range w.Journals() {
		w.Note("at the end, %s holds %s", journal.Name, journal.Data["journal"])
	}
}
