package cli_test

import (
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"k8s.io/client-go/rest"

	"zoneroller/cmd/cli"
)

var commands = []string{"plan", "roll", "handover", "wait", "history", "status", "pause", "resume", "abort", "approve", "replace", "remove", "allow", "cleanup", "doctor", "version"}

// offline fails a test that makes any request.
type offline struct{ t *testing.T }

func (o offline) Do(r *http.Request) (*http.Response, error) { return o.RoundTrip(r) }

func (o offline) RoundTrip(r *http.Request) (*http.Response, error) {
	o.t.Errorf("unexpected request: %s %s", r.Method, r.URL)
	return nil, errors.New("offline")
}

// run takes a command line as a shell would: variables, the program, then its arguments.
func run(t *testing.T, line string) (code int, stdout, stderr string) {
	t.Helper()
	words, env := strings.Fields(line), map[string]string{}
	for ; strings.Contains(words[0], "="); words = words[1:] {
		name, value, _ := strings.Cut(words[0], "=")
		env[name] = value
	}
	return execute(t, words[0], words[1:], env)
}

func execute(t *testing.T, program string, args []string, env map[string]string) (code int, stdout, stderr string) {
	t.Helper()
	var out, errs strings.Builder
	code = cli.Main(t.Context(), cli.Process{
		Program: program, Args: args, Env: env, Stdout: &out, Stderr: &errs,
		Kube:      &rest.Config{Host: "http://kubernetes.invalid", Transport: offline{t}},
		AWS:       &aws.Config{Region: "us-east-2", Credentials: aws.AnonymousCredentials{}, HTTPClient: offline{t}},
		Transport: offline{t}, Endpoint: func(http.Handler) { t.Fatal("the service started") },
	})
	return code, out.String(), errs.String()
}

func TestMistakesExitWithTwoBeforeAnyRequest(t *testing.T) {
	for line, want := range map[string]string{
		"zoneroller":                             "ROLLER_ASG",
		"zoneroller stauts":                      "status",
		"zoneroller --dry-run":                   "--dry-run",
		"zoneroller plan --local-settings":       "--asg",
		"zoneroller plan --with green":           "--with",
		"zoneroller roll --local-settings":       "--asg",
		"zoneroller roll --timeout -1s":          "--timeout",
		"ROLLER_DRY_RUN=1 zoneroller roll":       "ROLLER_DRY_RUN",
		"zoneroller wait --revision=":            "--revision",
		"zoneroller status -o csv":               "text or json",
		"zoneroller remove":                      "name the nodes",
		"zoneroller remove --group general":      "--count",
		"zoneroller replace a --with green":      "--group",
		"zoneroller plan --asg":                  "--asg",
		"zoneroller plan --asg ,":                "--asg",
		"zoneroller status -o yaml":              "text or json",
		"zoneroller status -n Not_A_Name":        "ROLLER_NAMESPACE",
		"zoneroller pause":                       "--all",
		"zoneroller pause ,":                     "--all",
		"zoneroller abort general --all":         "not both",
		"zoneroller approve":                     "name the groups",
		"zoneroller replace --cancel":            "name the nodes",
		"zoneroller replace a --by 2020-01-31":   "has passed",
		"zoneroller replace a --by 1h --cancel":  "leave --by out",
		"zoneroller allow a":                     "--reason",
		"zoneroller allow --reason ticket":       "name the nodes",
		"zoneroller handover":                    "1 arg",
		"zoneroller handover a --timeout -1s":    "--timeout",
		"zoneroller plan a --handover b":         "lineage",
		"ROLLER_DRY_RUN=1 zoneroller handover a": "ROLLER_DRY_RUN",
		"zoneroller cleanup general":             "general",
		"zoneroller cleanup --timeout 5":         "--timeout",
		"zoneroller cleanup --timeout 0s":        "--timeout",
		"ROLLER_DRY_RUN=1 zoneroller cleanup":    "ROLLER_DRY_RUN",

		"ROLLER_KUBERNETES=false zoneroller status":            "needs a cluster",
		"ROLLER_ASG=a ROLLER_INTERVAL=30 zoneroller":           "ROLLER_INTERVAL",
		"ROLLER_ASG=a ROLLER_GATE_QUERY=up zoneroller":         "ROLLER_GATE_PROMETHEUS_URL",
		"ROLLER_ASG=a ROLLER_WINDOWS=someday zoneroller plan":  "ROLLER_WINDOWS",
		"ROLLER_ASG=a ROLLER_NOTIFY_URL=x/s3cret zoneroller":   "ROLLER_NOTIFY_URL",
		"ROLLER_ASG=a ROLLER_MAX_SURGE=lots zoneroller status": "ROLLER_MAX_SURGE",
	} {
		t.Run(line, func(t *testing.T) {
			code, stdout, stderr := run(t, line)
			if code != 2 || stdout != "" || !strings.Contains(stderr, want) || strings.Contains(stderr, "s3cret") {
				t.Errorf("want code 2 and %q, got %d, %q and %q", want, code, stdout, stderr)
			}
		})
	}
}

