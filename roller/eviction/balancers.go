package eviction

import (
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"zoneroller/drain/marks"
	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
)

// Targets are the nodes that load balancers may send traffic to.
type Targets struct {
	Now     time.Time
	Cluster *cluster.State
	// Warmup is how long a new target takes to be registered, and to pass its health checks.
	Warmup time.Duration
	// Stays reports whether a node is not being drained.
	Stays func(*cluster.Node) bool
}

// Needs says why the drained node has to stay in the load balancers. With externalTrafficPolicy Local, they reach
// a pod only through its own node. Of the node's pods, those in leaving move, and the others end with it.
func (t Targets) Needs(d *Drain, leaving []*cluster.Pod) reason.Wait {
	const serves = "node %s stays in the load balancers until the successor of pod %s is Ready"
	for _, trip := range d.Trips {
		if trip.Target && trip.Missing() {
			return reason.Deregistering.Because(serves, d.Node, trip.Key()).Wait()
		}
	}
	warm, _ := t.warmAt(d, nil)
	for _, pod := range t.Cluster.Node(d.Node).Pods {
		for _, service := range t.Cluster.LocalServices(pod) {
			at, found := t.warmAt(d, service)
			switch {
			case !pod.Ready:
			case !pod.Terminating() && slices.Contains(leaving, pod):
				return reason.Deregistering.Because(serves, d.Node, pod.Key()).Wait()
			case !found:
				return reason.Deregistering.Because("node %s is the last target of the Service %s/%s", d.Node, service.Namespace, service.Name).
					Fix("run one of its pods on another node, or label this one %s=true", corev1.LabelNodeExcludeBalancers).Wait()
			default:
				warm = lo.Latest(warm, at)
			}
		}
	}
	if t.Now.Before(warm) {
		return reason.Deregistering.Because("node %s stays in the load balancers until they have had ROLLER_DEREGISTER_DELAY (%s) to take up another",
			d.Node, reason.Span(t.Warmup)).Till(warm)
	}
	return reason.Wait{}
}

// warmAt is when another node has been a target for long enough: of the Service, or of any if that is nil.
func (t Targets) warmAt(d *Drain, service *cluster.Service) (first time.Time, found bool) {
	for _, node := range t.Cluster.Nodes {
		// The node's object is looked into only if it could be the first.
		if found && !node.Since.Add(t.Warmup).Before(first) || node.Name == d.Node || !node.Ready || marks.Excluded(node.Object) || !t.Stays(node) {
			continue
		}
		since, serves := targetSince(node, service)
		if at := since.Add(t.Warmup); serves && (!found || at.Before(first)) {
			first, found = at, true
		}
		if found && !t.Now.Before(first) {
			break
		}
	}
	return first, found
}

func targetSince(node *cluster.Node, service *cluster.Service) (since time.Time, serves bool) {
	if service == nil {
		return node.Since, true
	}
	ready := lo.FilterMap(node.Pods, func(pod *cluster.Pod, _ int) (time.Time, bool) {
		return pod.ReadyChanged, pod.Ready && !pod.Terminating() && service.Selects(pod)
	})
	return lo.Latest(node.Since, lo.Earliest(ready...)), len(ready) > 0
}

// targetWarmsUp keeps the pod of a Service with externalTrafficPolicy Local while its only other targets are too new.
func (p *Pacer) targetWarmsUp(d *Drain, pod *cluster.Pod) reason.Wait {
	if !pod.Ready || d.releases(pod) {
		return reason.Wait{}
	}
	targets := Targets{Now: p.facts.Now, Cluster: p.facts.Cluster, Warmup: d.Consent.Settings.DeregisterDelay, Stays: func(node *cluster.Node) bool { return !node.Cordoned() }}
	for _, service := range p.facts.Cluster.LocalServices(pod) {
		if at, _ := targets.warmAt(d, service); p.facts.Now.Before(at) {
			return reason.Deregistering.Because("pod %s serves until the load balancer of the Service %s has taken up another node", pod.Key(), service.Name).Till(at)
		}
	}
	return reason.Wait{}
}
