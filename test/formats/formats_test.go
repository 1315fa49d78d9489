package formats

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/samber/lo"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"zoneroller/internal/cluster"
	"zoneroller/internal/history"
	"zoneroller/internal/orders"
	"zoneroller/internal/settings"
	"zoneroller/internal/status"
	"zoneroller/internal/stored"
	"zoneroller/roller/journal"
)

// format opens a document as the product does. The version is for those that keep it beside the document.
type format struct {
	name    string
	current stored.Version
	open    func(document []byte, version stored.Version) (any, error)
}

func beside(version stored.Version, data map[string]string) map[string]string {
	if version > 1 {
		data[stored.VersionKey] = version.String()
	}
	return data
}

var formats = []format{
	{"orders", orders.Version, func(document []byte, _ stored.Version) (any, error) {
		return orders.Decode(&corev1.ConfigMap{Data: map[string]string{"orders": string(document)}})
	}},
	{"status", status.Version, func(document []byte, _ stored.Version) (any, error) {
		return journal.StatusOf(&corev1.ConfigMap{Data: map[string]string{"status": string(document)}})
	}},
	{"settings", settings.PublishedVersion, func(document []byte, version stored.Version) (any, error) {
		return settings.DecodePublished(beside(version, map[string]string{"settings": string(document)}))
	}},
	{"history", history.Version, func(document []byte, version stored.Version) (any, error) {
		var packed bytes.Buffer
		writer := gzip.NewWriter(&packed)
		lo.Must(writer.Write(document))
		lo.Must0(writer.Close())
		return history.Decode(&corev1.ConfigMap{Data: beside(version, map[string]string{}), BinaryData: map[string][]byte{"history.json.gz": packed.Bytes()}})
	}},
	{"released", cluster.ReleaseVersion, func(document []byte, _ stored.Version) (any, error) {
		pod := cluster.NewPod(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{"zoneroller/released": string(document)}}})
		if pod.Release == nil {
			return nil, stored.ErrTooNew // such a pod is taken for one that nobody has released
		}
		return *pod.Release, nil
	}},
}

func (f format) fixture(t *testing.T, version stored.Version) []byte {
	t.Helper()
	document, err := os.ReadFile(fmt.Sprintf("testdata/%s-%d.json", f.name, version))
	if err != nil {
		t.Fatal(err)
	}
	return document
}

// lost lists what a document had, and no longer has once it is opened and written again.
func lost(path string, before, after any) (paths []string) {
	switch before := before.(type) {
	case map[string]any:
		again, _ := after.(map[string]any)
		for key, value := range before {
			paths = append(paths, lost(path+"."+key, value, again[key])...)
		}
	case []any:
		again, _ := after.([]any)
		for i, value := range before {
			paths = append(paths, lost(fmt.Sprintf("%s[%d]", path, i), value, lo.NthOrEmpty(again, i))...)
		}
	default:
		if before != after {
			paths = append(paths, path)
		}
	}
	return paths
}

func generic(document []byte) (value any) {
	lo.Must0(json.Unmarshal(document, &value))
	return value
}

// repeats are the fields of status 1 that say again what "discarded" and "findings" do. Only a plan had them, and no plan is stored.
var repeats = []string{".nodes[0].discards[0]", ".nodes[0].warnings[0].code", ".nodes[0].warnings[0].message", ".nodes[0].warnings[0].remedy"}

func TestEveryVersionOpensWhole(t *testing.T) {
	for _, f := range formats {
		for version := stored.Version(1); version <= f.current; version++ {
			document := f.fixture(t, version)
			opened, err := f.open(document, version)
			if paths := lo.Without(lost("", generic(document), generic(lo.Must(json.Marshal(opened)))), repeats...); err != nil || len(paths) > 0 {
				t.Errorf("%s of version %d loses %v: %v", f.name, version, paths, err)
			}
		}
	}
}

func TestALaterVersionIsRefused(t *testing.T) {
	for _, f := range formats {
		document := f.fixture(t, f.current)
		if bytes.Contains(document, []byte(`"version"`)) {
			document = lo.Must(jsonpatch.MergePatch(document, fmt.Appendf(nil, `{"version":%d}`, f.current+1)))
		}
		if _, err := f.open(document, f.current+1); !errors.Is(err, stored.ErrTooNew) {
			t.Errorf("%s of version %d gives %v", f.name, f.current+1, err)
		}
	}
}

// unset lists the stored fields that are zero.
func unset(path string, v reflect.Value) (paths []string) {
	switch _, marshals := v.Interface().(json.Marshaler); {
	case v.IsZero():
		return []string{path}
	case marshals:
	case v.Kind() == reflect.Pointer:
		return unset(path, v.Elem())
	case v.Kind() == reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() && field.Tag.Get("json") != "-" {
				paths = append(paths, unset(path+"."+field.Name, value)...)
			}
		}
	case v.Kind() == reflect.Slice, v.Kind() == reflect.Map:
		for _, element := range v.Seq2() {
			paths = append(paths, unset(path, element)...)
		}
	}
	return paths
}

func TestTheCurrentFixtureHasEveryField(t *testing.T) {
	for _, f := range formats {
		opened, err := f.open(f.fixture(t, f.current), f.current)
		if err != nil {
			t.Fatal(err)
		}
		if paths := unset(f.name, reflect.ValueOf(opened)); len(paths) > 0 {
			t.Errorf("version %d lacks %s: add that to its fixture, or to a new version's if this one is released", f.current, strings.Join(paths, ", "))
		}
	}
}

func TestTheJournalsFixtureHasEveryField(t *testing.T) {
	j := lo.Must(journal.Decode(lo.Must(os.ReadFile(fmt.Sprintf("../../roller/journal/testdata/v%d.json", journal.Version)))))
	if paths := unset("journal", reflect.ValueOf(j)); len(paths) > 0 {
		t.Errorf("format %d lacks %s", journal.Version, strings.Join(paths, ", "))
	}
}

func TestPublishedSettingsStillParse(t *testing.T) {
	published := lo.Must(settings.DecodePublished(map[string]string{"settings": string(lo.Must(os.ReadFile("testdata/settings-1.json")))}))
	merged, _ := published.Under(map[string]string{})
	if parsed, _, err := settings.Parse(merged); err != nil || parsed.Hold.Holds() || parsed.ASGTags["team"] != "platform" {
		t.Errorf("got %+v, %v", parsed, err)
	}
}
