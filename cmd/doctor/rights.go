package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"zoneroller/cloud"
	"zoneroller/internal/leader"
	"zoneroller/internal/orders"
	"zoneroller/roller/journal"
)

const (
	grantRights = "grant them as the chart's roles do"
	askAgain    = time.Second
)

// right is one verb on one resource.
type right struct {
	authorizationv1.ResourceAttributes
}

func (r right) String() string {
	return strings.TrimSpace(r.Verb + " " + strings.TrimSuffix(r.Resource+"/"+r.Subresource, "/") + " " + r.Name)
}

// rights are written as kubectl auth can-i takes them, such as "pods/eviction" and "statefulsets.apps".
type rights []right

func may(verbs string, resources ...string) (all rights) {
	for _, written := range resources {
		qualified, subresource, _ := strings.Cut(written, "/")
		resource, group, _ := strings.Cut(qualified, ".")
		for verb := range strings.FieldsSeq(verbs) {
			all = append(all, right{ResourceAttributes: authorizationv1.ResourceAttributes{
				Verb: verb, Group: group, Resource: resource, Subresource: subresource,
			}})
		}
	}
	return all
}

func (all rights) on(namespace, name string) rights {
	return lo.Map(all, func(r right, _ int) right { r.Namespace, r.Name = namespace, name; return r })
}

func (all rights) String() string {
	return strings.Join(lo.Map(all, func(r right, _ int) string { return r.String() }), ", ")
}

// neededToRead lists what a plan cannot do without.
func (d Doctor) neededToRead() rights {
	s := d.Settings
	all := slices.Concat(
		may("list watch", "nodes", "pods", "namespaces", "persistentvolumeclaims", "persistentvolumes", "poddisruptionbudgets.policy",
			"storageclasses.storage.k8s.io", "csinodes.storage.k8s.io", "volumeattachments.storage.k8s.io", "daemonsets.apps", "statefulsets.apps",
			"replicasets.apps", "deployments.apps", "services",
			"mutatingwebhookconfigurations.admissionregistration.k8s.io", "validatingwebhookconfigurations.admissionregistration.k8s.io"),
		may("list watch", "configmaps").on(s.Namespace, ""),
		may("get", "configmaps").on(s.Namespace, orders.Name),
	)
	if len(s.NodePools) > 0 {
		all = append(all, may("get list watch", "nodepools.karpenter.sh", "nodeclaims.karpenter.sh")...)
	}
	return all
}

// needed lists what the service does in the cluster, under these settings.
func (d Doctor) needed(groups []cloud.Group) rights {
	s := d.Settings
	all := slices.Concat(
		d.neededToRead(),
		may("get patch", "nodes"),
		may("create", "pods/eviction"),
		may("create", "configmaps").on(s.Namespace, ""),
		may("create patch", "events"),
		may("get", "daemonsets.apps", "*.*/scale"),
		may("get update", "configmaps").on(s.Namespace, "zoneroller-history"),
		may("get update", "configmaps").on(s.Namespace, "zoneroller-settings"),
	)
	if s.LeaderElect {
		const leases = "leases.coordination.k8s.io"
		all = slices.Concat(all, may("create", leases).on(s.Namespace, ""), may("get update", leases).on(s.Namespace, leader.LeaseName))
	}
	if s.StartFirst {
		all = append(all, may("patch", "pods")...)
	}
	if len(s.NodePools) > 0 {
		all = append(all, may("create patch delete", "nodeclaims.karpenter.sh")...)
	}
	for _, g := range groups {
		if !g.Unread.Holds() {
			all = append(all, may("get update delete", "configmaps").on(s.Namespace, journal.Name(g.ID))...)
		}
	}
	return all
}

// RequireRights fails if the caller lacks any right in the cluster that a roll needs, and names them all.
func (d Doctor) RequireRights(ctx context.Context, groups []cloud.Group) error {
	if check := d.checkRights(ctx, groups); check.Outcome == Failed {
		return errors.New(check.Message + "; " + check.Remedy)
	}
	return nil
}

