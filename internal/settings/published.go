package settings

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"

	"zoneroller/internal/stored"
)

// withheld stands for a value that may hold a secret.
const withheld = "(withheld)"

var (
	// selectors are taken together, so that --asg does not add to the service's tags.
	selectors = []string{"ROLLER_ASG", "ROLLER_ASG_TAGS", "ROLLER_NODEPOOLS"}
	// ofTheProcess say how one process runs, not how a roll goes.
	ofTheProcess = []string{
		"ROLLER_DRY_RUN", "ROLLER_LEADER_ELECT", "ROLLER_NAMESPACE", "ROLLER_HTTP_ADDR", "ROLLER_NOTIFY_URL",
		"ROLLER_LOG_FORMAT", "ROLLER_VERBOSE", "ROLLER_KUBERNETES",
	}
)

// Published is a service's variables without its secrets, for commands to start from. Its JSON is a stored format.
type Published map[string]string

// PublishedVersion is the format that this release writes.
const PublishedVersion stored.Version = 1

const publishedKey = "settings"

// Encode gives the data of its ConfigMap.
func (p Published) Encode() map[string]string {
	return map[string]string{stored.VersionKey: PublishedVersion.String(), publishedKey: string(lo.Must(json.MarshalIndent(p, "", "  ")))}
}

// DecodePublished reads the data of its ConfigMap.
func DecodePublished(data map[string]string) (p Published, err error) {
	if err := PublishedVersion.ReadsData(data); err != nil {
		return nil, err
	}
	err = json.Unmarshal([]byte(data[publishedKey]), &p)
	return p, err
}

// Publish keeps the name of a misspelt variable, since that holds every roll, but not its value.
func Publish(environment map[string]string) Published {
	known := lo.KeyBy(Variables(), func(v Variable) string { return v.Name })
	published := Published{}
	for name, value := range environment {
		variable, isSetting := known[name]
		switch value = strings.TrimSpace(value); {
		case value == "":
		case variable.secretURL, meantBy(name, value) != "":
			published[name] = withheld
		case isSetting:
			published[name] = value
		}
	}
	return published
}

// Elects reports whether the service holds a Lease while it runs.
func (p Published) Elects() bool {
	elects, err := parseBool(p["ROLLER_LEADER_ELECT"])
	return elects || err != nil
}

// Under fills in what an environment leaves unset. It also names the service's gates that the result lacks.
func (p Published) Under(environment map[string]string) (merged map[string]string, lacking []string) {
	isSet := func(name string) bool { return strings.TrimSpace(environment[name]) != "" }
	merged = maps.Clone(environment)
	for _, name := range slices.Sorted(maps.Keys(p)) {
		switch {
		case isSet(name), slices.Contains(ofTheProcess, name):
		case slices.Contains(selectors, name) && slices.ContainsFunc(selectors, isSet):
		case strings.HasPrefix(name, "ROLLER_GATE_") && slices.Contains(names(), name):
			lacking = append(lacking, name)
		case strings.HasPrefix(name, prefix), p[name] == withheld:
			merged[name] = p[name]
		}
	}
	return merged, lacking
}
