//go:build e2e

package scenarios

import (
	"encoding/json"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	core "k8s.io/api/core/v1"

	"zoneroller/test/account"
	"zoneroller/test/kube"
	"zoneroller/test/world"
)

// TestRelease upgrades the chart of release 0.2.0 in mid-roll, and has the binary of today's image finish that roll.
// Then a binary that was installed from a clone plans the next.
func TestRelease(t *testing.T) {
	t.Setenv("ZONEROLLER_BINARY", binaryOfImage(t))
	installed := installFromGit(t)
	report(t, world.NewPool(t, 1).Play(func(w *world.World) {
		g, rights := underTheLastChart(w)
		replayUnderChart(w)
		w.Expect(len(g.Outdated()) == 2 && w.AWS.Launched == 1 && len(w.Leftovers()) > 0, "the old release has left a roll with one replacement")

		enforcePolicy(w)
		rights.Helm("upgrade", "zoneroller", "../../deploy/chart", "--reset-then-reuse-values",
			"--set", "rbac.planners[0].kind=User,rbac.planners[0].name=planner")()
		w.Await("only pods of the new chart are left", func() bool {
			return !slices.ContainsFunc(kube.Pods.List(w), func(p *core.Pod) bool { return strings.HasSuffix(p.Spec.Containers[0].Image, ":0.2.0") })
		})
		runAs(w, rights, "roller")
		r := w.Start()
		w.Finish()
		r.Stop()
		expectAllUnderstood(w)
		expectLaunchCount(w, 2)
		denied := rights.Denied()
		w.Expect(w.MovesOf("db") == 2 && len(denied) == 0, "the roller moves both members, and is denied nothing: %v", lo.Uniq(denied))

		binary, err := installed()
		w.Expect(err == nil, "make install works in a clone: %v", err)
		g.Release()
		rights.OfUser("planner")
		plan := w.Run("sh", nil, "-c", `cd / && exec "$0" plan general`, binary).Wait()
		w.Expect(plan.Code == 0, "the installed binary plans, but exits with %d", plan.Code)
		expectWords(w, plan.Stdout, g.Outdated()[0].Node, g.Outdated()[1].Node)
	}))
}

// underTheLastChart builds the world of the recording: a group with a new version, and the chart of release 0.2.0.
func underTheLastChart(w *world.World) (*world.Group, *world.Rights) {
	g := w.Group("general", a, b)
	g.Created, g.Tags["zoneroller/managed"] = utc("2000-01-01 00:00"), "true"
	w.StatefulSet("db", []string{a, b})
	rights := w.Restrict()
	rights.Helm("install", "zoneroller", "testdata/v2/zoneroller-0.2.0.tgz",
		"--set", "image.repository=zoneroller,asg={general},replicas=1,aws.roleArn=arn:aws:iam::111122223333:role/zoneroller")()
	delete(w.Env, "ROLLER_LEADER_ELECT")
	w.Settle()
	g.Release()
	return g, rights
}

// chartRecording is what the binary of release 0.2.0 had done in that world, under that chart, when its pod was stopped.
type chartRecording struct {
	Stopped    time.Time                `json:"stopped"`
	Calls      []string                 `json:"calls"`
	Marks      map[string]recordedMarks `json:"marks"`
	ConfigMaps []core.ConfigMap         `json:"configMaps"`
}

var recordedTime = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:.]+Z`)

// replayUnderChart does the same again, as if that pod had stopped just now.
func replayUnderChart(w *world.World) {
	var r chartRecording
	lo.Must0(json.Unmarshal(lo.Must(os.ReadFile("testdata/v2/chart.json")), &r))
	for _, call := range r.Calls {
		answer := w.AWS.Answer(lo.Must(account.ParseCall([]byte(call))))
		w.Expect(answer.Body.Close() == nil && answer.StatusCode == http.StatusOK, "AWS accepts %s", call)
	}
	for node, m := range r.Marks {
		kube.Nodes.Edit(w, kube.Nodes.Named(w, node), func(n *core.Node) {
			maps.Copy(n.Annotations, m.Annotations)
			n.Spec.Taints = slices.Concat(n.Spec.Taints, m.Taints)
		})
	}
	since := time.Since(r.Stopped)
	shift := func(text string) string {
		if at := lo.Must(time.Parse(time.RFC3339Nano, text)); r.Stopped.Sub(at).Abs() < time.Hour {
			return at.Add(since).Format(time.RFC3339Nano)
		}
		return text
	}
	for _, stored := range r.ConfigMaps {
		stored.Data = lo.MapValues(stored.Data, func(text, _ string) string { return recordedTime.ReplaceAllStringFunc(text, shift) })
		kube.ConfigMaps.Create(w, &stored)
	}
}

func execute(t *testing.T, program string, args ...string) {
	t.Helper()
	if output, err := exec.CommandContext(t.Context(), program, args...).CombinedOutput(); err != nil {
		t.Fatalf("%s %v: %v\n%s", program, args, err, output)
	}
}

// binaryOfImage packs ZONEROLLER_BINARY as make image does, and unpacks the entry point as a container runtime would.
func binaryOfImage(t *testing.T) string {
	layout, root := t.TempDir(), t.TempDir()
	archive := filepath.Join(layout, "image.tar")
	execute(t, "go", "run", "-C", "../../deploy/image", ".", "-version", "test", "-archive", archive, os.Getenv("ZONEROLLER_BINARY"))
	execute(t, "tar", "-xf", archive, "-C", layout)

	// An index, a manifest and a configuration each have some of these.
	type document struct {
		Manifests, Layers []struct{ Digest string }
		Config            struct {
			Digest     string
			Entrypoint []string
		}
	}
	read := func(path string) (d document) {
		lo.Must0(json.Unmarshal(lo.Must(os.ReadFile(path)), &d))
		return d
	}
	blob := func(digest string) string {
		return filepath.Join(layout, "blobs", strings.Replace(digest, ":", "/", 1))
	}
	image := read(filepath.Join(layout, "index.json"))
	for len(image.Manifests) > 0 {
		image = read(blob(image.Manifests[0].Digest))
	}
	for _, layer := range image.Layers {
		execute(t, "tar", "-xzf", blob(layer.Digest), "-C", root)
	}
	return filepath.Join(root, read(blob(image.Config.Digest)).Config.Entrypoint[0])
}

// installFromGit starts make install in a clone of what is committed. The result waits for the binary.
func installFromGit(t *testing.T) func() (string, error) {
	clone, gobin := t.TempDir(), t.TempDir()
	execute(t, "git", "clone", "--quiet", "--depth", "1", "file://"+lo.Must(filepath.Abs("../..")), clone)
	install := exec.CommandContext(t.Context(), "make", "--silent", "-C", clone, "install")
	install.Env, install.Stderr = append(os.Environ(), "GOBIN="+gobin), os.Stderr
	lo.Must0(install.Start())
	return func() (string, error) { return filepath.Join(gobin, "zoneroller"), install.Wait() }
}
