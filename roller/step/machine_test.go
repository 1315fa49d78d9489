package step

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestTheDiagramShowsEveryEdgeAndNoOther(t *testing.T) {
	page, err := os.ReadFile("../../docs/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	var drawn, coded []string
	for _, arrow := range regexp.MustCompile(`(?m)^ +(\w+ --> \w+): (.+)$`).FindAllStringSubmatch(string(page), -1) {
		for event := range strings.SplitSeq(arrow[2], ", ") {
			drawn = append(drawn, arrow[1]+": "+event)
		}
	}
	for event, way := range edges {
		for _, from := range way.from {
			coded = append(coded, fmt.Sprintf("%s --> %s: %s", from, way.to, event))
		}
	}
	slices.Sort(drawn)
	if slices.Sort(coded); !slices.Equal(drawn, coded) {
		t.Errorf("the diagram has\n%s\nand the machine has\n%s", strings.Join(drawn, "\n"), strings.Join(coded, "\n"))
	}
}
