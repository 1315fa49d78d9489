package consent_test

import (
	"testing"

	"zoneroller/internal/cluster"
	"zoneroller/roller/consent"
)

func TestAnnotationsAreReadAsPeopleWriteThem(t *testing.T) {
	for _, c := range []struct {
		rule, value         string
		refuses, unreadable bool
	}{
		{"true in any usual spelling", " True\r\n", true, false},
		{"false is no refusal", "false", false, false},
		{"nor is an empty value", " ", false, false},
		{"what cannot be read was probably meant as one", "yes please", true, true},
	} {
		t.Run(c.rule, func(t *testing.T) {
			s := newScene(t)
			s.Nodes[0].Annotations = map[string]string{cluster.DoNotDisrupt: c.value}
			if got := consent.NodeProtected(s.State().Node("old")); got.Holds() != c.refuses {
				t.Errorf("as do-not-disrupt on a node it gives %q", got)
			}
			if got := consent.BadStartFirst(s.pod("web-a", "old", annotated(cluster.StartFirst, c.value))); got.Holds() != c.unreadable {
				t.Errorf("as start-first on a pod it gives %q", got)
			}
		})
	}
}
