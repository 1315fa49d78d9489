package history

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/retry"

	"zoneroller/internal/stored"
)

// Name is that of the ConfigMap. It has no record label, since the loop has no use for a copy of it.
const Name = "zoneroller-history"

// Version is the format that this release writes.
const Version stored.Version = 2

// Limit is how many entries are kept. The oldest go first.
const Limit = 5000

const (
	dataKey = "history.json.gz"
	// sizeLimit leaves half of a ConfigMap for a damaged history that is set aside.
	sizeLimit = 500 << 10
	// textLimit is far above what Limit entries unpack to.
	textLimit = 32 << 20
)

// ErrDamaged means that the stored history cannot be unpacked.
var ErrDamaged = errors.New("the history in ConfigMap " + Name + " is damaged")

// Read returns the entries, oldest first.
func Read(ctx context.Context, client typedcorev1.ConfigMapInterface) ([]Entry, error) {
	object, err := client.Get(ctx, Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("read the history: %w", err)
	}
	return Decode(object)
}

// Decode reads the ConfigMap.
func Decode(object *corev1.ConfigMap) ([]Entry, error) {
	if err := Version.ReadsData(object.Data); err != nil {
		return nil, fmt.Errorf("the history in ConfigMap %s: %w", Name, err)
	}
	return unpack(object.BinaryData[dataKey])
}

// Append stores the entries that are not stored yet, so it is safe to repeat.
func Append(ctx context.Context, client typedcorev1.ConfigMapInterface, entries []Entry) error {
	raced := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	return retry.OnError(retry.DefaultRetry, raced, func() error {
		object, err := client.Get(ctx, Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			object = &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: Name}}
			add(object, entries)
			_, err = client.Create(ctx, object, metav1.CreateOptions{})
			return err
		}
		if err != nil {
			return err
		}
		if err := Version.ReadsData(object.Data); errors.Is(err, stored.ErrTooNew) {
			return err
		}
		add(object, entries)
		_, err = client.Update(ctx, object, metav1.UpdateOptions{})
		return err
	})
}

func add(object *corev1.ConfigMap, entries []Entry) {
	object.BinaryData = lo.Assign(object.BinaryData)
	object.Data = map[string]string{stored.VersionKey: Version.String()}
	earlier, err := unpack(object.BinaryData[dataKey])
	if err != nil {
		object.BinaryData["damaged"] = object.BinaryData[dataKey]
	}
	all := Merge(earlier, entries)
	all = all[max(0, len(all)-Limit):]
	packed := pack(all)
	for len(packed) > sizeLimit {
		all = all[1+len(all)/10:]
		packed = pack(all)
	}
	object.BinaryData[dataKey] = packed
}

// Merge puts entries in order of time, each once.
func Merge(a, b []Entry) []Entry {
	all := slices.Concat(a, b)
	for i := range all {
		all[i].At, all[i].Since = all[i].At.UTC(), all[i].Since.UTC()
	}
	slices.SortStableFunc(all, func(a, b Entry) int { return a.At.Compare(b.At) })
	return lo.Uniq(all)
}

func pack(entries []Entry) []byte {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	lo.Must0(errors.Join(json.NewEncoder(writer).Encode(entries), writer.Close())) // a buffer takes every write
	return packed.Bytes()
}

func unpack(packed []byte) (entries []Entry, err error) {
	if len(packed) == 0 {
		return nil, nil
	}
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err == nil {
		err = json.NewDecoder(io.LimitReader(reader, textLimit)).Decode(&entries)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return entries, nil
}
