package journal

import (
	"maps"
	"slices"
)

// Clone returns a copy that shares nothing that can be changed.
func (j *Journal) Clone() *Journal {
	c := *j
	c.Roll, c.Halt, c.Steps, c.Extras = copyOf(j.Roll), copyOf(j.Halt), copyEach(j.Steps), copyEach(j.Extras)
	c.Ledger, c.Retired, c.Trial = j.Ledger.Clone(), slices.Clone(j.Retired), copyOf(j.Trial)
	c.Setbacks, c.Shortages, c.Rescues = maps.Clone(j.Setbacks), maps.Clone(j.Shortages), maps.Clone(j.Rescues)
	if c.Trial != nil {
		c.Trial.Findings = slices.Clone(c.Trial.Findings)
	}
	c.Guards = j.Guards.clone()
	if c.Roll != nil {
		c.Roll.Downtimes, c.Roll.Harmed = slices.Clone(c.Roll.Downtimes), slices.Clone(c.Roll.Harmed)
		c.Roll.Duds, c.Roll.WaysBack, c.Roll.Watch = maps.Clone(c.Roll.Duds), maps.Clone(c.Roll.WaysBack), c.Roll.Watch.Clone()
	}
	if c.Halt != nil {
		c.Halt.Suspects = slices.Clone(c.Halt.Suspects)
	}
	for _, step := range c.Steps {
		step.Moves, step.Steer, step.Returns = copyEach(step.Moves), copyOf(step.Steer), maps.Clone(step.Returns)
		step.Released, step.EvictFirst, step.Only = slices.Clone(step.Released), slices.Clone(step.EvictFirst), slices.Clone(step.Only)
		if step.Steer != nil {
			step.Steer.AwayFrom = slices.Clone(step.Steer.AwayFrom)
		}
	}
	return &c
}

func copyOf[T any](value *T) *T {
	if value == nil {
		return nil
	}
	return new(*value)
}

func copyEach[T any](values []*T) []*T {
	copies := slices.Clone(values)
	for i, value := range values {
		copies[i] = copyOf(value)
	}
	return copies
}
