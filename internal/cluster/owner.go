package cluster

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

func controllerUID(object metav1.Object) types.UID {
	if owner := metav1.GetControllerOfNoCopy(object); owner != nil {
		return owner.UID
	}
	return ""
}

// OwnerOf returns the pod's workload, or the pod itself if it has none that is still there.
// It has the UID, without which kubectl describe does not find an Event.
func (s *State) OwnerOf(pod *Pod) corev1.ObjectReference {
	c, uid := pod.Controller, pod.owner
	key := ownerKey{pod.Namespace, c.Kind, c.Name}
	switch {
	case c.Kind == workersKind:
		c = Controller{appsV1, "Deployment", c.Name}
	case c.is(appsV1, "Deployment") && len(s.deployments[key]) > 0:
		uid = s.deployments[key][0].value.uid
	case c.usesReplicaSets() && c.Kind != "ReplicaSet":
		// The pod's own reference is to its ReplicaSet, whose owner need not be what the pod's labels suggest.
		if sets := s.replicaSets[key]; len(sets) > 0 {
			c, uid = sets[0].value.owner, sets[0].value.ownerUID
		} else {
			uid = ""
		}
	}
	if uid == "" || pod.Mirror {
		c, uid = Controller{"v1", "Pod", pod.Name}, pod.UID
	}
	return corev1.ObjectReference{APIVersion: c.APIVersion, Kind: c.Kind, Namespace: pod.Namespace, Name: c.Name, UID: uid}
}
