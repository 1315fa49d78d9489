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

// session is the settings, with the log and the clients that are built from them.
type session struct {
	Process
	cluster  clusterFlags
	settings settings.Settings
	log      zerolog.Logger
	metrics  *metrics.Metrics
	// asTagged are Auto Scaling groups that are selected as if by tag, so that no managed one is rolled.
	asTagged []string
	// kube and dynamic are nil without a cluster.
	kube    kubernetes.Interface
	dynamic dynamic.Interface
}

func (s *session) configure(ctx context.Context, logFormat settings.LogFormat) (context.Context, error) {
	parsed, warnings, err := settings.Parse(s.Env)
	if err != nil {
		return ctx, exit.Usage.Wrap(err)
	}
	if s.settings = parsed; parsed.Namespace == "" {
		own, _ := os.ReadFile(podNamespaceFile) // absent outside a pod
		s.settings.Namespace = cmp.Or(strings.TrimSpace(string(own)), "kube-system")
	}
	s.metrics = metrics.New(buildVersion())

	out, clientLevel := zerolog.SyncWriter(show.EscapedJSON{Out: s.Stderr}), zerolog.InfoLevel
	console := zerolog.ConsoleWriter{
		Out: zerolog.SyncWriter(s.Stderr), NoColor: !show.IsTerminal(s.Stderr) || s.Env["NO_COLOR"] != "", TimeFormat: time.TimeOnly, FormatPrepare: show.PlainFields,
	}
	if logFormat == settings.Console {
		// A command's log is read as it goes by, and its messages say what these fields do.
		console.FieldsExclude, clientLevel = []string{"event", "node", "instance", "zone"}, zerolog.WarnLevel
	}
	if cmp.Or(logFormat, parsed.LogFormat) == settings.Console {
		out = console
	}
	s.log = zerolog.New(out).Level(zerolog.InfoLevel).Hook(zerolog.HookFunc(stamp))
	// client-go logs its routine at V(1) and above, which ROLLER_VERBOSE is not meant to show.
	// In an outage each of its watches complains again and again, which would drown the roller's own lines.
	few := &zerolog.BurstSampler{Burst: 10, Period: time.Minute}
	clientLog := zerologr.New(new(s.log.Level(clientLevel).Sample(few).With().Str("component", "client-go").Logger()))
	if parsed.Verbose {
		s.log = s.log.Level(zerolog.DebugLevel)
	}
	for _, warning := range warnings {
		s.log.Warn().Msg(warning)
	}
	if s.Kube == nil {
		klog.SetLogger(clientLog) // global, so only for a process of our own
	}
	return klog.NewContext(ctx, clientLog), nil
}

// stamp gives milliseconds, which zerolog's own timestamp does only through a global.
func stamp(line *zerolog.Event, _ zerolog.Level, _ string) {
	line.Str(zerolog.TimestampFieldName, time.Now().Format("2006-01-02T15:04:05.000Z07:00"))
}

// connect builds the Kubernetes clients. It makes no call.
func (s *session) connect() error {
	if !s.settings.Kubernetes {
		return nil
	}
	config, err := s.restConfig()
	if err != nil {
		return exit.Usage.Errorf("find the cluster: %w", err)
	}
	config.UserAgent, config.QPS, config.Burst = "zoneroller/"+buildVersion(), 200, 400
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return countingTransport{next, s.metrics} })
	if s.dynamic, err = dynamic.NewForConfig(config); err != nil {
		return exit.Usage.Errorf("connect to the cluster: %w", err)
	}
	if s.kube, err = kubernetes.NewForConfig(config); err != nil {
		return exit.Usage.Errorf("connect to the cluster: %w", err)
	}
	return nil
}

var errNoCluster = errors.New("no cluster is configured: pass --kubeconfig, set KUBECONFIG, or run in a pod")

func (s *session) restConfig() (*rest.Config, error) {
	if s.Kube != nil {
		return rest.CopyConfig(s.Kube), nil
	}
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = s.cluster.kubeconfig
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: s.cluster.context}).ClientConfig()
	switch {
	case clientcmd.IsEmptyConfig(err):
		return nil, errNoCluster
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

func (s *session) records() install.Namespace {
	return install.Namespace{Kube: s.kube, Name: s.settings.Namespace}
}

// user is who the API server takes the caller for, if it says.
func (s *session) user(ctx context.Context) string {
	review, err := s.kube.AuthenticationV1().SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err != nil || review.Status.UserInfo.Username == "" {
		return cmp.Or(s.Env["USER"], "unknown") + " (unverified)"
	}
	return review.Status.UserInfo.Username
}

// knownGroups are those that the service has published, and those that the settings name,
// so that a group can be paused before the service has first seen it. With nothing to check it against, a full ID is trusted.
func (s *session) knownGroups(published []status.Group, names []string) []status.Group {
	known := slices.Clone(published)
	for _, name := range lookup.Split(names) {
		if len(published) == 0 && lookup.IsID(name) {
			known = append(known, status.Group{ID: cloud.GroupID(name)})
		}
	}
	for _, name := range s.settings.ASG {
		known = append(known, status.Group{ID: cloud.ASG.Group(name)})
	}
	for _, name := range lo.Without(s.settings.NodePools, "*") {
		known = append(known, status.Group{ID: cloud.NodePool.Group(name)})
	}
	return known
}
