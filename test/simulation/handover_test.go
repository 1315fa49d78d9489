package simulation

import (
	"fmt"
	"strings"
	"time"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"zoneroller/test/kube"
	"zoneroller/test/world"
)

// handOver writes the order of `zoneroller handover` itself. The command would refuse many of these moves at once,
// and yet each may become what it is after the command has looked.
func (e *exodus) handOver() {
	e.tally.Cases["handover"]++
	e.writeOrders(fmt.Sprintf(`{"version":1,"groups":{"asg/%s":{"replaceWith":"asg/%s","handover":true}}}`, e.old.Name, e.successor.Name))
	e.OnWrite(func(q world.Request) {
		if q.Action == "UpdateAutoScalingGroup" && strings.Contains(q.Object, "MinSize=") {
			e.Expect(strings.Contains(q.Object, "="+e.old.Name+" ") && e.old.Min <= e.old.Want.Min, "only the old group's minimum is lowered, not %s", q.Object)
		}
	})
}

func (e *exodus) writeOrders(text string) {
	e.Note("someone writes the orders %s", text)
	orders := &core.ConfigMap{
		ObjectMeta: meta.ObjectMeta{Namespace: world.RollerNamespace, Name: "zoneroller-orders", Labels: map[string]string{"zoneroller/record": "orders"}},
		Data:       map[string]string{"orders": text},
	}
	kube.ConfigMaps.Create(e, orders)
}

// objectToHandover lets the minimum stay low while the move stands or is done.
func (e *exodus) objectToHandover() string {
	least := e.old.Want.Min
	defer func() { e.old.Want.Min = least }()
	e.old.Want.Min = min(least, e.old.Min)
	return e.objection()
}

// cancelHandover gives up a handover that is blocked, and expects the old group's minimum back.
func (e *exodus) cancelHandover() {
	old := e.old
	if len(old.Live()) == 0 {
		return
	}
	e.Expect(e.Command("replace", "--group", old.Name, "--cancel").Code == 0, "the handover is cancelled")
	e.Expect(e.Until(time.Minute, func() bool { return old.Min == old.Want.Min }), "the minimum is put back to %d, not %d", old.Want.Min, old.Min)
}