// RequireAtStart is RequireRights for the service, which waits for a cluster that does not answer. A dry run needs only to read.
// It returns nil if ctx ends first.
func (d Doctor) RequireAtStart(ctx context.Context) error {
	needed := lo.Ternary(d.Settings.DryRun, d.neededToRead(), d.needed(nil))
	var missing rights
	for first := true; ; first = false {
		denied, unanswered, err := d.lacking(ctx, needed)
		switch missing, needed = append(missing, denied...), unanswered; {
		case err == nil && len(missing) > 0:
			return fmt.Errorf("the service may not %s; %s", missing, grantRights)
		case err == nil || ctx.Err() != nil:
			return nil
		case first:
			utilruntime.HandleErrorWithContext(ctx, err, "Waiting for the cluster to say which rights the service has")
		}
		select {
		case <-ctx.Done():
		case <-time.After(askAgain):
		}
	}
}

// RequireReads fails if the caller cannot list and watch the cluster, which an informer would retry for ever.
// It tries each, so that a plan sends nothing but reads.
func (d Doctor) RequireReads(ctx context.Context) error {
	needed := d.neededToRead()
	answers := inParallel(needed, func(r right) error { return d.tryRead(ctx, r) })
	if denied := lo.Filter(needed, func(_ right, i int) bool { return apierrors.IsForbidden(answers[i]) }); len(denied) > 0 {
		return fmt.Errorf("the caller may not %s; the chart's rbac.planners grants all that it takes to read", denied)
	}
	unanswered, _ := lo.Find(answers, func(err error) bool { return err != nil && !apierrors.IsNotFound(err) })
	return unanswered
}

// tryRead asks for as little as the verb allows. All that the roller reads is of version v1.
func (d Doctor) tryRead(ctx context.Context, r right) error {
	request := d.Kube.CoreV1().RESTClient().Get().AbsPath(lo.Ternary(r.Group == "", "/api/v1", "/apis/"+r.Group+"/v1")).
		SetHeader("Accept", "application/json").NamespaceIfScoped(r.Namespace, r.Namespace != "").Resource(r.Resource)
	const nobody = "zoneroller-probe"
	switch r.Verb {
	case "get":
		request = request.Name(cmp.Or(r.Name, nobody))
	case "watch":
		request = request.Param("watch", "true").Param("resourceVersion", "0").Param("fieldSelector", "metadata.name="+nobody)
	default:
		request = request.Param("limit", "1")
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	answer, err := request.Stream(ctx)
	if err != nil {
		return err
	}
	_ = answer.Close() // its status was all that mattered
	return nil
}

// lacking returns those of the rights that the caller does not have, and those about which the cluster gave no answer.
func (d Doctor) lacking(ctx context.Context, needed rights) (missing, unanswered rights, err error) {
	denied := errors.New("denied")
	answers := inParallel(needed, func(r right) error {
		review, err := d.Kube.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{
			Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &r.ResourceAttributes},
		}, metav1.CreateOptions{})
		if err == nil && !review.Status.Allowed {
			return denied
		}
		return err
	})
	for i, answer := range answers {
		if errors.Is(answer, denied) {
			missing = append(missing, needed[i])
		} else if answer != nil {
			unanswered, err = append(unanswered, needed[i]), answer
		}
	}
	return missing, unanswered, err
}

func (d Doctor) checkRights(ctx context.Context, groups []cloud.Group) Check {
	switch missing, _, err := d.lacking(ctx, d.needed(groups)); {
	case err != nil:
		return aboutRights.failed("the cluster does not answer: %v", err).fix("check the kubeconfig, its context and the network")
	case len(missing) > 0:
		return aboutRights.failed("the caller may not %s", missing).fix(grantRights)
	}
	return aboutRights.passed("the caller has every right that a roll needs")
}
