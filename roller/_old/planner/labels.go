package planner

import (
	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
	"zoneroller/roller/placement"
)

// missingLabel names a label that the pod selects on, and that a replacement has shown the revision not to give.
// Another launch would show the same.
func (s *step) missingLabel(pod *cluster.Pod) reason.Reason {
	m := lo.FirstOrEmpty(s.replacements())
	if m == nil || m.node == nil || pod.Node != s.Node || placement.CouldTake(s.group.cluster, m.node, pod) {
		return reason.Reason{}
	}
	for _, key := range selectedKeys(pod) {
		if value, here := s.old.node.Object.Labels[key]; here && m.node.Object.Labels[key] != value && !setByKubelet(key) {
			return reason.NoDestination.Because("pod %s selects on the label %s=%s, which %s has, and a new node of %s has not", pod.Key(), key, value, s, s.source.ID).
				Fix("have the group set that label, put it on an up-to-date node, or take it out of the pod's selector")
		}
	}
	return reason.Reason{}
}

// foundLabel reports whether the pod that such a setback is about now has an up-to-date node to go to.
func (m *member) foundLabel(uid types.UID) bool {
	pod, found := lo.Find(m.load().pods, func(pod *cluster.Pod) bool { return pod.UID == uid })
	if !found || m.keepsGetting(uid) {
		return false
	}
	p := m.group.pass
	_, refusal := p.placement().Try(placement.Drain{Node: m.node, Pods: []*cluster.Pod{pod}, Rank: p.rankUpToDate})
	return refusal == nil
}
