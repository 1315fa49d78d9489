package world

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	core "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"zoneroller/test/account"
	"zoneroller/test/apiserver"
	"zoneroller/test/kube"
)

// Request is something that the product asks of AWS or Kubernetes.
type Request struct {
	// Replica is nil for a command.
	Replica *Replica
	AWS     bool
	Write   bool
	// Action is an AWS action such as "LaunchInstances", or a method and a resource such as
	// "PATCH nodes" and "POST pods/eviction".
	Action string
	// Object is the name of the Kubernetes object, or the parameters of the AWS call.
	Object string
}

// Fate is what becomes of a request.
type Fate int

// Only Delivered, ReplyLost and Delayed take effect.
const (
	Delivered Fate = iota
	Throttled
	Unavailable
	ReplyLost
	// Delayed arrives after DelayTime, whatever has become of its sender.
	Delayed
)

// DelayTime is long enough for a Lease to change hands.
const DelayTime = 30 * time.Second

var (
	errReset   = errors.New("read: connection reset by peer")
	errRefused = errors.New("dial: connection refused")
)

func (w *World) fate(r Request) Fate {
	w.watchSpinning(r)
	if attempts(r) {
		w.happenings++
	}
	if w.Intercept == nil {
		return Delivered
	}
	fate := w.Intercept(r)
	if fate != Delivered {
		w.active = time.Now()
		w.Note("%s %s", r.Action, [...]string{Throttled: "is throttled", Unavailable: "finds the service down", ReplyLost: "will lose its reply", Delayed: "is delayed"}[fate])
	}
	if fate == Delayed {
		w.Sleep(DelayTime)
	}
	return fate
}

// wrote takes note of a write, which may have changed no more than a record.
func (w *World) wrote(r Request, changed bool) {
	w.Writes++
	w.record("world", fmt.Sprintf("write %d: %s %s", w.Writes, r.Action, r.Object), nil)
	w.judgePace(r, changed)
	for _, see := range w.writes {
		see(r)
	}
	w.poke()
}

// reply drops the response if the sender has died meanwhile, or was not meant to get it.
func (p *process) reply(response *http.Response, fate Fate) (*http.Response, error) {
	if fate == ReplyLost || p.alive.Err() != nil {
		return nil, errors.Join(errReset, response.Body.Close())
	}
	return response, nil
}

// aws stands between a process and the account.
func (p *process) aws(r *http.Request) (*http.Response, error) {
	body, err := apiserver.ReadBody(r)
	if err != nil {
		return nil, err
	}
	call, err := account.ParseRequest(r, body)
	if err != nil {
		return nil, err
	}
	w := p.world
	w.stagger(fmt.Sprint(p.number, call.Encode()))
	w.mu.Lock()
	defer w.mu.Unlock()
	if p.alive.Err() != nil || r.Context().Err() != nil {
		return nil, errors.Join(errRefused, r.Context().Err())
	}
	request := Request{Replica: p.replica, AWS: true, Write: call.Writes(), Action: call.Action, Object: parameters(call)}
	fate := w.fate(request)
	switch fate {
	case Throttled:
		return call.Throttle(), nil
	case Unavailable:
		return call.Refuse(http.StatusServiceUnavailable, account.Error{Code: "ServiceUnavailable", Message: "Service is unavailable"}), nil
	}
	response := w.answer(request, call)
	response.Request = r
	return p.reply(response, fate)
}

func (w *World) answer(request Request, call account.Call) *http.Response {
	if !request.Write {
		return w.AWS.Answer(call)
	}
	before, sizes := w.substance(), lo.Map(w.groups, func(g *Group, _ int) int { return g.Desired })
	response := w.AWS.Answer(call)
	if response.StatusCode != http.StatusOK {
		w.happenings++
		return response
	}
	for n, g := range w.groups {
		if g.Desired > sizes[n] {
			g.judgeGrowth(call.Action)
		}
	}
	w.wrote(request, w.substance() != before)
	return response
}

func parameters(c account.Call) string {
	values := lo.OmitByKeys(c.Values, []string{"Action", "Version"})
	return strings.NewReplacer("&", " ", ".member", "").Replace(values.Encode())
}

// kube stands between a process and the API server. Writes hold the world's lock throughout, so
// that the judge sees the state they act on, and a kill lets no later write through.
func (p *process) kube(r *http.Request) (*http.Response, error) {
	body, err := apiserver.ReadBody(r)
	if err != nil {
		return nil, err
	}
	w, target := p.world, apiserver.ParseTarget(r.URL.Path)
	request := Request{
		Replica: p.replica, Write: r.Method != http.MethodGet, Object: target.Name,
		Action: strings.TrimSuffix(r.Method+" "+target.Resource+"/"+target.Subresource, "/"),
	}
	w.stagger(p.identity(r))
	w.mu.Lock()
	defer w.mu.Unlock()
	if p.alive.Err() != nil || r.Context().Err() != nil || w.apiDown() || p.replica != nil && p.replica.Cut {
		return nil, errors.Join(errRefused, r.Context().Err())
	}
	fate := w.fate(request)
	switch fate {
	case Throttled:
		return apiserver.Refuse(r, apierrors.NewTooManyRequests("Too many requests, please try again later.", 1)), nil
	case Unavailable:
		return apiserver.Refuse(r, apierrors.NewServiceUnavailable("the server is currently unable to handle the request")), nil
	}
	var response *http.Response
	if request.Write {
		response, err = w.write(request, target, withBody(context.WithoutCancel(r.Context()), r, body), body)
	} else {
		response, err = p.read(r)
	}
	if err != nil {
		return nil, err
	}
	return p.reply(response, fate)
}

func withBody(ctx context.Context, r *http.Request, body []byte) *http.Request {
	r = r.WithContext(ctx)
	r.Body = io.NopCloser(bytes.NewReader(body))
	return r
}

// write forwards a write, which is never cut off halfway: an eviction that is would hold its budget
// for two minutes on a real plane.
func (w *World) write(request Request, target apiserver.Target, r *http.Request, body []byte) (*http.Response, error) {
	judge := func() {}
	var before *core.Node
	switch {
	case target.Subresource == "eviction":
		judge = w.weighEviction(target, body)
	case target.Resource == "pods" && r.Method == http.MethodDelete:
		w.Fault("pod %s was deleted without an eviction", target.Name)
	case target.Resource == "nodes":
		before = kube.Nodes.Named(w.plane.fresh(kube.Nodes.Kind), target.Name)
	}
	response, err := w.plane.api().RoundTrip(r)
	switch {
	case err != nil || response.StatusCode >= http.StatusMultipleChoices || target.Resource == "events":
	case target.Resource == accessReviews, target.Resource == nodeClaims.Resource && r.URL.Query().Has("dryRun"): // only questions
	case target.Resource == "leases":
		w.leader = request.Replica
		w.announce()
	case target.Resource == "nodes":
		request.Object += " " + string(body)
		after := kube.Nodes.Named(w.plane.fresh(kube.Nodes.Kind), target.Name)
		w.judgeMarks(before, after)
		w.wrote(request, !slices.Equal(nodeSubstance(before), nodeSubstance(after)))
	default:
		w.wrote(request, target.Resource != "configmaps" && request.Action != "PATCH "+nodeClaims.Resource)
		judge()
	}
	return response, err
}
