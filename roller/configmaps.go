package roller

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"zoneroller/cloud"
	"zoneroller/internal/cluster"
	"zoneroller/internal/status"
	"zoneroller/roller/journal"
)

const leaderAnnotation = "zoneroller/leader"

// configMaps keeps each journal in a ConfigMap.
//
// A stale leader cannot overwrite one: every write names the version that it replaces, a new leader
// changes that version before it acts, and nobody learns a new version without confirming the Lease.
type configMaps struct {
	client  typedcorev1.ConfigMapInterface
	watched func() []*corev1.ConfigMap
	leader  journal.Leader

	held map[cloud.GroupID]*held
	// doubt forces a live read: at the start, and after any write whose outcome is not known.
	doubt bool
}

type held struct {
	journal.Entry
	// object is nil after someone has deleted it.
	object *corev1.ConfigMap
	// watched is set once the informer has shown the object, after which its absence means something.
	watched bool
}

// newConfigMaps takes an informer's view of the ConfigMaps, by which it notices other writers.
func newConfigMaps(client typedcorev1.ConfigMapInterface, watched func() []*corev1.ConfigMap, leader journal.Leader) *configMaps {
	return &configMaps{client: client, watched: watched, leader: leader, held: map[cloud.GroupID]*held{}, doubt: true}
}

// Load returns every journal in the namespace.
func (c *configMaps) Load(ctx context.Context, _ []cloud.GroupID) (map[cloud.GroupID]journal.Entry, error) {
	c.doubt = c.doubt || c.touched()
	if c.doubt {
		if err := c.reload(ctx); err != nil {
			return nil, fmt.Errorf("load the journals: %w", err)
		}
		c.doubt = false
	}
	entries := map[cloud.GroupID]journal.Entry{}
	for group, h := range c.held {
		entries[group] = h.Entry
	}
	return entries, nil
}

// touched reports whether the informer shows a write or a deletion that was not this process's.
func (c *configMaps) touched() bool {
	shown := map[cloud.GroupID]*corev1.ConfigMap{}
	for _, object := range c.watched() {
		if group, ok := journal.GroupOf(object); ok {
			shown[group] = object
		}
	}
	for group, h := range c.held {
		switch object := shown[group]; {
		case h.object == nil:
		case object == nil && h.watched, object != nil && cluster.Newer(object.ResourceVersion, h.object.ResourceVersion):
			return true
		case object != nil && object.UID == h.object.UID:
			h.watched = true
		}
	}
	return false
}

// list reads the Lease afterwards, so that what was listed cannot be a successor's.
func (c *configMaps) list(ctx context.Context) ([]corev1.ConfigMap, error) {
	list, err := c.client.List(ctx, metav1.ListOptions{LabelSelector: journal.Selector})
	if err == nil && c.leader.Confirm != nil {
		err = c.leader.Confirm(ctx)
	}
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

func (c *configMaps) reload(ctx context.Context) error {
	stored, err := c.list(ctx)
	if err != nil {
		return err
	}
	found := map[cloud.GroupID]*held{}
	for i := range stored {
		if group, ok := journal.GroupOf(&stored[i]); ok {
			object, err := c.claim(ctx, &stored[i])
			if err != nil {
				return err
			}
			found[group] = &held{Entry: journal.EntryOf(object), object: object}
		}
	}
	for group, before := range c.held {
		// What this process remembers is as good as what was lost.
		switch now := found[group]; {
		case before.Journal == nil:
		case now == nil:
			found[group] = &held{Entry: journal.Entry{Journal: before.Journal, Trouble: fmt.Errorf("the journal's ConfigMap %s was deleted", journal.Name(group))}}
		case now.Trouble != nil && !now.TooNew():
			now.Journal = before.Journal
		case now.Journal != nil && now.Journal.Roll.LastProgress.Before(before.Journal.Roll.LastProgress):
			now.Entry = journal.Entry{Journal: before.Journal, Trouble: fmt.Errorf("the journal's ConfigMap %s was overwritten with an earlier one", journal.Name(group))}
		}
	}
	c.held = found
	return nil
}

func (c *configMaps) claim(ctx context.Context, object *corev1.ConfigMap) (*corev1.ConfigMap, error) {
	if c.leader.Name == "" || object.Annotations[leaderAnnotation] == c.leader.Name {
		return object, nil
	}
	metav1.SetMetaDataAnnotation(&object.ObjectMeta, leaderAnnotation, c.leader.Name)
	claimed, err := c.client.Update(ctx, object, metav1.UpdateOptions{})
	if apierrors.IsForbidden(err) {
		return object, nil // no replica can write it, which its own group will report
	}
	return claimed, err
}

// Save writes the journal and the status together.
func (c *configMaps) Save(ctx context.Context, j *journal.Journal, shown status.Group) (bool, error) {
	before, object := c.held[shown.ID], &corev1.ConfigMap{}
	exists := before != nil && before.object != nil
	if exists {
		object = before.object.DeepCopy()
	}
	if journal.Fill(object, j, shown); exists && maps.Equal(object.Data, before.object.Data) {
		return false, nil
	}
	var stored *corev1.ConfigMap
	var err error
	if exists {
		stored, err = c.client.Update(ctx, object, metav1.UpdateOptions{})
	} else {
		stored, err = c.create(ctx, object)
	}
	if err != nil {
		if stored = c.landed(ctx, object); stored == nil {
			c.doubt = true
			return false, fmt.Errorf("write the journal %s: %w", journal.Name(shown.ID), err)
		}
	}
	c.held[shown.ID] = &held{Entry: journal.Entry{Journal: j.Clone()}, object: stored, watched: exists && before.watched}
	return true, nil
}

// landed returns the stored object if a write took effect although its reply was lost.
// Otherwise the actions that it announces would not be sent, and then be waited for.
func (c *configMaps) landed(ctx context.Context, sent *corev1.ConfigMap) *corev1.ConfigMap {
	stored, _ := c.list(ctx)
	i := slices.IndexFunc(stored, func(o corev1.ConfigMap) bool { return o.Name == sent.Name && maps.Equal(o.Data, sent.Data) })
	if i < 0 {
		return nil
	}
	return &stored[i]
}

// create has no version to fence it, so it confirms the Lease.
func (c *configMaps) create(ctx context.Context, object *corev1.ConfigMap) (*corev1.ConfigMap, error) {
	if c.leader.Confirm != nil {
		if err := c.leader.Confirm(ctx); err != nil {
			return nil, err
		}
		metav1.SetMetaDataAnnotation(&object.ObjectMeta, leaderAnnotation, c.leader.Name)
	}
	return c.client.Create(ctx, object, metav1.CreateOptions{})
}

// Delete removes a group's ConfigMap.
func (c *configMaps) Delete(ctx context.Context, group cloud.GroupID) error {
	h := c.held[group]
	if delete(c.held, group); h == nil || h.object == nil {
		return nil
	}
	err := c.client.Delete(ctx, h.object.Name, *metav1.NewRVDeletionPrecondition(h.object.ResourceVersion))
	if err != nil && !apierrors.IsNotFound(err) {
		c.doubt = true
		return fmt.Errorf("delete the journal %s: %w", h.object.Name, err)
	}
	return nil
}
