package scenarios

import (
	"strings"
	"time"

	"github.com/samber/lo"
	core "k8s.io/api/core/v1"

	"zoneroller/test/account"
	"zoneroller/test/kube"
	"zoneroller/test/world"
)

// stuckInADrain begins a roll of small with a raised maximum, and returns once a budget holds its first drain up.
func stuckInADrain(w *world.World) (*world.Group, *world.Replica) {
	w.Env["ROLLER_CAN_INCREASE_MAX"] = "true"
	g := small(w)
	g.Max = 3
	w.Shut("db")
	r := w.Begin()
	w.Await("a node is cordoned", func() bool { return len(w.Cordoned()) > 0 })
	w.Sleep(3 * w.Beat)
	return g, r
}

func deleteJournal(w *world.World) {
	w.Note("someone deletes the journal")
	kube.ConfigMaps.Delete(w, w.Journals()[0])
}

func overwriteJournal(w *world.World, text string) {
	w.Note("someone overwrites the journal with %s", text)
	kube.ConfigMaps.Edit(w, w.Journals()[0], func(c *core.ConfigMap) { c.Data["journal"] = text })
}

func corruptJournal(w *world.World) { overwriteJournal(w, `{"version":1,"steps":[{"instance":`) }

// recovers expects the loan, the maximum and the marks to be given back although their record is damaged.
func recovers(whileDown bool, damage func(*world.World)) func(*world.World) {
	return func(w *world.World) {
		g, r := stuckInADrain(w)
		if whileDown {
			r.Kill()
		}
		damage(w)
		r.Start()
		w.Says("JournalLost", "general")
		w.MaxUnavailable("db", "1")
		eachNodeOnce(w, g)
	}
}

var (
	_ = add("journal-deleted", embeddedOnly, recovers(false, deleteJournal))
	_ = add("journal-deleted-while-down", embeddedOnly, recovers(true, deleteJournal))
	_ = add("journal-corrupt", embeddedOnly, recovers(false, corruptJournal))
	_ = add("journal-corrupt-while-down", embeddedOnly, recovers(true, corruptJournal))
)

// A later release has run, and was rolled back.
var _ = add("journal-of-a-newer-version", embeddedOnly, func(w *world.World) {
	const newer = `{"version":99,"steps":{"in":"another shape"}}`
	g, r := stuckInADrain(w)
	r.Kill()
	ours := w.Journals()[0].Data["journal"]
	overwriteJournal(w, newer)
	w.MaxUnavailable("db", "1")
	r.Start()
	w.Says("JournalTooNew", "general")
	w.Holds(time.Minute)
	w.Expect(w.Journals()[0].Data["journal"] == newer, "the journal is left as it is")
	w.Expect(w.AWS.Launched == 1 && len(g.Outdated()) == 3, "nothing is launched or terminated")
	overwriteJournal(w, ours)
	eachNodeOnce(w, g)
})

var _ = add("group-deleted-in-mid-roll", embeddedOnly, func(w *world.World) {
	w.Timing.Boot = time.Second
	doomed := w.Group("doomed", a, b)
	w.Deployment("web", 2, world.On("doomed"))
	w.MaxUnavailable("web", "0")
	w.Group("general", abc...)
	w.Begin()
	w.Await("the doomed group is draining", func() bool { return len(doomed.Current()) > 0 && len(w.Cordoned()) > 0 })
	held := lo.Map(doomed.Instances, func(i *account.Instance, _ int) string { return i.ID })
	doomed.Delete()
	w.Want("web", 0)
	w.Says("GroupMissing", "doomed")
	w.Finish()
	for _, journal := range w.Journals() {
		text := journal.Data["journal"]
		w.Expect(!strings.Contains(text, `"steps":`) && !world.Names(text, held...), "%s holds no step, loan or guard: %s", journal.Name, text)
	}
})

// dropped restarts the roller in mid-roll, with settings that name only another group.
func dropped(w *world.World, meanwhile func(*world.World)) {
	g, r := stuckInADrain(w)
	r.Kill()
	meanwhile(w)
	w.Group("other")
	w.Env["ROLLER_ASG"], g.Unmanaged = "other", true
	r.Start()
	w.Clean()
	w.Expect(len(g.Outdated()) == 3 && w.MovesOf("db") == 0 && w.Healthy(), "the old nodes stay, and carry the workloads")
	w.Expect(len(w.Journals()) == 0, "the group's journal is removed")
}

var _ = add("group-dropped-in-mid-roll", embeddedOnly, func(w *world.World) { dropped(w, func(*world.World) {}) })

// Neither the settings nor a journal lead to the group: only the marks on its nodes do.
var _ = add("orphaned-marks", embeddedOnly, func(w *world.World) { dropped(w, deleteJournal) })
