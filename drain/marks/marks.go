// Package marks says what the roller sets on a node, and which of a node's marks are its own. It makes no call.
package marks

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"reflect"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"zoneroller/cloud"
)

// Annotation holds a node's Record.
const Annotation = "zoneroller/marks"

const (
	recordVersion = 1
	avoidTaint    = "zoneroller/avoid"
	steerTaint    = "zoneroller/steer"
	on            = "true"
)

// Wanted is what the roller wants on a node. The zero value wants nothing.
type Wanted struct {
	Group cloud.GroupID
	// Keep holds the autoscaler off.
	Keep cloud.KeepAnnotation
	// Avoid makes pods prefer other nodes.
	Avoid bool
	// Steer keeps pods off for a moment, softly or firmly.
	Steer  corev1.TaintEffect
	Cordon bool
	// Exclude takes the node out of load balancers.
	Exclude bool
	Memo    Memo
}

func (m Wanted) any() bool {
	return m.Keep != "" || m.Avoid || m.Steer != "" || m.Cordon || m.Exclude || m.Memo.Protected || len(m.Memo.Extras) > 0
}

func (m Wanted) avoid() corev1.TaintEffect {
	return lo.Ternary(m.Avoid, corev1.TaintEffectPreferNoSchedule, "")
}

// Record says which of a node's marks are the roller's. It is a stored format, and changes in the same
// patch as the marks do. The taints need no entry, since their keys say whose they are.
type Record struct {
	Version int `json:"version"`
	// Owner is the roller's namespace, which tells two installations apart.
	Owner string        `json:"owner"`
	Group cloud.GroupID `json:"group,omitempty"`
	// Keep is the annotation that the roller set, and KeepWas the value that it found there.
	Keep     cloud.KeepAnnotation `json:"keep,omitempty"`
	KeepWas  *string              `json:"keepWas,omitempty"`
	Cordon   bool                 `json:"cordon,omitempty"`
	Excluded bool                 `json:"excluded,omitempty"`
	Memo     Memo                 `json:"memo,omitzero"`
}

// Memo is the part of a journal that is copied onto nodes, from which a lost journal is rebuilt.
type Memo struct {
	// Protected is true when the roller protected this node's instance.
	Protected bool        `json:"protected,omitempty"`
	Rebalance *Suspension `json:"rebalance,omitempty"`
	Max       *RaisedMax  `json:"max,omitempty"`
	// Min is the minimum size that a handover has lowered.
	Min cloud.Units `json:"min,omitempty"`
	// ProtectsNew is true while the roller has the group protect each instance at launch.
	ProtectsNew bool `json:"protectsNew,omitempty"`
	// Extras are the instances added to replace this node, or its own when it is a spare.
	Extras []cloud.InstanceID `json:"loans,omitempty"`
}

// Suspension says that the roller suspended AZRebalance, and how far apart the fullest and the emptiest zone were.
type Suspension struct {
	Skew int `json:"skew"`
}

// RaisedMax holds the owners' maximum size, and all that the roller has set.
type RaisedMax struct {
	Original cloud.Units   `json:"original"`
	Values   []cloud.Units `json:"values"`
}

// Read returns the zero value for a node without a record. It fails for one that is corrupt, or a later release's.
func Read(node *corev1.Node) (Record, error) {
	var record Record
	text, ok := node.Annotations[Annotation]
	if !ok {
		return record, nil
	}
	if err := json.Unmarshal([]byte(text), &record); err != nil || record.Version < 1 {
		return Record{}, errors.New("it is corrupt")
	}
	if record.Version > recordVersion {
		return Record{}, fmt.Errorf("it has format %d, where this release knows %d", record.Version, recordVersion)
	}
	return record, nil
}

// Reader is Read for many nodes, most of which have the same record. What it returns is shared.
type Reader map[string]Record

// Read decodes each text once.
func (r Reader) Read(node *corev1.Node) (Record, error) {
	text, marked := node.Annotations[Annotation]
	if record, known := r[text]; known || !marked {
		return record, nil
	}
	record, err := Read(node)
	if err == nil {
		r[text] = record
	}
	return record, err
}

// Of returns the zero value for a node without a readable record: nothing there is known to be the roller's.
func Of(node *corev1.Node) Record {
	record, _ := Read(node)
	return record
}

// Marked reports whether the node has a record or a taint of the roller's.
func Marked(node *corev1.Node) bool {
	_, recorded := node.Annotations[Annotation]
	return recorded || slices.ContainsFunc(node.Spec.Taints, ownTaint)
}

func ownTaint(taint corev1.Taint) bool { return taint.Key == avoidTaint || taint.Key == steerTaint }

// Steered reports whether the node has the steering taint.
func Steered(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == steerTaint })
}

// Excluded reports whether the node is out of load balancers, by anyone's doing.
func Excluded(node *corev1.Node) bool {
	_, ok := node.Labels[corev1.LabelNodeExcludeBalancers]
	return ok
}

// AtLaunch returns the annotations that keep a node from its first moment, with their record.
func AtLaunch(owner string, group cloud.GroupID, keep cloud.KeepAnnotation) map[string]string {
	return lo.FromPtr(Reader{}.Set(&corev1.Node{}, owner, Wanted{Group: group, Keep: keep})).Annotations
}

