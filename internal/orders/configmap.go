package orders

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/samber/lo"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/retry"
	strictjson "sigs.k8s.io/json"

	"zoneroller/internal/stored"
)

// Name is that of the ConfigMap.
const Name = "zoneroller-orders"

// Version is the format that this release writes.
const Version stored.Version = 2

const dataKey = "orders"

// ErrUnreadable marks orders that a person has to repair.
var ErrUnreadable = errors.New("the orders in ConfigMap " + Name + " cannot be read")

// Decode reads the ConfigMap. One that is missing (nil) or empty holds no orders.
func Decode(object *corev1.ConfigMap) (Orders, error) {
	o, err := decode(object)
	o.dateMoves()
	return o, err
}

func decode(object *corev1.ConfigMap) (Orders, error) {
	var o Orders
	if object == nil || object.Data[dataKey] == "" {
		return o, nil
	}
	// A later format may give a field another type, and is then the better explanation.
	err := json.Unmarshal([]byte(object.Data[dataKey]), &o)
	if err := cmp.Or(Version.Reads(o.Version), err); err != nil {
		return Orders{}, fmt.Errorf("%w: %w", ErrUnreadable, err)
	}
	for _, order := range append(slices.Collect(maps.Values(o.Groups)), o.All) {
		if !slices.Contains([]Mode{"", Run, Pause, Abort}, order.Mode) {
			return Orders{}, fmt.Errorf("%w: they have the unknown mode %q", ErrUnreadable, order.Mode)
		}
	}
	o.Unknown = unknownFields(object.Data[dataKey])
	return o, nil
}

// dateMoves takes from the log what format 1 did not keep with a move.
func (o *Orders) dateMoves() {
	for _, given := range slices.Backward(o.Log) {
		for _, group := range given.Groups {
			if order := o.Groups[group]; given.With != "" && order.ReplaceWith == given.With && order.CreatedBy.IsZero() {
				o.Change(group, func(order *Order) { order.CreatedBy = given.At })
			}
		}
	}
}

func unknownFields(text string) (paths []string) {
	complaints, _ := strictjson.UnmarshalStrict([]byte(text), new(Orders), strictjson.DisallowUnknownFields) // it has been read once
	for _, complaint := range complaints {
		if field, ok := errors.AsType[strictjson.FieldError](complaint); ok {
			paths = append(paths, field.FieldPath())
		}
	}
	return paths
}

// rewrite applies the edit to the stored text as a patch, so that fields of a later release stay.
func rewrite(object *corev1.ConfigMap, edit func(*Orders)) (string, error) {
	o, err := decode(object)
	if err != nil {
		return "", err
	}
	before := lo.Must(json.Marshal(o))
	edit(&o)
	patch, err := jsonpatch.CreateMergePatch(before, lo.Must(json.Marshal(o)))
	if err != nil {
		return "", fmt.Errorf("edit the orders: %w", err)
	}
	text, err := jsonpatch.MergePatch([]byte(cmp.Or(object.Data[dataKey], "{}")), patch)
	if err != nil {
		return "", fmt.Errorf("edit the orders: %w", err)
	}
	return string(text), nil
}

// Fetch reads the ConfigMap live. It returns nil when there is none.
func Fetch(ctx context.Context, client typedcorev1.ConfigMapInterface) (*corev1.ConfigMap, error) {
	object, err := client.Get(ctx, Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("read the orders: %w", err)
	}
	return object, nil
}

// Give edits the orders, again if someone else did so in between.
func Give(ctx context.Context, client typedcorev1.ConfigMapInterface, edit func(*Orders)) error {
	return write(ctx, client, func(o *Orders) {
		o.Version = Version
		o.dateMoves()
		edit(o)
	})
}

// Ask raises Asked above both its value and another, and returns it. A question is no order, so the format stays.
func Ask(ctx context.Context, client typedcorev1.ConfigMapInterface, above int) (question int, err error) {
	err = write(ctx, client, func(o *Orders) {
		question = max(o.Asked, above) + 1
		o.Version, o.Asked = max(o.Version, 1), question
	})
	return question, err
}

func write(ctx context.Context, client typedcorev1.ConfigMapInterface, edit func(*Orders)) error {
	raced := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	return retry.OnError(retry.DefaultRetry, raced, func() error {
		found, err := Fetch(ctx, client)
		if err != nil {
			return err
		}
		object := lo.CoalesceOrEmpty(found, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: Name}})
		if err = store(ctx, client, object, edit); found != nil || !apierrors.IsForbidden(err) {
			return err
		}
		// RBAC can confine the right to create to one name only for a request that has the name in its path.
		empty, errApply := client.Apply(ctx, applycorev1.ConfigMap(Name, ""), metav1.ApplyOptions{FieldManager: "zoneroller"})
		if errApply != nil {
			return err
		}
		return store(ctx, client, empty, edit)
	})
}

func store(ctx context.Context, client typedcorev1.ConfigMapInterface, object *corev1.ConfigMap, edit func(*Orders)) error {
	text, err := rewrite(object, edit)
	if err != nil {
		return err
	}
	metav1.SetMetaDataLabel(&object.ObjectMeta, stored.Label, dataKey)
	object.Data = map[string]string{dataKey: text}
	if object.ResourceVersion == "" {
		_, err = client.Create(ctx, object, metav1.CreateOptions{})
	} else {
		_, err = client.Update(ctx, object, metav1.UpdateOptions{})
	}
	return err
}
