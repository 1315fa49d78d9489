package settings

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"zoneroller/internal/operators"
)

type vars = map[string]string

func mustParse(t *testing.T, env vars) Settings {
	t.Helper()
	s, warnings, err := Parse(env)
	if err != nil || len(warnings) > 0 {
		t.Fatalf("Parse(%v): warnings %q, error %v", env, warnings, err)
	}
	return s
}

func TestDefaults(t *testing.T) {
	t.Setenv("ROLLER_DRY_RUN", "true") // Only the map counts.
	want := Settings{
		MaxSurge: Surge{10, true}, DisposableVolumes: operators.DisposableVolumes(), WaitForPods: labels.Nothing(),
		IgnoreDaemonSets: true, Drain: true, LeaderElect: true, Kubernetes: true, LaunchInstances: true, ScratchRules: true,
		Interval: 30 * time.Second, ReadyTimeout: 15 * time.Minute, DrainTimeout: 15 * time.Minute,
		StartFirst: true, DeregisterDelay: time.Minute, StallTimeout: 10 * time.Minute,
		MaxHold: 7 * 24 * time.Hour, Soak: 5 * time.Minute, ReadLag: 90 * time.Second, Approval: Auto, HTTPAddr: ":8080", LogFormat: JSON,
	}
	blank := vars{}
	for _, v := range Variables() {
		blank[v.Name] = " \r\n"
	}
	delete(blank, "ROLLER_APPROVAL") // see TestAnEmptyRestraintIsRefused
	delete(blank, "ROLLER_WINDOWS")
	for _, env := range []vars{nil, blank} {
		if got := mustParse(t, env); !reflect.DeepEqual(got, want) {
			t.Errorf("got  %+v\nwant %+v", got, want)
		}
	}
}

