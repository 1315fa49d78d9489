package settings

import (
	"slices"
	"testing"
)

func TestOnlyWhatGoesBeyondTheDefaultsLoosens(t *testing.T) {
	for _, c := range [][3]string{
		{"ROLLER_DELETE_LOCAL_DATA", "True", "false"},
		{"ROLLER_DISPOSABLE_VOLUMES", "+tsdb", "+"},
		{"ROLLER_DRAIN_FORCE", "true", "false"},
		{"ROLLER_DRAIN", "false", "true"},
		{"ROLLER_JOB_TIMEOUT", "9h", ""},
		{"ROLLER_MAX_HOLD", "0s", "30d"},
		{"ROLLER_SOAK", "0s", "1h"},
		{"ROLLER_DEREGISTER_DELAY", "1s", "5m"},
		{"ROLLER_MAX_SURGE", "50%", "1"},
		{"ROLLER_MAX_SURGE", "4", "5%"},
		{"ROLLER_CAN_INCREASE_MAX", "true", "false"},
		{"ROLLER_MAX_NODE_AGE", "30d", "0s"},
	} {
		careful := Published{"ROLLER_APPROVAL": "manual", "ROLLER_WINDOWS": "Sat", "ROLLER_GATE_URL": withheld, c[0]: c[2]}
		if got := careful.Loosening(); len(got) > 0 {
			t.Errorf("with %s=%s, %v loosen", c[0], c[2], got)
		}
		if careful[c[0]] = c[1]; !slices.Equal(careful.Loosening(), []string{c[0]}) {
			t.Errorf("with %s=%s, %v loosen", c[0], c[1], careful.Loosening())
		}
	}
}
