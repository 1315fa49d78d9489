package cli

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/smithy-go/logging"
	"github.com/go-logr/zerologr"
	"github.com/rs/zerolog"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"zoneroller/cloud"
	"zoneroller/cloud/asg"
	"zoneroller/cloud/karpenter"
	"zoneroller/cmd/exit"
	"zoneroller/cmd/install"
	"zoneroller/cmd/show"
	"zoneroller/internal/gate"
	"zoneroller/internal/metrics"
	"zoneroller/internal/settings"
	"zoneroller/roller"
	"zoneroller/roller/journal"
)

const podNamespaceFile = "/var/run/secrets/kubernetes.io/serviceaccount/namespace"

// app is one run of the program: its flags, and what is built from them.
type app struct {
	Process
	kubeconfig, kubeContext string
	format                  *choice
	localSettings           bool
	// parsed is set once cobra has accepted the command line.
	parsed bool

	settings settings.Settings
	log      zerolog.Logger
	metrics  *metrics.Metrics
	kube     kubernetes.Interface
	dynamic  dynamic.Interface
	// service is nil unless the settings start from the service's.
	service settings.Published
	// selectedByFlag is true if a flag chose the groups.
	selectedByFlag bool
	// lackingGates are the variables of the service's gates that this command has no value for.
	lackingGates []string
}

// configure reads the settings and sets up logging. It returns a context that carries the logger to client-go.
func (a *app) configure(ctx context.Context, logFormat settings.LogFormat) (context.Context, error) {
	parsed, warnings, err := settings.Parse(a.Env)
	if err != nil {
		return ctx, exit.Usage.Wrap(err)
	}
	if a.settings = parsed; parsed.Namespace == "" {
		own, _ := os.ReadFile(podNamespaceFile) // absent outside a pod
		a.settings.Namespace = cmp.Or(strings.TrimSpace(string(own)), "kube-system")
	}
	a.metrics = metrics.New(buildVersion())

	out, clientLevel := zerolog.SyncWriter(show.EscapedJSON{Out: a.Stderr}), zerolog.InfoLevel
	console := zerolog.ConsoleWriter{
		Out: zerolog.SyncWriter(a.Stderr), NoColor: !show.IsTerminal(a.Stderr) || a.Env["NO_COLOR"] != "", TimeFormat: time.TimeOnly, FormatPrepare: show.PlainFields,
	}
	if logFormat == settings.Console {
		// A command's log is read as it goes by, and its messages say what these fields do.
		console.FieldsExclude, clientLevel = []string{"event", "node", "instance", "zone"}, zerolog.WarnLevel
	}
	if cmp.Or(logFormat, parsed.LogFormat) == settings.Console {
		out = console
	}
	a.log = zerolog.New(out).Level(zerolog.InfoLevel).Hook(zerolog.HookFunc(stamp))
	// client-go logs its routine at V(1) and above, which ROLLER_VERBOSE is not meant to show.
	clientLog := zerologr.New(new(a.log.Level(clientLevel).With().Str("component", "client-go").Logger()))
	if parsed.Verbose {
		a.log = a.log.Level(zerolog.DebugLevel)
	}
	for _, warning := range warnings {
		a.log.Warn().Msg(warning)
	}
	if a.Kube == nil {
		klog.SetLogger(clientLog) // global, so only for a process of our own
	}
	return klog.NewContext(ctx, clientLog), nil
}

// stamp gives milliseconds, which zerolog's own timestamp does only through a global.
func stamp(line *zerolog.Event, _ zerolog.Level, _ string) {
	line.Str(zerolog.TimestampFieldName, time.Now().Format("2006-01-02T15:04:05.000Z07:00"))
}

// connect builds the Kubernetes clients. It makes no call.
func (a *app) connect() error {
	if !a.settings.Kubernetes {
		return nil
	}
	config, err := a.restConfig()
	if err != nil {
		return exit.Usage.Errorf("find the cluster: %w", err)
	}
	config.UserAgent, config.QPS, config.Burst = "zoneroller/"+buildVersion(), 200, 400
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return countingTransport{next, a.metrics} })
	if a.dynamic, err = dynamic.NewForConfig(config); err != nil {
		return exit.Usage.Errorf("connect to the cluster: %w", err)
	}
	if a.kube, err = kubernetes.NewForConfig(config); err != nil {
		return exit.Usage.Errorf("connect to the cluster: %w", err)
	}
	return nil
}

