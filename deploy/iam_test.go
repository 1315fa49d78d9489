package deploy_test

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"
)

type policy struct {
	Statement []struct {
		Action    []string
		Condition struct{ StringEquals map[string]json.RawMessage }
	}
}

func granted(t *testing.T, file string) (actions []string) {
	t.Helper()
	for _, statement := range decode[policy](t, read(t, file)).Statement {
		actions = append(actions, statement.Action...)
	}
	return lo.Uniq(actions)
}

// launchActions are checked by AWS on behalf of LaunchInstances.
var launchActions = []string{"autoscaling:LaunchInstances", "ec2:CreateFleet", "ec2:RunInstances", "ec2:CreateTags", "iam:PassRole"}

func TestPoliciesGrantExactlyWhatTheProviderCalls(t *testing.T) {
	sources, err := filepath.Glob("../cloud/asg/*.go")
	if err != nil {
		t.Fatal(err)
	}
	needed := append([]string{"ssm:GetParameters"}, launchActions...) // the first resolves an image alias
	for _, source := range lo.Reject(sources, func(path string, _ int) bool { return strings.HasSuffix(path, "_test.go") }) {
		for _, call := range matches(`\b((?:autoscaling|ec2|eks|cloudformation|arczonalshift)\.\w+)Input\{`, read(t, source)) {
			needed = append(needed, strings.NewReplacer(".", ":", "arczonalshift", "arc-zonal-shift").Replace(call))
		}
	}
	reads := lo.Filter(needed, func(action string, _ int) bool {
		return strings.Contains(action, ":Describe") || strings.Contains(action, ":Get")
	})
	for file, want := range map[string][]string{
		"iam/policy.json": needed, "iam/policy-without-launch.json": lo.Without(needed, launchActions...), "iam/policy-read-only.json": reads,
	} {
		if missing, unused := lo.Difference(lo.Uniq(want), granted(t, file)); len(missing)+len(unused) > 0 {
			t.Errorf("%s lacks %v, and has no use for %v", file, missing, unused)
		}
	}
}

func TestPoliciesScopeWritesToGroupsByTag(t *testing.T) {
	for _, file := range []string{"iam/policy.json", "iam/policy-without-launch.json"} {
		for _, statement := range decode[policy](t, read(t, file)).Statement {
			tagged := string(statement.Condition.StringEquals["aws:ResourceTag/zoneroller/managed"]) == `"true"`
			if slices.ContainsFunc(statement.Action, func(action string) bool {
				return strings.HasPrefix(action, "autoscaling:") && strings.HasPrefix(action, "autoscaling:Describe") == tagged
			}) {
				t.Errorf("%s, %v: writes need the tag, and reads cannot be scoped by it", file, statement.Action)
			}
		}
	}
}

func TestPoliciesNameNoPartition(t *testing.T) {
	for _, file := range []string{"iam/policy.json", "iam/policy-without-launch.json", "iam/policy-read-only.json", "iam/trust-policy.json"} {
		if strings.Contains(read(t, file), "arn:aws") {
			t.Errorf("%s would not work in GovCloud or China", file)
		}
	}
}
