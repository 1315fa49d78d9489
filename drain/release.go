package drain

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/samber/lo"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/internal/cluster"
)

// podPatch is a merge patch of a pod's metadata, in which nil removes a key.
type podPatch struct {
	UID             types.UID          `json:"uid"`
	ResourceVersion string             `json:"resourceVersion,omitempty"`
	Labels          map[string]*string `json:"labels"`
	Annotations     map[string]*string `json:"annotations"`
}

// Release takes a pod from its ReplicaSet, which then starts a successor. The same patch records that, and guards
// the pod from pruning. It is safe to repeat.
func (d Drainer) Release(ctx context.Context, pod *cluster.Pod, owner string) error {
	guards := pod.PruneGuards()
	record := lo.Must(json.Marshal(cluster.Release{
		Version: cluster.ReleaseVersion, Owner: owner, Deployment: pod.Controller.Name, Hash: pod.Labels[cluster.HashLabel],
		Since: time.Now().UTC().Truncate(time.Second), Replaced: lo.MapValues(guards, func(_, key string) string { return pod.Annotations[key] }),
	}))
	guards[cluster.ReleasedAnnotation] = string(record)
	return d.patchPod(ctx, "release", pod, podPatch{Labels: map[string]*string{cluster.HashLabel: nil}, Annotations: patchOf(guards)})
}

// Restore undoes Release, unless the pod has changed since it was read.
func (d Drainer) Restore(ctx context.Context, pod *cluster.Pod) error {
	return d.patchPod(ctx, "restore", pod, podPatch{
		ResourceVersion: pod.ResourceVersion, Labels: map[string]*string{cluster.HashLabel: &pod.Release.Hash},
		Annotations: patchOf(lo.Assign(pod.Release.Replaced, map[string]string{cluster.ReleasedAnnotation: ""})),
	})
}

// patchOf removes the keys whose value is empty.
func patchOf(values map[string]string) map[string]*string {
	return lo.MapValues(values, func(value, _ string) *string { return lo.EmptyableToPtr(value) })
}

func (d Drainer) patchPod(ctx context.Context, verb string, pod *cluster.Pod, patch podPatch) error {
	patch.UID = pod.UID
	body := lo.Must(json.Marshal(map[string]podPatch{"metadata": patch}))
	_, err := d.Client.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.MergePatchType, body, metav1.PatchOptions{})
	switch {
	case err == nil, apierrors.IsNotFound(err):
		return nil
	case apierrors.IsForbidden(err), byAdmission.MatchString(err.Error()):
		err = &RefusedError{Message: err.Error()}
	case apierrors.IsConflict(err):
		err = ErrStale
	}
	return fmt.Errorf("%s pod %s: %w", verb, pod.Key(), err)
}