func (a *app) restConfig() (*rest.Config, error) {
	if a.Kube != nil {
		return rest.CopyConfig(a.Kube), nil
	}
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = a.kubeconfig
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: a.kubeContext}).ClientConfig()
	switch {
	case clientcmd.IsEmptyConfig(err):
		return nil, errors.New("no cluster is configured: pass --kubeconfig, set KUBECONFIG, or run in a pod")
	case err != nil:
		return nil, err
	}
	config.ContentType = runtime.ContentTypeProtobuf
	return config, nil
}

// connectCluster prepares a command that needs Kubernetes and nothing else.
func (a *app) connectCluster(ctx context.Context) (context.Context, error) {
	ctx, err := a.configure(ctx, settings.Console)
	if err != nil {
		return ctx, err
	}
	if !a.settings.Kubernetes {
		return ctx, exit.Usage.Errorf("this command needs a cluster, and ROLLER_KUBERNETES is false")
	}
	return ctx, a.connect()
}

type countingTransport struct {
	next    http.RoundTripper
	metrics *metrics.Metrics
}

func (t countingTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	// Absence, conflicts and refused evictions are answers that the roller expects.
	failed := err != nil || response.StatusCode >= 500 || response.StatusCode == http.StatusUnauthorized || response.StatusCode == http.StatusForbidden
	t.metrics.APICall(metrics.Kubernetes, request.Method, failed)
	return response, err
}

// awsConfig needs no credentials, which are fetched only for a call.
func (a *app) awsConfig(ctx context.Context) (aws.Config, error) {
	if a.AWS != nil {
		return *a.AWS, nil
	}
	config, err := awsconfig.LoadDefaultConfig(ctx, awsconfig.WithLogger(logging.LoggerFunc(func(_ logging.Classification, format string, args ...any) {
		a.log.Debug().Str("component", "aws-sdk").Msgf(format, args...)
	})))
	switch {
	case err != nil:
		return config, exit.Usage.Errorf("read the AWS configuration: %w", err)
	case config.Region == "" && len(a.settings.ASG)+len(a.settings.ASGTags) > 0:
		return config, exit.Usage.Errorf("no AWS region is set: set AWS_REGION")
	}
	return config, nil
}

// rollerConfig wires a roller to the groups that the settings select.
func (a *app) rollerConfig(ctx context.Context) (roller.Config, error) {
	s := a.settings
	account, err := a.awsConfig(ctx)
	if err != nil {
		return roller.Config{}, err
	}
	gates, err := gate.New(s.GateURL, s.GatePrometheusURL, s.GateQuery, a.Transport)
	if err != nil {
		return roller.Config{}, exit.Usage.Errorf("set up the health gates: %w", err)
	}
	groups := asg.New(account, asg.Selection{Names: s.ASG, Tags: s.ASGTags}, func(operation string, err error) {
		a.metrics.APICall(metrics.AWS, operation, err != nil)
	})
	config := roller.Config{
		Settings: s, Kube: a.kube, Gates: gates, Self: a.Env["HOSTNAME"],
		Reporter: &roller.Reporter{Log: a.log, Metrics: a.metrics, Namespace: s.Namespace},
		Providers: func(ctx context.Context, changed func()) map[cloud.Kind]cloud.Provider {
			providers := map[cloud.Kind]cloud.Provider{cloud.ASG: groups}
			if s.Kubernetes {
				providers[cloud.NodePool] = karpenter.New(ctx, a.dynamic, s.NodePools, changed)
			}
			return providers
		},
	}
	if !s.Kubernetes {
		config.Journals = journal.NewTags(groups)
	}
	return config, nil
}

func (a *app) printer() show.Printer {
	return show.Printer{Out: a.Stdout, JSON: a.format.is("json"), Colours: a.Env["NO_COLOR"] == ""}
}

// startProgress has to come before the log is set up.
func (a *app) startProgress() (p *show.Progress) {
	p, a.Stderr = show.NewProgress(a.printer(), a.Stderr, a.Env["TERM"] != "dumb")
	return p
}

func (a *app) records() install.Namespace {
	return install.Namespace{Kube: a.kube, Name: a.settings.Namespace}
}
