package journal

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/samber/lo"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"

	"zoneroller/cloud"
	"zoneroller/roller/fleet"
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

func decoded(t *testing.T) *Journal {
	t.Helper()
	j, err := Decode(writtenInFormatThree)
	if err != nil {
		t.Fatal(err)
	}
	return j
}

// leaves lists every value of a document, with the last key above it.
func leaves(key string, node json.RawMessage) (all []string) {
	var object map[string]json.RawMessage
	var list []json.RawMessage
	if json.Unmarshal(node, &object) != nil && json.Unmarshal(node, &list) != nil {
		return []string{key + "=" + string(node)}
	}
	for key, child := range object {
		all = append(all, leaves(key, child)...)
	}
	for _, child := range list {
		all = append(all, leaves(key, child)...)
	}
	return all
}

// reworded are the values of format 2 that format 3 says in other words, or no longer needs.
var reworded = regexp.MustCompile(`^(version=2|purpose=.*|resumes=.*|recovered=.*)$`)

func TestFormatTwoOpensWhole(t *testing.T) {
	recorded := lo.Must(filepath.Glob("testdata/v2/*.json"))
	if len(recorded) == 0 {
		t.Fatal("there are no recordings")
	}
	for _, file := range append(recorded, "testdata/v2.json") {
		stored := lo.Must(os.ReadFile(file))
		j, err := Decode(stored)
		if err != nil {
			t.Fatalf("%s: %v", file, err)
		}
		kept := lo.CountValues(leaves("", j.Encode()))
		for leaf, n := range lo.CountValues(leaves("", stored)) {
			if kept[leaf] < n && !reworded.MatchString(leaf) {
				t.Errorf("%s loses %s", file, leaf)
			}
		}
	}
}

func TestEachPurposeBecomesAGoal(t *testing.T) {
	for purpose, is := range map[string]func(fleet.Goal) bool{
		"replace":   fleet.Goal.Replaces,
		"return":    fleet.Goal.Undoes,
		"rebalance": func(g fleet.Goal) bool { return g.Then == fleet.Even && g.Launches() },
		"transfer":  func(g fleet.Goal) bool { return g.Moves() && g.Source == "asg/green" },
		"remove":    func(g fleet.Goal) bool { return g.Shrinks() && !g.Launches() },
	} {
		j := lo.Must(Decode(fmt.Appendf(nil, `{"version":2,"steps":[{"instance":"i-1","purpose":%q,"source":"asg/green","phase":"draining"}]}`, purpose)))
		if !is(j.Steps[0].Goal) {
			t.Errorf("%s becomes %+v", purpose, j.Steps[0].Goal)
		}
	}
}

func TestFormatsOneAndThreeOpenWhole(t *testing.T) {
	if one, two := lo.Must(Decode(writtenInFormatOne)).Encode(), lo.Must(Decode(writtenInFormatTwo)).Encode(); !jsonpatch.Equal(one, two) {
		t.Errorf("format 1 gives\n%s\nand the same journal in format 2\n%s", one, two)
	}
	if again := decoded(t).Encode(); !jsonpatch.Equal(again, writtenInFormatThree) {
		t.Errorf("something of format 3 was lost or renamed:\n%s", again)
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
	f.Add(writtenInFormatTwo)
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
