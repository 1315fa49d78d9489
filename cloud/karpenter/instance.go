package karpenter

import (
	"cmp"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
)

const (
	// launchTimeout is short because a claim without a provider ID pauses Karpenter for the whole cluster.
	launchTimeout = 45 * time.Second
	templateDrift = "NodePoolDrifted"
)

func (m member) instance(pool knownPool) cloud.Instance {
	code, failure := m.failure()
	born, expires := m.life()
	return cloud.Instance{
		ID:           cloud.InstanceID(m.Name),
		Machine:      cluster.MachineOf(m.Status.ProviderID),
		Zone:         cluster.Zone(m.zone()),
		State:        m.state(),
		Weight:       1,
		Healthy:      failure == "",
		Drift:        m.drift(pool),
		Born:         born,
		Expires:      expires,
		LaunchMarked: m.launchMarked() && !m.cleared,
		Failure:      failure,
		FailureCode:  code,
	}
}

func (m member) state() cloud.State {
	switch {
	case m.deleting(), m.Status.Conditions.holds("DisruptionReason"):
		return cloud.Leaving
	case m.Status.Conditions.holds("Initialized"):
		return cloud.InService
	}
	return cloud.Pending
}

func (m member) failure() (reason.Code, string) {
	if !m.ours() || m.launched() || m.deleted {
		return "", ""
	}
	// While Karpenter retries a launch the condition stays Unknown, and only its reason tells.
	launch := m.Status.Conditions.get("Launched")
	switch {
	case launch.Status == metav1.ConditionFalse,
		launch.Status == metav1.ConditionUnknown && launch.Reason != "" && launch.Reason != "AwaitingReconciliation":
		return reason.LaunchFailed, fmt.Sprintf("Karpenter could not launch NodeClaim %s in %s: %s: %s", m.Name, m.zone(), launch.Reason, launch.Message)
	case m.deleting():
		return reason.NoCapacity, fmt.Sprintf("NodeClaim %s was deleted before it launched, as Karpenter does when %s has no capacity for it, "+
			"no instance type of the pool is large enough, or the NodeClass is not ready", m.Name, m.zone())
	case time.Since(cmp.Or(m.created, m.CreationTimestamp.Time)) >= launchTimeout:
		return reason.LaunchFailed, fmt.Sprintf("Karpenter did not launch NodeClaim %s in %s within %s", m.Name, m.zone(), launchTimeout)
	}
	return "", ""
}

// drift follows the Drifted condition, except where the hashes show that it lags behind a change to the pool.
func (m member) drift(pool knownPool) string {
	have, want := m.Annotations[hashAnnotation], pool.Annotations[hashAnnotation]
	hashed := have != "" && want != "" && m.Annotations[hashVersionAnnotation] == pool.Annotations[hashVersionAnnotation]
	drifted := m.Status.Conditions.get("Drifted")
	marked := drifted.Status == metav1.ConditionTrue
	switch {
	// A claim younger than the hash that is known here may come from a newer one, so only Karpenter can judge it.
	case hashed && have != want && (marked || m.CreationTimestamp.Time.Before(pool.hashSeen)):
		return fmt.Sprintf("NodePool template %s, wants %s", shortHash(have), shortHash(want))
	case !marked, hashed && drifted.Reason == templateDrift:
		return ""
	}
	return "Karpenter reports " + cmp.Or(drifted.Reason, "drift")
}

func shortHash(hash string) string { return hash[:min(len(hash), 8)] }
