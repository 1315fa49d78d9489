package scenarios

import (
	"encoding/json"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"zoneroller/test/account"
	"zoneroller/test/kube"
	"zoneroller/test/world"
)

// recording is what release 0.1.0 did in an upgrade's world until it was killed.
type recording struct {
	// Identities are those that pods and nodes had before the roll, by role.
	Identities map[string]identity `json:"identities"`
	Acts       []recordedAct       `json:"acts"`
	Killed     time.Time           `json:"killed"`
	// ConfigMaps lack the journal itself, which is kept with package journal.
	ConfigMaps []core.ConfigMap `json:"configMaps,omitempty"`
}

type identity struct {
	Name string `json:"name"`
	UID  string `json:"uid"`
}

// recordedAct is a call to AWS, or the eviction of a pod.
type recordedAct struct {
	At    time.Time `json:"at"`
	Call  string    `json:"call,omitempty"`
	Evict string    `json:"evict,omitempty"`
}

// recordedMarks are what the roller had set on a node.
type recordedMarks struct {
	Annotations   map[string]string `json:"annotations,omitempty"`
	Labels        map[string]string `json:"labels,omitempty"`
	Taints        []core.Taint      `json:"taints,omitempty"`
	Unschedulable bool              `json:"unschedulable,omitempty"`
}

// identities finds pods and nodes by their roles, since names and UIDs follow from the order of the world's writes.
func identities(w *world.World) map[string]identity {
	found := map[string]identity{}
	for _, n := range kube.Nodes.List(w) {
		found["node "+n.Name] = identity{n.Name, string(n.UID)}
	}
	for _, p := range kube.Pods.Where(w, kube.Workload) {
		found[p.Labels["app"]+" on "+p.Spec.NodeName] = identity{p.Name, string(p.UID)}
	}
	return found
}

// replay does what the old release did, at the same virtual times, and leaves what it had stored.
func replay(w *world.World, name string) {
	read := func(folder string) string {
		return string(lo.Must(os.ReadFile(filepath.Join(folder, "testdata/v1", name+".json"))))
	}
	var r recording
	lo.Must0(json.Unmarshal([]byte(read(".")), &r))
	present := translation(r.Identities, identities(w))
	var lag time.Duration // grows, so that the world has done whatever the old release was reacting to
	reach := func(moment time.Time) {
		lag += time.Millisecond
		sleepUntil(w, moment.Add(lag))
	}
	for _, act := range r.Acts {
		reach(act.At)
		if act.Evict != "" {
			replayEviction(w, present.Replace(act.Evict))
			continue
		}
		answer := w.AWS.Answer(lo.Must(account.ParseCall([]byte(act.Call))))
		w.Expect(answer.StatusCode == http.StatusOK && answer.Body.Close() == nil, "AWS accepts %s", act.Call)
	}
	reach(r.Killed)
	for _, stored := range r.ConfigMaps {
		if stored.Labels["zoneroller/record"] == "journal" {
			stored.Data["journal"] = strings.TrimSpace(read("../../roller/journal"))
		}
		stored.Data = lo.MapValues(stored.Data, func(text, _ string) string { return present.Replace(text) })
		kube.ConfigMaps.Create(w, &stored)
	}
	var marks map[string]recordedMarks
	lo.Must0(json.Unmarshal([]byte(read("../../drain")), &marks))
	for node, m := range marks {
		kube.Nodes.Edit(w, kube.Nodes.Named(w, node), func(n *core.Node) {
			maps.Copy(n.Annotations, m.Annotations)
			maps.Copy(n.Labels, m.Labels)
			n.Spec.Taints, n.Spec.Unschedulable = slices.Concat(n.Spec.Taints, m.Taints), m.Unschedulable
		})
	}
	w.Sleep(w.Timing.Restart)
}

func translation(from, to map[string]identity) *strings.Replacer {
	var pairs []string
	for role, old := range from {
		pairs = append(pairs, old.Name, to[role].Name, `"`+old.UID+`"`, `"`+to[role].UID+`"`)
	}
	return strings.NewReplacer(pairs...)
}

func replayEviction(w *world.World, name string) {
	w.Note("the old release evicts %s", name)
	pod := kube.Pods.Get(w, world.Namespace, name)
	kube.Nodes.Edit(w, kube.Nodes.Named(w, pod.Spec.NodeName), func(n *core.Node) { n.Spec.Unschedulable = true })
	kube.Pods.Edit(w, pod, func(p *core.Pod) {
		p.DeletionGracePeriodSeconds = p.Spec.TerminationGracePeriodSeconds
		p.DeletionTimestamp = new(meta.NewTime(time.Now().Add(time.Duration(*p.DeletionGracePeriodSeconds) * time.Second)))
	})
}
