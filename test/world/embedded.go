package world

import (
	"context"
	"errors"
	"fmt"
	"math/rand"
	"net/http"
	"sync/atomic"
	"testing"
	"testing/cryptotest"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	core "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/rest"

	"zoneroller/cmd/cli"
	"zoneroller/test/account"
	"zoneroller/test/apiserver"
	"zoneroller/test/controllers"
	"zoneroller/test/kube"
)

func init() {
	// The second default handler paces errors from a reading of the real clock at start-up, and so
	// would sleep for decades on virtual time.
	utilruntime.ErrorHandlers = utilruntime.ErrorHandlers[:1]
}

// Program is the product, or a stand-in that misbehaves on purpose.
type Program func(context.Context, cli.Process) int

type embedded struct {
	*apiserver.Server
	world    *World
	program  Program
	dirty    atomic.Bool
	webhooks []func(*core.Pod) string
	rights   rights
}

// Embedded plays a scenario on the control plane that lives in this process, on real time and compressed.
func Embedded(program Program, scenario func(*World)) Outcome {
	w := newWorld(0)
	w.Compress()
	return w.embed(program, scenario)
}

func (w *World) embed(program Program, scenario func(*World)) Outcome {
	p := &embedded{world: w, program: program}
	p.Server = apiserver.New(func(k *kube.Kind) {
		if k != kube.Leases.Kind && k != kube.Events.Kind {
			p.dirty.Store(true)
			w.poke()
		}
	})
	for _, name := range []string{Namespace, RollerNamespace} {
		kube.Namespaces.Create(p, &core.Namespace{ObjectMeta: meta.ObjectMeta{Name: name, Labels: map[string]string{core.LabelMetadataName: name}}})
	}
	return w.run(p, scenario)
}

// Virtual plays it on virtual time, with the timings of a real cluster. A goroutine that the program leaks fails the test.
func Virtual(t *testing.T, program Program, scenario func(*World)) Outcome {
	return virtual(t, 0, program, scenario)
}

// Seeded is Virtual for a play that repeats exactly. It also seeds the jitter of the AWS SDK and of client-go, which is
// the whole process's, so the test must not be parallel, and its package needs the directive go:debug randseednop=0.
func Seeded(t *testing.T, seed uint64, program Program, scenario func(*World)) Outcome {
	cryptotest.SetGlobalRandom(t, seed)
	rand.Seed(int64(seed)) //nolint:staticcheck // client-go draws from the global source
	return virtual(t, seed, program, scenario)
}

func virtual(t *testing.T, seed uint64, program Program, scenario func(*World)) (outcome Outcome) {
	var w *World
	synctest.Test(t, func(*testing.T) {
		w = newWorld(0)
		w.virtual, w.seed = true, seed
		outcome = w.embed(program, scenario)
		time.Sleep(5 * time.Minute) // libraries may be asleep between retries, and the bubble must end empty
	})
	// cobra's table of completions keeps every command that was ever run, and through it these two.
	*w.plane.(*embedded) = embedded{}
	*w = World{}
	return outcome
}

// Serve adds custom resources to the embedded API server.
func (w *World) Serve(kinds ...*kube.Kind) { w.plane.(*embedded).Serve(kinds...) }

func (p *embedded) reconcile() bool {
	if !p.dirty.Swap(false) {
		return false
	}
	controllers.Reconcile(p)
	return true
}

func (p *embedded) fresh(...*kube.Kind) kube.View { return p }
func (p *embedded) api() http.RoundTripper        { return transport(p.admitted) }

func (p *embedded) admit(review func(*core.Pod) string) { p.webhooks = append(p.webhooks, review) }

// admitted puts an eviction to the webhooks, and any request to RBAC, before the API server sees it.
func (p *embedded) admitted(r *http.Request) (*http.Response, error) {
	if apiserver.ParseTarget(r.URL.Path).Resource == accessReviews {
		return p.rights.review(r)
	}
	if err := p.rights.check(r); err != nil {
		return apiserver.Refuse(r, err), nil
	}
	t := apiserver.ParseTarget(r.URL.Path)
	if pod := kube.Pods.Get(p, t.Namespace, t.Name); t.Subresource == "eviction" && pod != nil {
		for _, review := range p.webhooks {
			if message := review(pod); message != "" {
				return apiserver.Refuse(r, &apierrors.StatusError{ErrStatus: denial(`admission webhook "` + webhookName + `" denied the request: ` + message)}), nil
			}
		}
	}
	return p.RoundTrip(r)
}

const webhookName = "evictions.example.com"

func denial(message string) meta.Status {
	return meta.Status{Status: meta.StatusFailure, Code: http.StatusInternalServerError, Message: message}
}

func (p *embedded) execute(ctx context.Context, proc *process) int {
	p.world.stagger(fmt.Sprint("process ", proc.number))
	return p.program(ctx, cli.Process{
		Args: proc.args, Env: proc.env, Stdout: proc.stdout, Stderr: proc.stderr,
		Kube: &rest.Config{
			Host: "http://kubernetes.invalid", Transport: transport(proc.kube), QPS: -1,
			ContentConfig: rest.ContentConfig{ContentType: runtime.ContentTypeProtobuf},
		},
		AWS: &aws.Config{
			Region: account.Region, BaseEndpoint: new("http://aws.invalid"),
			Credentials: aws.AnonymousCredentials{}, HTTPClient: p.underIAM(proc.aws),
		},
		Transport: transport(p.web),
		Endpoint:  func(h http.Handler) { proc.endpoint.Store(&h) },
	})
}

func (p *embedded) web(r *http.Request) (*http.Response, error) {
	p.world.mu.Lock()
	web := p.world.Web
	p.world.mu.Unlock()
	if web == nil {
		return nil, errors.New("the scenario has no web server")
	}
	return web.RoundTrip(r)
}

// transport is a function as both net/http and the AWS SDK want it.
type transport func(*http.Request) (*http.Response, error)

func (t transport) RoundTrip(r *http.Request) (*http.Response, error) { return t(r) }
func (t transport) Do(r *http.Request) (*http.Response, error)        { return t(r) }
