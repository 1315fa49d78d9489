package journal

import (
	"bytes"
	_ "embed"
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/samber/lo"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"

	"zoneroller/cloud"
)

// writtenInFormatOne sets every field of format 1. It stands for what is stored in clusters, so it never changes.
//
//go:embed testdata/v1.json
var writtenInFormatOne []byte

// writtenInFormatTwo is the same journal in format 2.
//
//go:embed testdata/v2.json
var writtenInFormatTwo []byte

// writtenInFormatThree sets every field, which test/formats checks.
//
//go:embed testdata/v3.json
var writtenInFormatThree []byte

// twoToThree is all that an upgrade changes. A halt is now lifted by the time of an order, and a soak ends by the roll's clock.
const twoToThree = `[
	{"op": "replace", "path": "/version", "value": 3},
	{"op": "remove", "path": "/halt/resumes"},
	{"op": "remove", "path": "/steps/0/recovered"}
]`

func decoded(t *testing.T) *Journal {
	t.Helper()
	j, err := Decode(writtenInFormatThree)
	if err != nil {
		t.Fatal(err)
	}
	return j
}

func TestEveryFormatOpensWhole(t *testing.T) {
	migrated := lo.Must(lo.Must(jsonpatch.DecodePatch([]byte(twoToThree))).Apply(writtenInFormatTwo))
	for format, c := range map[int]struct{ stored, want []byte }{
		1: {writtenInFormatOne, migrated},
		2: {writtenInFormatTwo, migrated},
		3: {writtenInFormatThree, writtenInFormatThree},
	} {
		if j, err := Decode(c.stored); err != nil {
			t.Errorf("format %d: %v", format, err)
		} else if !jsonpatch.Equal(c.want, j.Encode()) {
			t.Errorf("something of format %d was lost or renamed:\n%s", format, j.Encode())
		}
	}
}

func TestDecodeRefuses(t *testing.T) {
	for text, want := range map[string]string{
		``:                             "unexpected end",
		`null`:                         "no format version",
		`{"version":1,"steps":[null]}`: "no instance",
		`{"version":1,"steps":[{"instance":"i-1","purpose":"replace","phase":"melting"}]}`: "melting",
		`{"version":1,"loans":[{"units":1,"for":"i-1"}]}`:                                  "does not exist",
		`{"version":1,"guards":{"max":{"original":3}}}`:                                    "no value",
	} {
		if _, err := Decode([]byte(text)); err == nil || !strings.Contains(err.Error(), want) || errors.Is(err, ErrTooNew) {
			t.Errorf("Decode(%s) = %v, want %q", text, err, want)
		}
	}
	if _, err := Decode([]byte(`{"version":4,"steps":"of another type"}`)); !errors.Is(err, ErrTooNew) {
		t.Errorf("a later format gave %v", err)
	}
}

func TestCloneSharesNothing(t *testing.T) {
	j := decoded(t)
	clone := j.Clone()
	if !reflect.DeepEqual(j, clone) {
		t.Fatalf("the clone differs: %s", clone.Encode())
	}
	for _, move := range []*Move{clone.Steps[0].Moves[0], &clone.Roll.Harmed[0].Move} {
		move.Requests.Extended, move.Discards = nil, nil // shared on purpose, and never changed
	}
	wipe(reflect.ValueOf(clone))
	if !reflect.DeepEqual(j, decoded(t)) {
		t.Errorf("wiping the clone changed the original: %s", j.Encode())
	}
}

// wipe zeroes all that can be reached from a value.
func wipe(v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer:
		if !v.IsNil() {
			wipe(v.Elem())
		}
	case reflect.Struct:
		for _, field := range v.Fields() {
			if field.CanSet() {
				wipe(field)
			}
		}
	case reflect.Slice:
		for i := range v.Len() {
			wipe(v.Index(i))
		}
	case reflect.Map:
		v.Clear()
	}
	if v.CanSet() {
		v.SetZero()
	}
}

func TestNamesAreValidAndDistinct(t *testing.T) {
	seen := map[string]cloud.GroupID{}
	for _, id := range []cloud.GroupID{"asg/a", "nodepool/a", "asg/A", "asg/a b", "asg/a-b", "asg/é", cloud.ASG.Group(strings.Repeat("x", 255))} {
		name := Name(id)
		if other, taken := seen[name]; taken || len(name) > 253 || strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-") != "" {
			t.Errorf("%s is named %q, as is %q", id, name, other)
		}
		seen[name] = id
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(writtenInFormatOne)
	f.Add(writtenInFormatThree)
	f.Add([]byte(`{"version":1,"loans":[null]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		j, err := Decode(data)
		if err != nil {
			return
		}
		again, err := Decode(j.Clone().Encode())
		if err != nil || !bytes.Equal(again.Encode(), j.Encode()) {
			t.Errorf("an accepted journal does not survive a write: %v\n%s", err, j.Encode())
		}
	})
}
