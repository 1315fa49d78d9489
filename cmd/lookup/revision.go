package lookup

import (
	"regexp"

	"zoneroller/cloud"
)

// templateVersion finds the 7 of general:7, general:7@ami-1 and general:7+0badf00d.
var templateVersion = regexp.MustCompile(`^[^:]+:(\d+)(?:$|[@+])`)

// IsRevision takes a revision as status writes it, or as just the version of its launch template.
func IsRevision(actual cloud.Revision, typed string) bool {
	version := templateVersion.FindStringSubmatch(string(actual))
	return string(actual) == typed || version != nil && version[1] == typed
}
