package lookup

import (
	"testing"

	"zoneroller/cloud"
)

func TestARevisionMayBeGivenByItsVersion(t *testing.T) {
	for actual, want := range map[cloud.Revision]bool{
		"general:7": true, "general:7@ami-1": true, "general:7+0badf00d": true, "7": true,
		"general:17": false, "general:70": false, "general:1@resolve:ssm:/image:7": false, "": false,
	} {
		if IsRevision(actual, "7") != want {
			t.Errorf("%q: want %t", actual, want)
		}
	}
}
