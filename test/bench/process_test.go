package bench

import (
	"bytes"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/samber/lo"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"zoneroller/test/account"
	"zoneroller/test/apiserver"
)

// passes can be few, because each pass of a dry run proves every node's drain, and sets off collections of its own.
const passes = 3

// memoryLimits are the chart's, under which the collector is at ease, and one that shows what the process needs.
var memoryLimits = []string{"1GiB", "448MiB"}

// BenchmarkProcess reports the peak resident memory of the real binary, from its start through some passes of a dry run
// in which every node is outdated. Servers before Kubernetes 1.34 mostly cannot stream the first list.
func BenchmarkProcess(b *testing.B) {
	binary := os.Getenv("ZONEROLLER_BINARY")
	if binary == "" || runtime.GOOS != "linux" {
		b.Skip("needs Linux and ZONEROLLER_BINARY, which make bench sets")
	}
	for _, size := range sizes {
		built := sync.OnceValue(func() fleet { return newFleet(size) })
		for _, limit := range memoryLimits {
			for _, streams := range []bool{true, false} {
				b.Run(fmt.Sprintf("limit=%s/streams=%t/nodes=%d", limit, streams, size), func(b *testing.B) {
					f, peak := built(), 0
					for b.Loop() {
						peak = max(peak, peakOf(b, binary, limit, f.api(streams), f.account(b)))
					}
					b.ReportMetric(float64(peak)/1024, "peak-MiB")
				})
			}
		}
	}
}

// peakOf returns kibibytes.
func peakOf(b *testing.B, binary, limit string, api, aws transport) int {
	kubeconfig := filepath.Join(b.TempDir(), "kubeconfig")
	lo.Must0(os.WriteFile(kubeconfig, fmt.Appendf(nil, `{"apiVersion": "v1", "kind": "Config", "current-context": "fleet",
"clusters": [{"name": "fleet", "cluster": {"server": %q}}], "contexts": [{"name": "fleet", "context": {"cluster": "fleet"}}]}`, api.serve(b)), 0o600))
	free := lo.Must(net.Listen("tcp", "127.0.0.1:0"))
	lo.Must0(free.Close())
	endpoint := aws.serve(b)

	var output bytes.Buffer
	roller := exec.CommandContext(b.Context(), binary)
	roller.Stdout, roller.Stderr, roller.Env = &output, &output, []string{
		"KUBECONFIG=" + kubeconfig, "GOMEMLIMIT=" + limit, "ROLLER_HTTP_ADDR=" + free.Addr().String(),
		"ROLLER_ASG_TAGS=team", "ROLLER_DRY_RUN=true", "ROLLER_INTERVAL=1s",
		"AWS_ENDPOINT_URL=" + endpoint, "AWS_ENDPOINT_URL_STS=" + endpoint, "AWS_EC2_METADATA_DISABLED=true",
		"AWS_REGION=" + account.Region, "AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=test",
	}
	lo.Must0(roller.Start())
	stop := sync.OnceFunc(func() { _, _ = roller.Process.Kill(), roller.Wait() })
	defer stop()
	for deadline := time.Now().Add(10 * time.Minute); ; time.Sleep(time.Second) {
		metrics := get("http://" + free.Addr().String() + "/metrics")
		if number(`zoneroller_pass_duration_seconds_count (\d+)`, metrics) >= passes && number(`state="outdated".*} (\d+)`, metrics) > 0 {
			break
		}
		if time.Now().After(deadline) {
			stop()
			b.Fatalf("the roller did not get through %d passes over outdated nodes:\n%.2000s", passes, &output)
		}
	}
	// A child's rusage would include the peak of this process, from before the exec.
	return number(`VmHWM:\s+(\d+)`, lo.Must(os.ReadFile(fmt.Sprintf("/proc/%d/status", roller.Process.Pid))))
}

// get returns nothing while the roller is not listening yet.
func get(url string) []byte {
	response, err := http.Get(url)
	if err != nil {
		return nil
	}
	defer func() { _ = response.Body.Close() }()
	return lo.Must(io.ReadAll(response.Body))
}

func number(pattern string, text []byte) int {
	n, _ := strconv.Atoi(string(lo.LastOrEmpty(regexp.MustCompile(pattern).FindSubmatch(text))))
	return n
}

type transport func(*http.Request) (*http.Response, error)

func (t transport) RoundTrip(r *http.Request) (*http.Response, error) { return t(r) }

func (t transport) serve(b *testing.B) (url string) {
	server := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(*httputil.ProxyRequest) {}, Transport: t, FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0),
	})
	b.Cleanup(server.Close)
	return server.URL
}

func (f fleet) api(streams bool) transport {
	return func(r *http.Request) (*http.Response, error) {
		if path.Base(r.URL.Path) == "selfsubjectaccessreviews" {
			answer := httptest.NewRecorder()
			answer.Header().Set("Content-Type", "application/json")
			_, err := answer.WriteString(`{"apiVersion": "authorization.k8s.io/v1", "kind": "SelfSubjectAccessReview", "status": {"allowed": true}}`)
			return answer.Result(), err
		}
		if !streams && r.URL.Query().Has("sendInitialEvents") {
			return apiserver.Refuse(r, apierrors.NewBadRequest("sendInitialEvents is forbidden for watch unless the WatchList feature gate is enabled")), nil
		}
		return f.RoundTrip(r)
	}
}

// account has the fleet's instances, and a newer version of each group's template.
func (f fleet) account(b *testing.B) transport {
	aws := account.New(&account.Timing{}, observer{b}, 0)
	for first := 0; first < f.size; first += groupSize {
		g := aws.AddGroup(groupName(first), zones)
		for n := first; n < first+groupSize; n++ {
			g.Populate(zoneOf(n))
			g.Instances[n-first].ID = instanceID(n)
		}
		g.Template.Release()
	}
	var mu sync.Mutex
	return func(r *http.Request) (*http.Response, error) {
		body, err := apiserver.ReadBody(r)
		if err != nil {
			return nil, err
		}
		call, err := account.ParseRequest(r, body)
		if err != nil {
			return nil, err
		}
		mu.Lock()
		defer mu.Unlock()
		return aws.Answer(call), nil
	}
}

type observer struct{ *testing.B }

func (observer) Note(string, ...any)      {}
func (o observer) Unmodelled(call string) { o.Errorf("%s is not modelled", call) }

func (o observer) Terminating(i *account.Instance, _ account.Actor) {
	o.Errorf("%s is terminated in a dry run", i.ID)
}