func TestRequireGroups(t *testing.T) {
	if mustParse(t, vars{"ROLLER_ASG": " , "}).RequireGroups() == nil {
		t.Error("no groups were accepted")
	}
	for _, name := range []string{"ROLLER_ASG", "ROLLER_ASG_TAGS", "ROLLER_NODEPOOLS"} {
		if err := mustParse(t, vars{name: "a"}).RequireGroups(); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestUntidyInputEqualsClean(t *testing.T) {
	for _, c := range [][3]string{
		{"ROLLER_ASG", " a, b c,\r\nd\r\na,", "a,b c,d"},
		{"ROLLER_ASG_TAGS", "team = a=b, roll, roll,", "team=a=b,roll"},
		{"ROLLER_NODEPOOLS", "general, *", "*"},
		{"ROLLER_DRY_RUN", "True\r\n", "true"},
		{"ROLLER_MAX_SURGE", "25 %", "25%"},
		{"ROLLER_LOG_FORMAT", "Console", "console"},
		{"ROLLER_MAX_NODE_AGE", "30d", "720h"},
		{"ROLLER_INTERVAL", "0.5s", "500ms"},
		{"ROLLER_WAIT_FOR_PODS", "app = runner,", "app=runner"},
		{"ROLLER_WAIT_FOR_PODS", ",", ""},
	} {
		got, want := mustParse(t, vars{c[0]: c[1]}), mustParse(t, vars{c[0]: c[2]})
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s=%q differs from %q", c[0], c[1], c[2])
		}
	}
}

func TestListsAndSelectors(t *testing.T) {
	s := mustParse(t, vars{
		"ROLLER_ASG": "b,a c", "ROLLER_ASG_TAGS": "k8s.io/x:y=a=b,roll",
		"ROLLER_DISPOSABLE_VOLUMES": "cache", "ROLLER_WAIT_FOR_PODS": "app in (ci, batch)",
	})
	if !slices.Equal(s.ASG, []string{"b", "a c"}) || !slices.Equal(s.DisposableVolumes, []string{"cache"}) ||
		!reflect.DeepEqual(s.ASGTags, vars{"k8s.io/x:y": "a=b", "roll": ""}) ||
		!s.WaitForPods.Matches(labels.Set{"app": "ci"}) || s.WaitForPods.Matches(labels.Set{"app": "web"}) {
		t.Errorf("got %+v", s)
	}
}

func TestManifestOfAWSASGRoller(t *testing.T) {
	env := vars{
		"ROLLER_ASG": "a,b", "ROLLER_CHECK_DELAY": "45", "ROLLER_KUBERNETES": "false", "ROLLER_DRAIN": "false",
		"ROLLER_DRAIN_FORCE": "true", "ROLLER_IGNORE_DAEMONSETS": "true", "ROLLER_DELETE_LOCAL_DATA": "true",
		"ROLLER_CAN_INCREASE_MAX": "true", "ROLLER_ORIGINAL_DESIRED_ON_TAG": "true", "ROLLER_VERBOSE": "true",
	}
	if s := mustParse(t, env); s.Interval != 45*time.Second || s.Kubernetes || s.LeaderElect || s.Drain || !s.OriginalDesiredOnTag {
		t.Errorf("got %+v", s)
	}
	env["ROLLER_INTERVAL"] = "30s"
	if s := mustParse(t, env); s.Interval != 30*time.Second {
		t.Errorf("ROLLER_INTERVAL lost to ROLLER_CHECK_DELAY: %v", s.Interval)
	}
}

func TestEveryWrongVariableIsListed(t *testing.T) {
	cases := [][3]string{
		{"ROLLER_ASG", "*", "ROLLER_ASG_TAGS"},
		{"ROLLER_ASG_TAGS", "a=1,a=2", "one value"},
		{"ROLLER_NODEPOOLS", "a b", "commas"},
		{"ROLLER_MAX_SURGE", "-1", "from 0"},
		{"ROLLER_MAX_DRAINING", "-1", "0 for no limit"},
		{"ROLLER_DISPOSABLE_VOLUMES", "/tmp", "volume names"},
		{"ROLLER_WAIT_FOR_PODS", "app: ci", "label selector"},
		{"ROLLER_INTERVAL", "0s", "above zero"},
		{"ROLLER_READY_TIMEOUT", "15", "with a unit"},
		{"ROLLER_MAX_NODE_AGE", "9999999d", "duration"},
		{"ROLLER_MAX_HOLD", "7", "with a unit"},
		{"ROLLER_APPROVAL", "yes", "auto or manual"},
		{"ROLLER_WINDOWS", "Moonday", "Mon-Fri"},
		{"ROLLER_SOAK", "-1m", "minus"},
		{"ROLLER_GATE_QUERY", "up", "ROLLER_GATE_PROMETHEUS_URL"},
		{"ROLLER_NAMESPACE", "Kube_System", "namespace"},
		{"ROLLER_HTTP_ADDR", "8080", "host:port"},
		{"ROLLER_KUBERNETES", "nope", "true or false"},
		{"ROLLER_CHECK_DELAY", "30s", "whole number"},
	}
	env := vars{"ROLLER_LEADER_ELECT": "true"}
	for _, c := range cases {
		env[c[0]] = c[1]
	}
	_, _, err := Parse(env)
	if err == nil {
		t.Fatal("no error")
	}
	lines := strings.Split(err.Error(), "\n")
	if len(lines) != len(cases) {
		t.Fatalf("want %d lines, got:\n%v", len(cases), err)
	}
	for i, c := range cases {
		if !strings.HasPrefix(lines[i], c[0]+`="`+c[1]+`": `) || !strings.Contains(lines[i], c[2]) {
			t.Errorf("got %s, want %q", lines[i], c)
		}
	}
}

func TestASelectionThatWouldBeWiderThanWrittenIsRefused(t *testing.T) {
	for _, c := range [][3]string{
		{"ROLLER_ASG_TAGS", "team=", "leave the = out"},
		{"ROLLER_ASG_TAGS", "env=prod, team = ,", "leave the = out"},
		{"ROLLER_WINDOWS", "02:00-05:00 Mon-Fri", "Mon-Fri 02:00-05:00"},
		{"ROLLER_ASG", "caf\xe9", "UTF-8"},
	} {
		if _, _, err := Parse(vars{c[0]: c[1]}); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%q: got %v", c, err)
		}
	}
}

