//go:build e2e

package deploy_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"zoneroller/cloud"
	"zoneroller/internal/settings"
	"zoneroller/roller/journal"
)

const namedGroups = "--values=chart/ci/named-groups-values.yaml"

func run(t *testing.T, program string, args ...string) string {
	t.Helper()
	output, err := exec.CommandContext(t.Context(), program, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s %v: %v\n%s", program, args, err, output)
	}
	return string(output)
}

// render returns the first object of this kind in one template.
func render[T any](t *testing.T, template, kind string, args ...string) T {
	t.Helper()
	documents := strings.Split(run(t, "helm", append([]string{"template", "chart", "-s", "templates/" + template}, args...)...), "\n---\n")
	i := slices.IndexFunc(documents, func(document string) bool { return strings.Contains(document, "\nkind: "+kind+"\n") })
	if i < 0 {
		t.Fatalf("%s has no %s", template, kind)
	}
	return decode[T](t, documents[i])
}

func TestManifestsAreCurrent(t *testing.T) {
	folder := t.TempDir()
	if err := os.CopyFS(folder, os.DirFS(".")); err != nil {
		t.Fatal(err)
	}
	run(t, filepath.Join(folder, "generate.sh"))
	if read(t, filepath.Join(folder, "manifests.yaml")) != read(t, "manifests.yaml") {
		t.Error("manifests.yaml is stale: run deploy/generate.sh")
	}
}

func examples(t *testing.T) []string {
	t.Helper()
	files, err := filepath.Glob("chart/ci/*.yaml")
	if err != nil || len(files) == 0 {
		t.Fatalf("no examples: %v", err)
	}
	return files
}

func TestExampleValuesGiveValidSettings(t *testing.T) {
	for _, example := range examples(t) {
		run(t, "helm", "lint", "--strict", "chart", "--values", example)
		env := map[string]string{}
		for _, v := range render[appsv1.Deployment](t, "deployment.yaml", "Deployment", "--values", example).Spec.Template.Spec.Containers[0].Env {
			env[v.Name] = v.Value
		}
		if s, warnings, err := settings.Parse(env); err != nil || len(warnings) > 0 || s.RequireGroups() != nil {
			t.Errorf("%s gives %v: %v %v", example, env, warnings, err)
		}
	}
}

func TestASurgeOfZeroReachesTheRoller(t *testing.T) {
	deployment := render[appsv1.Deployment](t, "deployment.yaml", "Deployment", namedGroups, "--set", "settings.ROLLER_MAX_SURGE=0,settings.ROLLER_MAX_HOLD=2d")
	env := lo.SliceToMap(deployment.Spec.Template.Spec.Containers[0].Env, func(v corev1.EnvVar) (string, string) { return v.Name, v.Value })
	if env["ROLLER_MAX_SURGE"] != "0" || env["ROLLER_MAX_HOLD"] != "2d" {
		t.Errorf("the roller gets %v", env)
	}
}

func TestBadValuesAreExplained(t *testing.T) {
	for value, want := range map[string]string{
		"image.repository=":                  "repository",
		"asg=null":                           "nothing to roll",
		"asg=general":                        "array",
		"nodepools={a}":                      "nodepools",
		"settings.ROLLER_ASG=a":              "use the value asg",
		"settings.ROLLER_LEADER_ELECT=false": "Lease",
		"settings.ROLLER_APROVAL=manual":     "ROLLER_APROVAL is not a setting",
		"asgTags={team=}":                    "no value",
		"aws.roleArn=zoneroller":             "roleArn",
	} {
		output, err := exec.CommandContext(t.Context(), "helm", "template", "chart", namedGroups, "--set", value).CombinedOutput()
		if err == nil || !strings.Contains(string(output), want) {
			t.Errorf("%s: want an error with %q, got %.300s", value, want, output)
		}
	}
}

