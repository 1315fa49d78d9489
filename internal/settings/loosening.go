package settings

import (
	"maps"
	"slices"

	"github.com/samber/lo"
)

// Loosening names the variables that let a roll do more than it would by default: give up data, take less time, or
// touch more nodes. They are consent for the service's groups, and for no other.
func (p Published) Loosening() []string {
	usual, _, _ := Parse(nil) // the defaults are valid
	return lo.Filter(slices.Sorted(maps.Keys(p)), func(name string, _ int) bool {
		s, _, err := Parse(map[string]string{name: p[name]})
		return err == nil && s.looserThan(usual)
	})
}

func (s Settings) looserThan(usual Settings) bool {
	const few, many = 1, 10_000
	givesUp := s.DeleteLocalData || s.DrainForce || !s.Drain || s.EvictsJobs || !lo.Every(usual.DisposableVolumes, s.DisposableVolumes)
	hurries := s.Soak < usual.Soak || s.DeregisterDelay < usual.DeregisterDelay || s.ReadLag < usual.ReadLag || s.MaxHold < usual.MaxHold ||
		s.MaxSurge.Of(few) > usual.MaxSurge.Of(few) || s.MaxSurge.Of(many) > usual.MaxSurge.Of(many)
	reaches := s.CanIncreaseMax || s.RescueStranded || s.OriginalDesiredOnTag || s.MaxNodeAge > 0
	return givesUp || hurries || reaches
}
