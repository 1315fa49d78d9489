package world

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/samber/lo"
	authorization "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"zoneroller/test/account"
	"zoneroller/test/apiserver"
)

// rights are the product's on the embedded plane. The zero value allows everything.
type rights struct {
	mu     sync.Mutex // reads do not hold the world's lock
	denied []string   // "verb resource", or an IAM action
}

// Deny answers 403 to a verb on a resource, such as "create" on "pods/eviction", until lift is called.
// It is for the embedded plane, and ends no watch that is open.
func (w *World) Deny(verb, resource string) (lift func()) { return w.deny(verb + " " + resource) }

// DenyAWS is Deny for an IAM action, such as "autoscaling:SetDesiredCapacity".
func (w *World) DenyAWS(action string) (lift func()) { return w.deny(action) }

func (w *World) deny(right string) (lift func()) {
	r := &w.plane.(*embedded).rights
	w.Note("the roller loses the right %s", right)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.denied = append(r.denied, right)
	return func() {
		w.Note("the roller regains the right %s", right)
		r.mu.Lock()
		defer r.mu.Unlock()
		r.denied = lo.Without(r.denied, right)
	}
}

func (r *rights) lacks(right string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Contains(r.denied, right)
}

// access is a request in RBAC's terms.
type access struct{ verb, group, resource, namespace, name string }

func accessOf(r *http.Request) access {
	t := apiserver.ParseTarget(r.URL.Path)
	a := access{verb: strings.ToLower(r.Method), resource: path.Join(t.Resource, t.Subresource), namespace: t.Namespace, name: t.Name}
	if groupVersion, grouped := strings.CutPrefix(t.Root, "/apis/"); grouped {
		a.group = path.Dir(groupVersion)
	}
	switch {
	case r.Method == http.MethodPost:
		a.verb = "create"
	case r.Method == http.MethodPut:
		a.verb = "update"
	case r.URL.Query().Get("watch") == "true":
		a.verb = "watch"
	case r.Method == http.MethodGet && t.Name == "":
		a.verb = "list"
	}
	return a
}

// check words a refusal as the API server does. Discovery is open to all.
func (r *rights) check(request *http.Request) error {
	a := accessOf(request)
	if a.resource == "" || !r.lacks(a.verb+" "+a.resource) {
		return nil
	}
	scope := "at the cluster scope"
	if a.namespace != "" {
		scope = fmt.Sprintf("in the namespace %q", a.namespace)
	}
	resource, _, _ := strings.Cut(a.resource, "/")
	//nolint:staticcheck // The capital letter is the API server's.
	return apierrors.NewForbidden(schema.GroupResource{Group: a.group, Resource: resource}, a.name, fmt.Errorf(
		`User "system:serviceaccount:kube-system:zoneroller" cannot %s resource %q in API group %q %s`, a.verb, a.resource, a.group, scope))
}

const accessReviews = "selfsubjectaccessreviews"

// review answers a SelfSubjectAccessReview, which is open to all.
func (r *rights) review(request *http.Request) (*http.Response, error) {
	var review authorization.SelfSubjectAccessReview
	body, err := apiserver.ReadBody(request)
	if err = errors.Join(err, apiserver.Decode(body, &review)); err != nil {
		return nil, err
	}
	asked := review.Spec.ResourceAttributes
	review.Status.Allowed = !r.lacks(asked.Verb + " " + path.Join(asked.Resource, asked.Subresource))
	answer := httptest.NewRecorder()
	answer.Header().Set("Content-Type", "application/json")
	err = json.NewEncoder(answer).Encode(review)
	return answer.Result(), err
}

// underIAM refuses the calls that DenyAWS names, and passes the others on.
func (p *embedded) underIAM(next transport) transport {
	return func(r *http.Request) (*http.Response, error) {
		body, err := apiserver.ReadBody(r)
		if err != nil {
			return nil, err
		}
		call, err := account.ParseCall(body)
		action := call.Service() + ":" + call.Action
		if err != nil || !p.rights.lacks(action) {
			return next(withBody(r.Context(), r, body))
		}
		p.world.mu.Lock()
		p.world.happenings++ // a try that is refused has an outcome worth recording
		p.world.mu.Unlock()
		refusal := account.Error{Code: "AccessDenied", Message: "User: zoneroller is not authorized to perform: " + action}
		if call.Service() == "ec2" {
			refusal.Code = "UnauthorizedOperation"
		}
		response := call.Refuse(http.StatusForbidden, refusal)
		response.Request = r
		return response, nil
	}
}
