package world

import (
	"runtime"
	"runtime/debug"
	"testing"
)

// RunTests runs the tests of a package that plays many worlds, and returns the exit code. A world's heap is tiny, so the
// collector would run all the time. Ballast, which is never touched and so takes no memory, gives the heap a floor.
func RunTests(m *testing.M) int {
	ballast := make([]byte, 32<<20)
	defer runtime.KeepAlive(ballast)
	debug.SetGCPercent(400)
	return m.Run()
}
