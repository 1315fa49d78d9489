package orders

import (
	"reflect"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

var noon = time.Date(2026, 12, 1, 12, 0, 0, 0, time.UTC)

func holding(text string) *corev1.ConfigMap {
	return &corev1.ConfigMap{Data: map[string]string{"orders": text}}
}

func TestTheLatestOrderForAGroupStands(t *testing.T) {
	var o Orders
	o.Change("asg/a", func(order *Order) { order.Set(Abort, noon) })
	o.SetAll(Pause, noon)
	o.Change("asg/b", func(order *Order) { order.Set(Run, noon) })
	if got := [3]Mode{o.For("asg/a").Mode, o.For("asg/b").Mode, o.For("asg/later").Mode}; got != [3]Mode{Pause, Run, Pause} {
		t.Errorf("the modes are %v", got)
	}
	before := o.For("asg/b").Resumes
	if o.SetAll(Run, noon); o.For("asg/b").Resumes == before || o.For("asg/a").Mode != Run {
		t.Errorf("resuming all left %+v", o)
	}
}

func TestAGroupWasResumedWhenItOrAllLastWere(t *testing.T) {
	var o Orders
	o.Change("asg/early", func(order *Order) { order.Set(Run, noon.Add(-time.Hour)) })
	o.SetAll(Run, noon)
	o.Change("asg/late", func(order *Order) { order.Set(Run, noon.Add(time.Hour)) })
	o.SetAll(Pause, noon.Add(2*time.Hour))
	if early, late := o.For("asg/early").Resumed, o.For("asg/late").Resumed; !early.Equal(noon) || !late.Equal(noon.Add(time.Hour)) {
		t.Errorf("they were resumed at %v and %v", early, late)
	}
}

// The text stands for what is stored in clusters, so it never changes.
func TestFormatOneOpensWhole(t *testing.T) {
	o, err := Decode(holding(`{"version":1,"all":{"mode":"pause","resumes":1},"replace":{"uid-1":"node-1"},
		"groups":{"asg/a":{"resumes":2,"approved":"a:4","replaceThrough":"2026-12-01T00:00:00Z"}}}`))
	want := Order{Mode: Pause, Resumes: 3, Approved: "a:4", ReplaceThrough: time.Date(2026, 12, 1, 0, 0, 0, 0, time.UTC)}
	if err != nil || !reflect.DeepEqual(o.For("asg/a"), want) || o.Replace["uid-1"] != "node-1" {
		t.Errorf("read %+v, %v", o, err)
	}
}

func TestOrdersThatMayHideAPauseAreRefused(t *testing.T) {
	for _, text := range []string{`{`, `{"version":3}`, `{"version":1,"groups":{"asg/a":{"mode":"hold"}}}`} {
		if _, err := Decode(holding(text)); err == nil {
			t.Errorf("accepted %s", text)
		}
	}
}

func TestFieldsOfALaterReleaseAreNamedAndKept(t *testing.T) {
	text, err := rewrite(holding(`{"version":1,"freeze":true,"replace":{"uid-1":"node-1"},"groups":{"asg/a":{"slowly":2}}}`),
		func(o *Orders) {
			o.Change("asg/a", func(order *Order) { order.Set(Pause, noon) })
			delete(o.Replace, "uid-1")
		})
	if err != nil {
		t.Fatal(err)
	}
	o, err := Decode(holding(text))
	slices.Sort(o.Unknown)
	if err != nil || o.For("asg/a").Mode != Pause || len(o.Replace) > 0 ||
		!slices.Equal(o.Unknown, []string{"freeze", "groups.asg/a.slowly"}) {
		t.Errorf("%s reads as %+v, %v", text, o, err)
	}
}

func TestTheLogKeepsTheLatestOrders(t *testing.T) {
	var o Orders
	for i := range LogLimit + 5 {
		o.Note(Given{By: strconv.Itoa(i)})
	}
	if len(o.Log) != LogLimit || o.Log[0].By != "5" {
		t.Errorf("%d orders are kept, from %+v", len(o.Log), o.Log[0])
	}
}

func TestAMoveSparesALaterGroupOfTheSameName(t *testing.T) {
	for _, text := range []string{
		`{"version":2,"groups":{"asg/a":{"replaceWith":"asg/b","createdBy":"2026-12-01T12:00:00Z"}}}`,
		`{"version":1,"groups":{"asg/a":{"replaceWith":"asg/b"}},"log":[
			{"at":"2026-11-01T12:00:00Z","by":"x","order":"replace","groups":["asg/a"],"with":"asg/b"},
			{"at":"2026-12-01T12:00:00Z","by":"x","order":"replace","groups":["asg/a"],"with":"asg/b"},
			{"at":"2026-12-02T12:00:00Z","by":"x","order":"pause","groups":["asg/a"]}]}`,
	} {
		o, err := Decode(holding(text))
		if order := o.For("asg/a"); err != nil || order.Receiver(noon) != "asg/b" || order.Receiver(noon.Add(time.Second)) != "" {
			t.Errorf("%s reads as %+v, %v", text, order, err)
		}
	}
}

func TestOrdersForNodesThatAreGoneArePruned(t *testing.T) {
	both := func() map[types.UID]types.NodeName { return map[types.UID]types.NodeName{"here": "a", "gone": "b"} }
	o := Orders{
		Replace: both(), Remove: both(), ApprovedNodes: both(), Allow: map[types.UID]Allowance{"here": {}, "gone": {}},
		Deadlines: map[types.UID]time.Time{"here": {}, "gone": {}, "cancelled": {}},
	}
	o.KeepNodes([]types.UID{"here", "cancelled"})
	for _, kept := range [][]types.UID{lo.Keys(o.Replace), lo.Keys(o.Remove), lo.Keys(o.ApprovedNodes), lo.Keys(o.Allow), lo.Keys(o.Deadlines)} {
		if !slices.Equal(kept, []types.UID{"here"}) {
			t.Errorf("got %+v", o)
		}
	}
}