func TestAnUnsetVariableNeverMeansEverything(t *testing.T) {
	for _, args := range [][]string{
		{"roll", ""}, {"roll", "general", " "}, {"roll", ","}, {"wait", ""}, {"plan", ""}, {"plan", "--group", ""}, {"doctor", ""}, {"status", ""},
		{"history", ""}, {"pause", "--all", ""}, {"approve", "general", "--revision", ""}, {"replace", "--group", "blue", "--with", ""},
		{"replace", "node", "--group", ""}, {"roll", "general", "--context", ""}, {"cleanup", "--namespace", ""}, {"cleanup", "--kubeconfig", ""},
		{"doctor", "--trial", ""}, {"history", "--since", ""}, {"handover", ""}, {"plan", "--handover", ""}, {"replace", "node", "--by", ""}, {"allow", "node", "--reason", " "},
	} {
		if code, stdout, stderr := execute(t, "zoneroller", args, map[string]string{"ROLLER_ASG": "general"}); code != 2 || stdout != "" || !strings.Contains(stderr, "is empty") {
			t.Errorf("%q: got %d, %q and %q", args, code, stdout, stderr)
		}
	}
}

func TestHelpHasExamplesAndExitCodes(t *testing.T) {
	for _, command := range commands {
		code, help, _ := run(t, "zoneroller "+command+" --help")
		_, examples, _ := strings.Cut(help, "Examples:")
		if code != 0 || !strings.Contains(examples, "zoneroller "+command) || strings.Count(help, "Exit codes:") != 1 || !strings.Contains(help, "--output") {
			t.Errorf("%s: code %d, and\n%s", command, code, help)
		}
	}
}

func TestOutput(t *testing.T) {
	for line, want := range map[string]string{
		"kubectl-zoneroller status --help": "kubectl zoneroller status [GROUP...]",
		"zoneroller completion bash":       "__start_zoneroller",
		"zoneroller __complete pa":         "pause\t",
		"zoneroller __complete plan -o j":  "json\n",
		"ROLLER_ASG=, zoneroller version":  "journal format ",
		"zoneroller version --output=TEXT": "zoneroller ",
	} {
		if code, stdout, _ := run(t, line); code != 0 || !strings.Contains(stdout, want) {
			t.Errorf("%s: want %q, got code %d and %.300q", line, want, code, stdout)
		}
	}
}

func TestVersionAsJSON(t *testing.T) {
	_, stdout, _ := run(t, "zoneroller version -o json")
	var got struct {
		Version, Go   string
		JournalFormat int
	}
	if err := json.Unmarshal([]byte(stdout), &got); err != nil || got.Version == "" || !strings.HasPrefix(got.Go, "go1.") || got.JournalFormat < 1 {
		t.Errorf("got %q: %v", stdout, err)
	}
}
