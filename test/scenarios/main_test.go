package scenarios

import (
	"os"
	"testing"

	"zoneroller/test/world"
)

func TestMain(m *testing.M) { os.Exit(world.RunTests(m)) }
