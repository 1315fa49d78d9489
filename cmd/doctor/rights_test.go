package doctor

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	typed "k8s.io/client-go/kubernetes/typed/authorization/v1"
	"k8s.io/client-go/kubernetes/typed/authorization/v1/fake"
	clienttesting "k8s.io/client-go/testing"

	"zoneroller/internal/settings"
)

// reviewer is a cluster that answers access reviews, and nothing else.
type reviewer struct {
	kubernetes.Interface
	*clienttesting.Fake
}

func (r reviewer) AuthorizationV1() typed.AuthorizationV1Interface {
	return &fake.FakeAuthorizationV1{Fake: r.Fake}
}

func TestRequireAtStart(t *testing.T) {
	const remedy = "; " + grantRights
	for name, c := range map[string]struct {
		settings settings.Settings
		denied   []string
		outage   time.Duration
		want     string
	}{
		"all granted": {want: "<nil>"},
		"every missing right is named": {
			settings: settings.Settings{StartFirst: true}, denied: []string{"patch pods", "watch replicasets", "create events", "get */scale"},
			want: "the service may not watch replicasets, create events, get */scale, patch pods" + remedy,
		},
		"no pod is patched without start before stop": {denied: []string{"patch pods"}, want: "<nil>"},
		"a dry run only reads": {
			settings: settings.Settings{DryRun: true}, denied: []string{"patch nodes", "list services"}, want: "the service may not list services" + remedy,
		},
		"an outage is waited out": {denied: []string{"patch nodes"}, outage: 2 * askAgain, want: "the service may not patch nodes" + remedy},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				client, began := reviewer{Fake: &clienttesting.Fake{}}, time.Now()
				client.PrependReactor("create", "*", func(action clienttesting.Action) (bool, runtime.Object, error) {
					if time.Since(began) < c.outage {
						return true, nil, errors.New("connection refused")
					}
					review := action.(clienttesting.CreateAction).GetObject().(*authorizationv1.SelfSubjectAccessReview)
					review.Status.Allowed = !slices.Contains(c.denied, right{*review.Spec.ResourceAttributes}.String())
					return true, review, nil
				})
				if got := fmt.Sprint(Doctor{Settings: c.settings, Kube: client}.RequireAtStart(t.Context())); got != c.want {
					t.Errorf("got  %s\nwant %s", got, c.want)
				}
			})
		})
	}
}
