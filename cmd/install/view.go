package install

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/rand"

	"zoneroller/internal/orders"
	"zoneroller/internal/settings"
	"zoneroller/internal/status"
)

// View is what a namespace shows of the service, which may be running, stopped, or never have been there.
type View struct {
	Namespace string
	Groups    []status.Group
	// Seen are the groups as they were before this command asked anything.
	Seen   []status.Group
	Orders orders.Orders
	// Leader is empty when nobody holds the Lease, and Settings nil when none are published.
	Leader   string
	Settings settings.Published
}

// Empty reports whether nothing at all is on record.
func (v View) Empty() bool { return len(v.Groups) == 0 && !v.HasService() }

// Leaseless reports whether the service runs without election, so that only its answer shows that it is alive.
func (v View) Leaseless() bool { return v.Leader == "" && !v.Settings.Elects() }

// tooNew is true for a group of which this release can read nothing.
func tooNew(g status.Group) bool { return g.Version > status.Version }

// OlderService reports whether the running service is of an earlier release, which would refuse today's orders.
func (v View) OlderService() bool {
	return v.Leader != "" && len(v.Groups) > 0 && !slices.ContainsFunc(v.Groups, func(g status.Group) bool { return g.Version >= status.Version })
}

// Stale reports whether nobody is known to keep the status current.
func (v View) Stale() bool {
	if v.Leaseless() {
		return !Answered(v.Groups, v.Orders.Asked)
	}
	return v.Leader == ""
}

// MayRun reports whether there may be a service to answer a question.
func (v View) MayRun() bool { return v.Leader != "" || v.Leaseless() }

// CommandIdentity is the name under which a command holds the Lease. No pod's name has its "@".
func CommandIdentity(user, command string) string {
	return cmp.Or(user, "someone") + "@" + command + "_" + rand.String(8)
}

// LedByCommand reports whether the leader will end by itself, and selects only its own groups.
func (v View) LedByCommand() bool { return strings.Contains(v.Leader, "@") }
