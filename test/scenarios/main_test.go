package scenarios

import (
	"os"
	"runtime/debug"
	"testing"
)

func TestMain(m *testing.M) {
	debug.SetGCPercent(400) // a world's heap is tiny, so the collector would run all the time
	os.Exit(m.Run())
}
