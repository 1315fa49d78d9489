// Command demo takes a simulated three-zone cluster through a bad revision, back, and through a good one, in real time.
package main

import (
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/samber/lo"
	core "k8s.io/api/core/v1"

	"zoneroller/cmd/cli"
	"zoneroller/test/kube"
	"zoneroller/test/world"
)

func main() {
	outcome := world.Embedded(cli.Main, roll)
	if len(outcome.Faults) > 0 {
		fmt.Fprintf(os.Stderr, "%s\nThe demo failed: %s\n", outcome.Transcript, outcome.Faults[0])
		os.Exit(1)
	}
}

func roll(w *world.World) {
	zones := []string{world.A, world.B, world.C}
	w.Limits.Wait, w.Timing.Boot = 2*time.Minute, 3*time.Second
	w.Env["TERM"], w.Env["NO_COLOR"] = os.Getenv("TERM"), os.Getenv("NO_COLOR")
	w.Env["ROLLER_SOAK"] = "4s"
	g := w.Group("general", zones...)
	w.StatefulSet("db", zones, world.CPU("3"))
	w.MaxUnavailable("db", "1")
	w.Settle()
	g.Grow(world.A)
	w.Deployment("web", 6, world.CPU("500m"))
	w.MaxUnavailable("web", "2")
	w.Settle()

	fmt.Println("A simulated cluster in three zones. Each db pod has an EBS volume that cannot leave its zone.")
	fmt.Println("The launch template has a new version, so every node is outdated. On its image, web runs out of memory soon after it starts:")
	w.Fails("web", world.Failure{Up: 2 * time.Second, Down: time.Second}, g.Runs(g.Release()))
	show(w, g)
	run(w, 0, "plan", "general")
	service := w.Start()
	run(w, 3, "wait", "general")
	w.Await("the roller has undone it", func() bool { return w.Healthy() && len(g.Current()) == 0 && len(w.Leftovers()) == 0 })
	service.Stop()
	fmt.Println("The roller has halted that version, taken the pods back and returned the bad node, with nobody's help:")
	show(w, g)

	fmt.Println("The next version is a good one:")
	g.Release()
	run(w, 0, "roll", "general")
	w.Expect(w.Rolled() && w.Healthy(), "the roll is over when the command ends")
	show(w, g)
	fmt.Printf("%d nodes were launched and %d pods evicted. Desired capacity is %d, and %d marks or settings are left behind.\n\n",
		w.AWS.Launched, len(w.Moves), g.Desired, len(w.Leftovers()))
	w.Clean()
	run(w, 0, "history")
}

func run(w *world.World, want int, args ...string) {
	fmt.Println("$ zoneroller", strings.Join(args, " "))
	code := w.Show(os.Stdout, args...)
	w.Expect(code == want, "%v exits with %d, not %d", args, want, code)
	fmt.Println()
}

func show(w *world.World, g *world.Group) {
	fmt.Println()
	for _, zone := range g.Zones {
		for _, i := range g.Live() {
			if i.Zone != zone {
				continue
			}
			pods := kube.Pods.Where(w, func(p *core.Pod) bool { return p.Spec.NodeName == i.Node && kube.Workload(p) })
			names := lo.Map(pods, func(p *core.Pod, _ int) string {
				return lo.Ternary(kube.Owner(p).Kind == "StatefulSet", p.Name, p.Labels["app"])
			})
			fmt.Printf("        %s  %s  %-8s  %s\n", zone, i.Node, lo.Ternary(i.Outdated(), "outdated", "current"), strings.Join(names, " "))
		}
	}
	fmt.Println()
}
