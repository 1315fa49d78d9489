//go:build e2e

package scenarios

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/samber/lo"

	"zoneroller/test/account"
	"zoneroller/test/world"
)

const (
	handoverModule = "../../deploy/handover"
	badRelease     = "bad"
	// tagStandIn takes the place of the arguments of the module's one AWS resource, whose for_each and lifecycle stay.
	tagStandIn = `  triggers_replace = [var.autoscaling_group_name, each.key]
  provisioner "local-exec" {
    interpreter = ["bash", "ask"]
    command     = "tag ${self.id} ${var.autoscaling_group_name} ${each.key} ${each.value}"
  }
`
)

var tagArguments = regexp.MustCompile(`(?s)  autoscaling_group_name = var.*?\n  }\n`)

// TestTerraform has OpenTofu apply the module, with the real binary on real control planes.
func TestTerraform(t *testing.T) {
	t.Parallel()
	pool := world.NewPool(t, 3)
	var running sync.WaitGroup
	for name, play := range map[string]func(*workspace){
		"upgrade": (*workspace).upgrades, "bad-image-and-revert": (*workspace).haltsAndReverts, "kill": (*workspace).isKilled,
	} {
		running.Go(func() {
			t.Run(name, func(t *testing.T) {
				report(t, pool.Play(func(w *world.World) { play(newWorkspace(w, t.TempDir())) }))
			})
		})
	}
	running.Wait()
}

// workspace is a folder in which OpenTofu applies the module, with the modelled account behind its stand-ins.
type workspace struct {
	*world.World
	dir  string
	desk *world.Desk
	// groups are the node groups that exist, oldest first, and undo has the deletion of each stand-in by its ID.
	groups []*world.Group
	undo   map[string]func()
}

// newWorkspace applies the first release, which has nothing to hand over, and puts the workloads on it.
func newWorkspace(w *world.World, dir string) *workspace {
	s := &workspace{World: w, dir: dir, desk: w.Desk(), undo: map[string]func(){}}
	lo.Must0(os.CopyFS(s.dir, os.DirFS("testdata/terraform")))
	lo.Must0(os.Mkdir(filepath.Join(s.dir, "handover"), 0o700))
	for _, name := range []string{"main.tf", "variables.tf", "outputs.tf"} {
		text := tagArguments.ReplaceAllLiteralString(string(lo.Must(os.ReadFile(filepath.Join(handoverModule, name)))), tagStandIn)
		lo.Must0(os.WriteFile(filepath.Join(s.dir, "handover", name), []byte(strings.ReplaceAll(text, "aws_autoscaling_group_tag", "terraform_data")), 0o600))
	}
	w.Env["ROLLER_ASG_TAGS"] = "zoneroller/managed=true"
	w.OnTermination(func(i *account.Instance, by account.Actor) {
		w.Expect(by == account.Caller, "only the handover ends an instance, but %s ends %s", by, i.Node)
	})
	s.expect(0, s.shell(`"$TOFU" fmt -check -recursive "$1" && "$TOFU" init`, lo.Must(filepath.Abs(handoverModule))))
	expectWords(w, s.expect(0, s.apply("1")), "nothing to hand over")
	s.groups[0].Grow(b)
	s.groups[0].Limit(2, 6)
	w.Deployment("web", 4)
	w.MaxUnavailable("web", "2")
	w.StatefulSet("db", []string{a, b})
	w.Settle()
	return s
}

func (s *workspace) shell(script string, args ...string) *world.Running {
	env := map[string]string{"PATH": os.Getenv("PATH"), "TOFU": os.Getenv("TOFU_BINARY"), "DESK": strconv.Itoa(s.desk.Port)}
	return s.Run("bash", env, append([]string{"-c", `cd "$0" && ` + script, s.dir}, args...)...)
}

func (s *workspace) apply(release string) *world.Running {
	return s.shell(`bash apply "$@"`, "-var=release_version="+release, "-var=binary="+os.Getenv("ZONEROLLER_BINARY"))
}

func (s *workspace) expect(code int, running *world.Running) string {
	s.desk.Serve("OpenTofu has ended", running.Ended, s.act)
	result := running.Wait()
	s.Expect(result.Code == code, "OpenTofu exits with %d, not %d", code, result.Code)
	return result.Stdout + result.Stderr
}