// Change is a node before and after Set.
type Change struct{ From, To *corev1.Node }

// String names the marks that the node ends with.
func (c Change) String() string {
	record, names := Of(c.To), []string(nil)
	for name, set := range map[string]bool{"keep": record.Keep != "", "cordon": record.Cordon, "exclude": record.Excluded} {
		if set {
			names = append(names, name)
		}
	}
	for _, taint := range c.To.Spec.Taints {
		if ownTaint(taint) {
			names = append(names, path.Base(taint.Key))
		}
	}
	slices.Sort(names)
	return fmt.Sprint("mark ", c.To.Name, " ", names)
}

// Set returns the node with exactly these marks of the owner's and all of anyone else's. It returns nil when the
// node has them already, and when its record cannot be read or is another installation's.
func (r Reader) Set(node *corev1.Node, owner string, want Wanted) *corev1.Node {
	record, err := r.Read(node)
	if err != nil || record.Owner != "" && record.Owner != owner || record.shows(node, want) {
		return nil
	}
	marked := *node
	marked.Annotations = lo.Assign(node.Annotations)
	if want.Exclude || record.Excluded {
		marked.Labels = lo.Assign(node.Labels)
	}
	record.Version, record.Owner, record.Group, record.Memo = recordVersion, owner, want.Group, want.Memo

	record.keep(&marked, want.Keep)
	record.cordon(&marked, want.Cordon)
	record.exclude(&marked, want.Exclude)
	marked.Spec.Taints = withTaint(node.Spec.Taints, avoidTaint, want.avoid())
	marked.Spec.Taints = withTaint(marked.Spec.Taints, steerTaint, want.Steer)
	delete(marked.Annotations, Annotation)
	if want.any() {
		marked.Annotations[Annotation] = string(lo.Must(json.Marshal(record)))
	}

	if marked.Spec.Unschedulable == node.Spec.Unschedulable && slices.Equal(marked.Spec.Taints, node.Spec.Taints) &&
		maps.Equal(marked.Annotations, node.Annotations) && maps.Equal(marked.Labels, node.Labels) {
		return nil
	}
	return &marked
}

// shows reports whether the node of this record has just the marks that are wanted, as most have in most passes.
// That spares a copy of the node, and the encoding of its record.
func (r *Record) shows(node *corev1.Node, want Wanted) bool {
	return want.any() && r.Owner != "" && r.Version == recordVersion && r.Group == want.Group && reflect.DeepEqual(r.Memo, want.Memo) &&
		(r.Keep == "" || r.Keep == want.Keep) && (want.Keep == "" || node.Annotations[string(want.Keep)] == on) &&
		(want.Cordon && node.Spec.Unschedulable || !want.Cordon && !r.Cordon) && (want.Exclude && Excluded(node) || !want.Exclude && !r.Excluded) &&
		hasTaint(node.Spec.Taints, avoidTaint, want.avoid()) && hasTaint(node.Spec.Taints, steerTaint, want.Steer)
}

// hasTaint reports whether withTaint would change nothing.
func hasTaint(taints []corev1.Taint, key string, effect corev1.TaintEffect) bool {
	found := false
	for i := range taints {
		if taints[i].Key == key && taints[i].Effect != effect {
			return false
		}
		found = found || taints[i].Key == key
	}
	return found == (effect != "")
}

func (r *Record) keep(node *corev1.Node, want cloud.KeepAnnotation) {
	if owned := string(r.Keep); owned != "" && r.Keep != want {
		switch {
		case node.Annotations[owned] != on: // someone has changed it since, and that stands
		case r.KeepWas != nil:
			node.Annotations[owned] = *r.KeepWas
		default:
			delete(node.Annotations, owned)
		}
		r.Keep, r.KeepWas = "", nil
	}
	if found, ok := node.Annotations[string(want)]; want != "" && found != on {
		r.Keep, r.KeepWas = want, nil
		if ok {
			r.KeepWas = &found
		}
		node.Annotations[string(want)] = on
	}
}

func (r *Record) cordon(node *corev1.Node, want bool) {
	switch {
	case want && !node.Spec.Unschedulable:
		r.Cordon, node.Spec.Unschedulable = true, true
	case !want && r.Cordon:
		r.Cordon, node.Spec.Unschedulable = false, false
	}
}

func (r *Record) exclude(node *corev1.Node, want bool) {
	switch {
	case want && !Excluded(node):
		r.Excluded, node.Labels[corev1.LabelNodeExcludeBalancers] = true, on
	case !want && r.Excluded:
		r.Excluded = false
		delete(node.Labels, corev1.LabelNodeExcludeBalancers)
	}
}

// withTaint gives the key this effect, or with the empty effect removes it.
func withTaint(taints []corev1.Taint, key string, effect corev1.TaintEffect) []corev1.Taint {
	others := lo.Reject(taints, func(t corev1.Taint, _ int) bool { return t.Key == key && t.Effect != effect })
	if effect == "" || slices.ContainsFunc(others, func(t corev1.Taint) bool { return t.Key == key }) {
		return others
	}
	return append(others, corev1.Taint{Key: key, Effect: effect})
}
