package scenarios

import (
	"strings"
	"time"

	"zoneroller/test/account"
	"zoneroller/test/world"
)

// standing is a state that the group general can be in, with the exit code of each command that judges it.
type standing struct {
	name    string
	prepare func(*world.World, *world.Group)
	// strict is for plan --strict, and assumed for that with --assume-outdated.
	strict, assumed, wait, roll int
	// state is what status shows in the end, and says what wait does.
	state, says string
}

func release(_ *world.World, g *world.Group) { g.Release() }

func releaseWith(name, value string) func(*world.World, *world.Group) {
	return func(w *world.World, g *world.Group) { w.Env[name] = value; g.Release() }
}

func tagged(key, value string) func(*world.World, *world.Group) {
	return func(_ *world.World, g *world.Group) { g.Tag(key, value) }
}

func ordered(text string) func(*world.World, *world.Group) {
	return func(w *world.World, _ *world.Group) { writeOrders(w, text) }
}

func both(steps ...func(*world.World, *world.Group)) func(*world.World, *world.Group) {
	return func(w *world.World, g *world.Group) {
		for _, step := range steps {
			step(w, g)
		}
	}
}

func foundByTag(w *world.World, g *world.Group) { managed(w, g) }

func withLocalData(w *world.World, _ *world.Group) {
	w.Deployment("cache", 1, world.EmptyDir("data"))
	w.Settle()
}

func eksAtWork(_ *world.World, g *world.Group) { g.NodeGroupStatus = "UPDATING" }

const paused = `{"version":1,"all":{"mode":"pause"}}`

var standings = []standing{
	{"up-to-date", both(), 0, 0, 0, 0, "up-to-date", "is up to date at general:1"},
	{"outdated", release, 0, 0, 0, 0, "up-to-date", "is up to date at general:2"},
	{"blocked", both(withLocalData, release), 3, 3, 3, 3, "blocked", "emptyDir"},
	{"blocked-if-outdated", withLocalData, 0, 3, 0, 0, "up-to-date", "is up to date"},
	{"halted", func(_ *world.World, g *world.Group) { g.Release().Broken = true }, 0, 0, 3, 3, "halted", "is halted"},
	{"paused", both(ordered(paused), release), 3, 3, 3, 3, "waiting", "paused"},
	{"paused-with-nothing-to-do", ordered(paused), 0, 3, 0, 0, "waiting", "is up to date"},
	{"aborted", both(ordered(`{"version":1,"all":{"mode":"abort"}}`), release), 3, 3, 3, 3, "waiting", "aborted"},
	{"unapproved", releaseWith("ROLLER_APPROVAL", "manual"), 3, 3, 3, 3, "waiting", "not approved"},
	{"outside-its-window", releaseWith("ROLLER_WINDOWS", "Wed"), 3, 3, 1, 1, "waiting", "--timeout"},
	{"window-too-short", releaseWith("ROLLER_WINDOWS", "00:30-00:32"), 3, 3, 3, 3, "waiting", "make a window longer"},
	{"unknown-setting", releaseWith("ROLLER_APPROVAL_MODE", "manual"), 3, 3, 3, 3, "waiting", "ROLLER_APPROVAL"},
	{"misspelt-tag", both(tagged("zoneroller:windows", "Wed"), release), 3, 3, 3, 3, "waiting", "zoneroller/windows"},
	{"misspelt-move", tagged("Zoneroller/replace-with", "green"), 3, 3, 3, 3, "waiting", "zoneroller/replace-with"},
	{"move-to-no-group", tagged(replaceWith, "gone"), 3, 3, 3, 3, "waiting", `"gone"`},
	{"paused-move-to-no-group", both(ordered(paused), tagged(replaceWith, "gone")), 3, 3, 3, 3, "waiting", `"gone"`},
	{"unreadable-orders", ordered(`{"version":1,`), 3, 3, 3, 3, "", "cannot be read"},
	{"unknown-order", ordered(`{"version":1,"groups":{"asg/general":{"replaceWiht":"asg/green"}}}`), 3, 3, 3, 3, "waiting", "replaceWiht"},
	{"moved", func(w *world.World, g *world.Group) { moveByTag(g, successorOf(w, g, a, b), 2) }, 0, 0, 0, 0, "moved", "have moved to asg/green"},
	{"on-standby", func(w *world.World, g *world.Group) {
		g.Grow(a)
		g.Instances[2].State, g.Desired = account.Standby, 2
		w.Cordon(g.Instances[2].Node, true)
		w.Settle()
		g.Release()
	}, 3, 3, 3, 3, "blocked", "exit-standby"},
	{"missing", func(w *world.World, _ *world.Group) { w.Env["ROLLER_ASG"] = "general,mistyped" }, 1, 1, 1, 2, "up-to-date", "mistyped"},
	{"managed", foundByTag, 0, 0, 0, 0, "up-to-date", "general-ng (asg/general) is up to date"},
	{"managed-and-blocked", both(withLocalData, foundByTag), 0, 3, 0, 0, "up-to-date", "is up to date"},
	{"managed-and-full", both(func(_ *world.World, g *world.Group) { g.Max = 2 }, foundByTag), 0, 0, 0, 0, "up-to-date", "is up to date"},
	{"managed-and-outdated", both(foundByTag, release), 3, 3, 3, 3, "not-rolled", "update it through EKS"},
	{"managed-and-updating", both(foundByTag, eksAtWork), 3, 3, 1, 1, "waiting", "EKS is at work"},
	{"managed-outdated-and-updating", both(foundByTag, release, eksAtWork), 3, 3, 1, 1, "waiting", "EKS is at work"},
}

func (s standing) set(w *world.World) {
	w.Limits.Wait, w.Limits.Silence = 3*time.Hour, 3*time.Hour // a closed window needs no remedy
	g := w.Group("general", a, b)
	w.Deployment("web", 2)
	w.Settle()
	s.prepare(w, g)
}

func exits(w *world.World, code int, args ...string) world.Result {
	result := w.Command(args...)
	w.Expect(result.Code == code, "%v exits with %d, not %d", args, code, result.Code)
	return result
}

func (s standing) withAService(w *world.World) {
	s.set(w)
	exits(w, s.strict, "plan", "--strict")
	exits(w, s.assumed, "plan", "--strict", "--assume-outdated")
	w.Start()
	result := exits(w, s.wait, "wait", "--timeout", "45m")
	expectWords(w, result.Stdout+result.Stderr, s.says)
	w.Expect(s.wait == 0 || s.name == "missing" || !strings.Contains(result.Stdout, "up to date"), "a wait that fails does not say up to date")
	if s.state != "" {
		state := printed(w, "general", "status").State
		w.Expect(state == s.state, "the group is %s, not %s", s.state, state)
	}
	if s.state == "halted" {
		exits(w, 3, "plan", "--strict")
	}
}

func (s standing) inTheForeground(w *world.World) {
	s.set(w)
	exits(w, s.roll, "roll", "--timeout", "45m")
}

func init() {
	for _, s := range standings {
		add("exit-codes-"+s.name, embeddedOnly, s.withAService)
		add("exit-codes-"+s.name+"-roll", embeddedOnly, s.inTheForeground)
	}
}
