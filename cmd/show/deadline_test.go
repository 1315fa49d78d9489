package show

import (
	"testing"
	"time"

	"zoneroller/internal/reason"
	"zoneroller/internal/status"
)

func TestEachNamespaceGetsItsOwnObstacles(t *testing.T) {
	at := time.Date(2026, 7, 10, 18, 0, 0, 0, time.UTC)
	pinned := func(namespace, app, node string) status.Obstacle {
		why := reason.DoNotDisrupt.Because("%s on %s says no", app, node).Fix("let %s go", app)
		return status.Obstacle{Node: node, Finding: status.Finding{Reason: why, Namespace: namespace, Workload: "Deployment/" + app}}
	}
	var p Page
	WriteObstacles(&p, []status.Group{
		{Deadline: status.Deadline{At: at, Obstacles: []status.Obstacle{pinned("pay", "ledger", "a"), pinned("shop", "cart", "a")}}},
		{Deadline: status.Deadline{At: at.Add(time.Hour), Obstacles: []status.Obstacle{pinned("pay", "ledger", "b")}, Unlisted: 2}},
	})
	want := `
In the way of a deadline, in namespace pay
  a, b, to be gone by 2026-07-10 18:00 UTC, held by Deployment/ledger
  blocker: ledger on a says no
  blocker: ledger on b says no
    fix: let ledger go

In the way of a deadline, in namespace shop
  a, to be gone by 2026-07-10 18:00 UTC, held by Deployment/cart
  blocker: cart on a says no
    fix: let cart go

2 more are in the way; zoneroller plan lists them all
`
	if p.String() != want {
		t.Errorf("got %s", p.String())
	}
}