func (s *workspace) act(words []string) {
	switch id := words[1]; words[0] {
	case "create":
		s.undo[id] = s.create(words[2], words[3])
	case "tag":
		g, _ := lo.Find(s.groups, func(g *world.Group) bool { return g.Name == words[2] })
		g.Tag(words[3], words[4])
		s.undo[id] = func() {
			s.Expect(len(g.Live()) == 0, "%s keeps its tags while it has a node", g.Name)
			g.Tag(words[3], "")
		}
	case "destroy":
		if undo := s.undo[id]; undo != nil {
			undo()
		}
	}
}

// create starts the group at its configured size, whatever the older ones have.
func (s *workspace) create(name, release string) (remove func()) {
	g := s.Group(name)
	g.Manage(name + "-ng")
	if release == badRelease {
		g.StartsNoPods(g.Template.Versions[0])
	}
	g.Grow(a)
	g.Limit(1, 6)
	g.SizeLag = 2 * time.Second
	s.groups = append(s.groups, g)
	return func() {
		s.Expect(len(g.Live()) == 0, "the deletion of %s finds no node to force", g.Name)
		s.Expect(s.newest().SizesInEKS().Desired == s.newest().Desired, "EKS shows the new group's real size")
		g.Limit(0, 0)
		g.DeleteNodeGroup(0)
		s.groups = lo.Without(s.groups, g)
	}
}

func (s *workspace) newest() *world.Group { return s.groups[len(s.groups)-1] }

// upgrade tells the judge of the handover, once the apply has created its group.
func (s *workspace) upgrade(release string) *world.Running {
	older := slices.Clone(s.groups)
	running := s.apply(release)
	s.desk.Serve("the new group exists", func() bool { return len(s.groups) > len(older) }, s.act)
	if release != badRelease {
		handsOver(s.newest(), 2, older...)
	}
	return running
}

func (s *workspace) expectUpgraded(running *world.Running) {
	receiver := s.newest()
	expectWords(s.World, s.expect(0, running), "has no node left")
	s.Expect(slices.Equal(s.groups, []*world.Group{receiver}) && len(receiver.Live()) == 2 && s.Healthy(), "only the new group is left, with every pod Ready")
	s.Expect(len(s.Leftovers()) == 0, "nothing is left behind: %v", s.Leftovers())
}

// saveAsCreated leaves the state that Terraform saves if another resource is finished while the handover runs.
func (s *workspace) saveAsCreated() {
	file := filepath.Join(s.dir, "terraform.tfstate")
	var state map[string]any
	lo.Must0(json.Unmarshal(lo.Must(os.ReadFile(file)), &state))
	tainted := 0
	for _, resource := range state["resources"].([]any) {
		for _, instance := range resource.(map[string]any)["instances"].([]any) {
			if fields := instance.(map[string]any); fields["status"] == "tainted" {
				delete(fields, "status")
				tainted++
			}
		}
	}
	s.Expect(tainted == 1, "the handover alone is tainted, not %d resources", tainted)
	lo.Must0(os.WriteFile(file, lo.Must(json.Marshal(state)), 0o600))
}

func (s *workspace) upgrades() {
	s.expectUpgraded(s.upgrade("2"))
}

func (s *workspace) haltsAndReverts() {
	old := s.newest()
	s.Env["ROLLER_READY_TIMEOUT"] = "10s"
	expectWords(s.World, s.expect(1, s.upgrade(badRelease)), "is halted", "revert the change and apply")
	s.Await("every pod is Ready", s.Healthy)
	s.Expect(len(s.groups) == 2 && len(old.Live()) == 2 && old.Min == 2 && len(s.Cordoned()) == 0, "the old group is whole")
	s.Env["ROLLER_READY_TIMEOUT"] = "30s"
	s.expectUpgraded(s.upgrade("1"))
}

// isKilled first lets an apply time out, so that the state has the new group, as it would after the minutes that EKS takes.
func (s *workspace) isKilled() {
	old := s.newest()
	s.Env["TF_VAR_timeout"] = "1s"
	expectWords(s.World, s.expect(1, s.upgrade("2")), "ran out")
	delete(s.Env, "TF_VAR_timeout")
	s.saveAsCreated()

	running := s.apply("2")
	s.desk.Serve("one node has gone", func() bool { return len(old.Live()) == 1 || running.Ended() }, s.act)
	s.Expect(!running.Ended(), "the apply is under way")
	running.Kill()
	running.Wait()
	s.expectUpgraded(s.apply("2"))
}
