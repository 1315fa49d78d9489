package placement

import "slices"

// undoLog reverses the changes made since the last one that was kept.
type undoLog struct {
	// undo has the newest last.
	undo []func()
}

// checkpoint is a state that rollback can return to.
type checkpoint int

func (l *undoLog) checkpoint() checkpoint { return checkpoint(len(l.undo)) }

func (l *undoLog) rollback(to checkpoint) {
	for _, undo := range slices.Backward(l.undo[to:]) {
		undo()
	}
	l.undo = l.undo[:to]
}

// set is an assignment that rollback reverses.
func set[T any](m *Model, field *T, value T) {
	old := *field
	*field = value
	m.undo = append(m.undo, func() { *field = old })
}
