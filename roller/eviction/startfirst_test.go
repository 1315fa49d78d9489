package eviction_test

import (
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"zoneroller/internal/cluster"
	"zoneroller/roller/eviction"
)

func TestOnlyAQuotaIsAReasonToEvictFirst(t *testing.T) {
	for refusal, quota := range map[string]bool{"exceeded quota: pods": true, "denied by a webhook": false} {
		s := startingFirst(t, "web-a")
		s.Pods[0].Release = &cluster.Release{Hash: "1"}
		s.ReplicaSets[0].Status.Conditions = []appsv1.ReplicaSetCondition{
			{Type: appsv1.ReplicaSetReplicaFailure, Status: corev1.ConditionTrue, Reason: "FailedCreate", Message: refusal},
		}
		if got := eviction.OverQuota(s.consent().Workloads, s.Pods[0]); (got != "") != quota {
			t.Errorf("for the refusal %q it gives %q", refusal, got)
		}
	}
}

func TestReleasedPodIsHandedBackBeforeItIsEvictedFirst(t *testing.T) {
	s := startingFirst(t, "web-a")
	s.sends(0, "+web-a")
	pod := s.Pods[0]
	pod.Release = &cluster.Release{Hash: "1"}
	s.drain.State = s.drain.EvictingFirst(s.consent().Workloads, pod.UID)
	if wait := s.sends(time.Minute, "").Wait; wait.Reason != eviction.HandingBack(pod) || len(s.drain.Trips) > 0 {
		t.Errorf("it waits because %q, and follows %d trips", wait, len(s.drain.Trips))
	}
}
