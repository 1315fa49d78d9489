package cli

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/zerologr"
	"github.com/rs/zerolog"
	"github.com/samber/lo"
	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"zoneroller/cloud"
	"zoneroller/cmd/exit"
	"zoneroller/cmd/install"
	"zoneroller/cmd/lookup"
	"zoneroller/cmd/show"
	"zoneroller/internal/metrics"
	"zoneroller/internal/settings"
	"zoneroller/internal/status"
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

func (a *app) records() install.Namespace {
	return install.Namespace{Kube: a.kube, Name: a.settings.Namespace}
}

// user is who the API server takes the caller for, if it says.
func (a *app) user(ctx context.Context) string {
	review, err := a.kube.AuthenticationV1().SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err != nil || review.Status.UserInfo.Username == "" {
		return cmp.Or(a.Env["USER"], "unknown") + " (unverified)"
	}
	return review.Status.UserInfo.Username
}

// knownGroups are those that the service has published, and those that the settings name,
// so that a group can be paused before the service has first seen it. With nothing to check it against, a full ID is trusted.
func (a *app) knownGroups(published []status.Group, names []string) []status.Group {
	known := slices.Clone(published)
	for _, name := range lookup.Split(names) {
		if len(published) == 0 && lookup.IsID(name) {
			known = append(known, status.Group{ID: cloud.GroupID(name)})
		}
	}
	for _, name := range a.settings.ASG {
		known = append(known, status.Group{ID: cloud.ASG.Group(name)})
	}
	for _, name := range lo.Without(a.settings.NodePools, "*") {
		known = append(known, status.Group{ID: cloud.NodePool.Group(name)})
	}
	return known
}