func TestAnEmptyRestraintIsRefused(t *testing.T) {
	for _, name := range []string{"ROLLER_APPROVAL", "ROLLER_WINDOWS"} {
		if _, _, err := Parse(vars{name: " "}); err == nil || !strings.Contains(err.Error(), name+`="": expected a value`) {
			t.Errorf("an empty %s gives %v", name, err)
		}
	}
}

func TestCombinationsThatCannotWork(t *testing.T) {
	for _, c := range [][3]string{
		{"ROLLER_KUBERNETES", "ROLLER_NODEPOOLS", "a"},
		{"ROLLER_KUBERNETES", "ROLLER_APPROVAL", "manual"},
		{"ROLLER_KUBERNETES", "ROLLER_LEADER_ELECT", "true"},
		{"ROLLER_KUBERNETES", "ROLLER_MAX_NODE_AGE", "30d"},
		{"ROLLER_KUBERNETES", "ROLLER_MAX_HOLD", "3d"},
		{"ROLLER_KUBERNETES", "ROLLER_RESCUE_STRANDED", "true"},
		{"ROLLER_KUBERNETES", "ROLLER_WAIT_FOR_PODS", "ci"},
		{"ROLLER_DRAIN", "ROLLER_WAIT_FOR_PODS", "ci"},
	} {
		mustParse(t, vars{c[1]: c[2]})
		_, _, err := Parse(vars{c[0]: "false", c[1]: c[2]})
		if err == nil || !strings.Contains(err.Error(), c[0]) || !strings.Contains(err.Error(), c[1]) {
			t.Errorf("%q: got %v", c, err)
		}
	}
}

func TestSecretsStayHidden(t *testing.T) {
	_, warnings, err := Parse(vars{
		"ROLLER_NOTIFY_URL": "hooks.test/s3cret", "ROLLER_GATE_URL": "http://u:s3cret@%zz",
		"ROLLER_GATE_PROMETHEUS_URL": "http://u:s3cret@prom.test", "ROLLER_NOTIFY": "https://hooks.test/s3cret",
	})
	if err == nil || strings.Count(err.Error(), "value hidden") != 3 || len(warnings) != 1 ||
		strings.Contains(err.Error()+warnings[0], "s3cret") {
		t.Errorf("got %v and %q", err, warnings)
	}
}

func TestWarnings(t *testing.T) {
	for _, c := range [][3]string{
		{"ROLLER_MAX_HOLD", "1m", "m is minutes"},
		{"ROLLER_MAX_SRUGE", "1", "mean ROLLER_MAX_SURGE?"},
		{"ROLLER_ASGS", "a", "mean ROLLER_ASG?"},
		{"ROLLER_SURGE", "1", "mean ROLLER_MAX_SURGE?"},
		{"roller_dry_run", "true", "mean ROLLER_DRY_RUN?"},
		{"ROLLER_HTTP_PORT", "9090", "mean ROLLER_HTTP_ADDR?"},
		{"ROLLER_MAX_NODE_AGE", "3m", "d is days"},
	} {
		_, warnings, err := Parse(vars{c[0]: c[1]})
		if err != nil || len(warnings) != 1 || !strings.Contains(warnings[0], c[2]) {
			t.Errorf("%q: got %q, %v", c, warnings, err)
		}
	}
	mustParse(t, vars{
		"PATH": "/bin", "ROLLER_PORT": "tcp://10.0.0.1:80", "ROLLER_PORT_80_TCP_ADDR": "10.0.0.1",
		"ROLLER_SERVICE_HOST": "10.0.0.1", "ROLLER_SERVICE_PORT_HTTP": "80", "ROLLER_METRICS_PORT": "tcp://10.0.0.1:80",
	})
}

