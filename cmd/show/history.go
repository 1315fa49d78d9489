package show

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"

	"zoneroller/internal/history"
	"zoneroller/internal/text"
)

// History is some of the entries, oldest first.
type History struct {
	Entries []history.Entry `json:"entries"`
}

// words name an event for people.
func words(event history.Event) string {
	return lo.Ternary(event == history.MemberShort, "PodMissing", string(event))
}

// Write lays out a table.
func (r History) Write(p *Page, namespace string) {
	if len(r.Entries) == 0 {
		p.Line("Nothing is on record in namespace %s. If zoneroller runs elsewhere, give --namespace.", namespace)
		return
	}
	p.Styled(Bold, "History of namespace %s, in UTC", namespace)
	p.Table("TIME,GROUP,EVENT,TOOK,WHAT", lo.Map(r.Entries, func(e history.Entry, _ int) []string {
		took := lo.Ternary(e.Since.IsZero(), "-", e.Took().Round(100*time.Millisecond).String())
		return []string{e.At.Format(time.DateTime), cmp.Or(string(e.Group), "-"), words(e.Event), took, describe(e)}
	}))
}

func describe(e history.Entry) string {
	switch e.Event {
	case history.RollStarted:
		from := withImage(string(e.FromRevision), e.FromImage)
		return e.Message + lo.Ternary(from != "", "; from "+from+" to "+withImage(string(e.Revision), e.Image), "")
	case history.NodeReplaced:
		old := cmp.Or(string(e.Node), string(e.Instance))
		if replacement := cmp.Or(string(e.Replacement), string(e.ReplacementInstance)); replacement != "" {
			return fmt.Sprintf("%s in %s, by %s", old, e.Zone, replacement)
		}
		return fmt.Sprintf("%s in %s, with no new node", old, e.Zone)
	case history.WorkloadDown:
		return fmt.Sprintf("%s in %s had no Ready pod", e.Workload, e.Namespace)
	case history.MemberShort:
		return fmt.Sprintf("%s in %s was without %s", e.Workload, e.Namespace, e.Pod)
	case history.Ordered:
		subject := cmp.Or(string(e.Node), string(e.Revision), lo.Ternary(e.Group == "", "--all", ""))
		return strings.TrimSpace(e.Order+" "+subject) + ", by " + e.By + lo.Ternary(e.Message == "", "", ": "+e.Message)
	case history.WorkloadMoved:
		return fmt.Sprintf("%s in %s: %s", e.Workload, e.Namespace, e.Message)
	default:
		return e.Message
	}
}

func withImage(revision, image string) string {
	if image == "" || strings.Contains(revision, image) {
		return revision
	}
	return strings.TrimSpace(revision + " (" + image + ")")
}

// WriteCSV keeps each cell text for a spreadsheet.
func (r History) WriteCSV(out io.Writer) error {
	rows := [][]string{{
		"at", "since", "seconds", "event", "group", "revision", "image", "fromRevision", "fromImage", "node", "instance", "zone",
		"replacement", "replacementInstance", "namespace", "workload", "pod", "order", "by", "reason", "message",
	}}
	for _, e := range r.Entries {
		var since, seconds string
		if !e.Since.IsZero() {
			since, seconds = e.Since.Format(time.RFC3339), strconv.FormatFloat(e.Took().Seconds(), 'f', 1, 64)
		}
		rows = append(rows, append([]string{e.At.Format(time.RFC3339), since, seconds}, lo.Map([]string{
			string(e.Event), string(e.Group), string(e.Revision), e.Image, string(e.FromRevision), e.FromImage,
			string(e.Node), string(e.Instance), string(e.Zone), string(e.Replacement), string(e.ReplacementInstance),
			e.Namespace, e.Workload, e.Pod, e.Order, e.By, string(e.Reason), e.Message,
		}, func(text string, _ int) string { return cell(text) })...))
	}
	return csv.NewWriter(out).WriteAll(rows)
}

// formula matches what a spreadsheet would compute: also after a semicolon, where that is its separator.
var formula = regexp.MustCompile(`(^|;)([\s"]*[=+\-@＝＋－＠])`)

func cell(value string) string { return formula.ReplaceAllString(text.Plain(value), "$1'$2") }