func TestRoleNamesTheJournalsThatTheRollerWrites(t *testing.T) {
	long := strings.Repeat("x", 39) + "_tail"
	role := render[rbacv1.Role](t, "access.yaml", "Role", namedGroups,
		"--set", "asg={Workers (GPU),Größe/2,__,"+long+"},nodePools={a.b},rbac.formerGroups={asg/old}")
	var want []string
	for _, group := range []cloud.GroupID{"asg/Workers (GPU)", "asg/Größe/2", "asg/__", cloud.ASG.Group(long), "nodepool/a.b", "asg/old"} {
		want = append(want, journal.Name(group))
	}
	slices.Sort(want)
	if got := role.Rules[len(role.Rules)-1].ResourceNames; !slices.Equal(got, want) {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}

// Argo CD and kubectl take hooks for objects like any other.
func TestNoObjectIsRenderedTwice(t *testing.T) {
	for _, example := range examples(t) {
		seen := map[string]bool{}
		for document := range strings.SplitSeq(run(t, "helm", "template", "chart", "--values", example), "\n---\n") {
			for _, object := range append(decode[metav1.PartialObjectMetadataList](t, document).Items, decode[metav1.PartialObjectMetadata](t, document)) {
				id := object.Kind + "/" + object.Name
				if seen[id] {
					t.Errorf("%s gives %s twice", example, id)
				}
				seen[id] = true
			}
		}
	}
}

func TestRightsFollowFeatures(t *testing.T) {
	for value, want := range map[string][]string{
		"replicas=2": {"pods"},
		"settings.ROLLER_START_FIRST=false,rbac.patchPods=true": {"pods"},
		"settings.ROLLER_START_FIRST=True":                      {"pods"},
		"settings.ROLLER_START_FIRST=False":                     nil,
		"nodePools={a}":                                         {"pods", "nodeclaims"},
		"rbac.formerGroups={nodepool/a}":                        {"pods", "nodeclaims"},
		"rbac.formerGroups={nodepool/*}":                        {"pods", "nodeclaims"},
		"rbac.formerGroups={asg/*}":                             {"pods"},
	} {
		var patched []string
		for _, rule := range render[rbacv1.ClusterRole](t, "access.yaml", "ClusterRole", namedGroups, "--set", value).Rules {
			if slices.Contains(rule.Verbs, "patch") {
				patched = append(patched, lo.Without(rule.Resources, "nodes", "events")...)
			}
		}
		if !slices.Equal(patched, want) {
			t.Errorf("with %s it may also patch %v, want %v", value, patched, want)
		}
	}
}

func TestAnyFormerGroupNeedsNoLookup(t *testing.T) {
	role := render[rbacv1.Role](t, "access.yaml", "Role", "--values=chart/ci/gitops-values.yaml")
	if names := role.Rules[len(role.Rules)-1].ResourceNames; names != nil {
		t.Errorf("only these journals are in reach: %v", names)
	}
}

func TestChartRefusesTheNamesThatWouldHoldEveryRoll(t *testing.T) {
	for _, name := range []string{
		"ROLLER_APPROVAL", "ROLLER_APROVAL", "ROLLER_APPROVE", "ROLER_APPROVAL", "roller_approval", "ZONEROLLER_APPROVAL", "ROLLER_DRYRUN",
		"ROLLER_WINDOW", "ROLLER_SOCK", "ROLLER_SALT", "ROLLER_TEAM", "ROLLER_APPROVAL_MODE", "ROLE_ARN", "HTTPS_PROXY",
	} {
		parsed, _, err := settings.Parse(map[string]string{name: "manual"})
		if err != nil {
			t.Fatal(err)
		}
		output, err := exec.CommandContext(t.Context(), "helm", "template", "chart", namedGroups, "--set", "extraEnv[0].value=manual,extraEnv[0].name="+name).CombinedOutput()
		if refused := err != nil; refused != parsed.Hold.Holds() || refused && !strings.Contains(string(output), "is not a setting") {
			t.Errorf("%s: the roller says %q, and the chart %.200s", name, parsed.Hold.Message, output)
		}
	}
}
