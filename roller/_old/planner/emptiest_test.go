package planner

import (
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/types"
)

func TestTheEmptiestComeFromTheFullestZone(t *testing.T) {
	candidates := []candidate{
		{name: "a-busy", zone: "a", share: 0.9}, {name: "a-calm", zone: "a", share: 0.5, volumes: 1},
		{name: "b-idle", zone: "b"}, {name: "c-data", zone: "c", share: 0.1, volumes: 1},
	}
	for count, want := range map[int][]types.NodeName{1: {"a-calm"}, 2: {"a-calm", "b-idle"}, 4: {"a-calm", "b-idle"}} {
		if got := pickEmptiest(candidates, count); !slices.Equal(got, want) {
			t.Errorf("%d: got %v, want %v", count, got, want)
		}
	}
}
