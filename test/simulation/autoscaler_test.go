package simulation

import (
	"time"

	"zoneroller/test/world"
)

// burst starts cluster-autoscaler on a group, and gives it pods to launch for just after the roller has next changed
// the group's size. Its cache is as much shorter than the roller's read lag as it is in life.
func (r *roll) burst(g *group) bool {
	// Its writes would undo another owner's, whatever the roller did. Without room it makes none.
	if len(g.changes) > 0 || len(r.Pods(backlog)) > 0 || r.scaled || g.Max < g.Desired+3 {
		return false
	}
	g.scaler, r.scaled = g.ClusterAutoscaler(), true
	g.scaler.Scan, g.scaler.Cache, g.scaler.Provision = 2*time.Second, stallTimeout*6/10, readyTimeout/2
	g.scaler.Repeats = r.chance(20)
	g.scaler.OnWrite = func(made, _ int) { r.noteChange(g, change{delta: made}) }
	pods, size := r.between(1, 3), g.Desired
	r.Until(r.seconds(1, 10), func() bool { return g.Desired != size })
	r.Note("%d pods arrive that each need a node of %s", pods, g.Name)
	r.Deployment(backlog, pods, world.On(g.Name), world.CPU("3"))
	r.Want(backlog, 0)
	r.Disturb()
	return true
}

// stopAutoscalers leaves them the time to answer the last pods.
func (r *roll) stopAutoscalers() {
	for _, g := range r.groups {
		if g.scaler != nil {
			r.After(stallTimeout, g.scaler.Stop)
		}
	}
}
