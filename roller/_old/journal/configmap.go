package journal

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"zoneroller/cloud"
	"zoneroller/internal/status"
	"zoneroller/internal/stored"
)

// Selector finds the journals among the roller's ConfigMaps.
const Selector = stored.Label + "=" + journalKey

const (
	groupAnnotation  = "zoneroller/group"
	leaderAnnotation = "zoneroller/leader"
	journalKey       = "journal"
	statusKey        = "status"
)

var notInNames = regexp.MustCompile(`[^a-z0-9]+`)

// Name is that of a group's ConfigMap. The Helm chart derives the same, to scope its Role.
func Name(group cloud.GroupID) string {
	readable := notInNames.ReplaceAllString(strings.ToLower(group.Name()), "-")
	readable = strings.Trim(readable[:min(len(readable), 40)], "-")
	sum := sha256.Sum256([]byte(group.Name()))
	return fmt.Sprintf("zoneroller-%s-%s-%x", group.Kind(), readable, sum[:4])
}

// GroupOf returns the group that a ConfigMap is the journal of. A copy under another name is of none.
func GroupOf(object *corev1.ConfigMap) (cloud.GroupID, bool) {
	group := cloud.GroupID(object.Annotations[groupAnnotation])
	return group, object.Name == Name(group)
}

// StatusOf reads what the roller last published beside a journal.
func StatusOf(object *corev1.ConfigMap) (status.Group, error) {
	var shown status.Group
	err := json.Unmarshal([]byte(object.Data[statusKey]), &shown)
	if err := cmp.Or(status.Version.Reads(shown.Version), err); err != nil {
		return status.Group{}, fmt.Errorf("read the status in ConfigMap %s: %w", object.Name, err)
	}
	return shown, nil
}

// EntryOf reads the journal in a ConfigMap.
func EntryOf(object *corev1.ConfigMap) Entry {
	j, err := Decode([]byte(object.Data[journalKey]))
	if err != nil {
		return Entry{Trouble: fmt.Errorf("the journal in ConfigMap %s/%s: %w", object.Namespace, object.Name, err)}
	}
	return Entry{Journal: j}
}

func fill(object *corev1.ConfigMap, j *Journal, shown status.Group) {
	object.Name, shown.Version = Name(shown.ID), status.Version
	metav1.SetMetaDataLabel(&object.ObjectMeta, stored.Label, journalKey)
	metav1.SetMetaDataAnnotation(&object.ObjectMeta, groupAnnotation, string(shown.ID))
	object.Data = map[string]string{journalKey: string(j.Encode()), statusKey: string(lo.Must(json.Marshal(shown)))}
}