func TestAnUnknownNameHoldsEveryRoll(t *testing.T) {
	for name, meant := range map[string]string{
		"ROLLER_APROVAL": "ROLLER_APPROVAL", "ROLLER_APPROVE": "ROLLER_APPROVAL", "ROLER_APPROVAL": "ROLLER_APPROVAL",
		"ZONEROLLER_APPROVAL": "ROLLER_APPROVAL", "roller_dryrun": "ROLLER_DRY_RUN", "ROLLER_WINDOW": "ROLLER_WINDOWS",
		"ROLLER_MAX_SRUGE": "ROLLER_MAX_SURGE", "ROLLER_ASGS": "ROLLER_ASG",
		"ROLLER_APPROVAL_MODE": "ROLLER_APPROVAL", "ROLLER_HTTP_PORT": "ROLLER_HTTP_ADDR", "ROLLER_TEAM": "ROLLER_",
		"zoneroller_maintenance": "ROLLER_", "\ufeffROLLER_APPROVAL": "ROLLER_APPROVAL", " ROLLER_APPROVAL": "ROLLER_APPROVAL", //nolint:gocritic // the space is the slip
		"ROLLER_PORT": "", "ROLLER_SERVICE_HOST": "", "ROLE_ARN": "", "ROLLERCOASTER": "", "POLLER_INTERVAL": "",
	} {
		s, _, err := Parse(vars{name: "s3cret"})
		if err != nil || s.Hold.Holds() != (meant != "") || !strings.Contains(s.Hold.Remedy, meant) ||
			strings.Contains(s.Hold.String(), "s3cret") {
			t.Errorf("%s: held by %q, %v; want %q", name, s.Hold, err, meant)
		}
	}
}

func TestAnAgeUnderAnHourReplacesNothing(t *testing.T) {
	if s, _, err := Parse(vars{"ROLLER_MAX_NODE_AGE": "1m"}); err != nil || s.MaxNodeAge != 0 || !s.AgeHold.Holds() || s.Hold.Holds() {
		t.Errorf("got %+v, %v", s, err)
	}
	if s := mustParse(t, vars{"ROLLER_MAX_NODE_AGE": "1h"}); s.MaxNodeAge != time.Hour || s.AgeHold.Holds() {
		t.Errorf("got %+v", s)
	}
}

func TestAPlusAddsVolumesAndKeepsTheRules(t *testing.T) {
	for _, value := range []string{"+a,b", " + a, +b,"} {
		s := mustParse(t, vars{"ROLLER_DISPOSABLE_VOLUMES": value})
		if !s.ScratchRules || !slices.Equal(s.DisposableVolumes, append(operators.DisposableVolumes(), "a", "b")) {
			t.Errorf("%q gives %v, rules %t", value, s.DisposableVolumes, s.ScratchRules)
		}
	}
	if mustParse(t, vars{"ROLLER_DISPOSABLE_VOLUMES": "a"}).ScratchRules {
		t.Error("a plain list kept the rules")
	}
}

func FuzzParse(f *testing.F) {
	variables := Variables()
	for i, v := range variables {
		for _, value := range []string{v.Default, "a=b, c\r\n", "-1", "101%", "Sat 1:00-2:00 UTC", "https://a.test/b"} {
			f.Add(uint8(i), value)
		}
	}
	f.Fuzz(func(t *testing.T, index uint8, value string) {
		v := variables[int(index)%len(variables)]
		s, _, err := Parse(vars{v.Name: value})
		if err != nil {
			if !strings.HasPrefix(err.Error(), v.Name) {
				t.Fatalf("%s=%q: the error is about something else: %v", v.Name, value, err)
			}
			return
		}
		if s.Interval <= 0 || s.MaxNodeAge < 0 || s.MaxSurge.Of(0) < 1 || s.WaitForPods == nil || slices.Contains(s.ASG, "") {
			t.Fatalf("%s=%q gives unusable settings: %+v", v.Name, value, s)
		}
		if next := s.Windows.NextOpening(time.Date(2026, 3, 28, 12, 0, 0, 0, time.UTC)); !s.Windows.Open(next) {
			t.Fatalf("%v is closed at its opening, %v", s.Windows, next)
		}
	})
}
