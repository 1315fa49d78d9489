package account

import (
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"

	"zoneroller/test/alarm"
)

// Event is a stop, a retirement or a reboot that EC2 has scheduled.
type Event struct {
	Code string
	// At is its NotBefore. Setting it reschedules the event.
	At time.Time
	// Outcome is empty, Completed or Canceled. EC2 goes on listing an event that has one.
	Outcome Outcome
}

// Outcome is how an event has ended, as EC2 puts it before the description.
type Outcome string

// The outcomes.
const (
	Completed Outcome = "[Completed] "
	Canceled  Outcome = "[Canceled] "
)

// Schedule gives the instance an event, such as "instance-retirement". At that time its group terminates it, protected or not.
func (i *Instance) Schedule(code string, at time.Time) *Event {
	e := &Event{Code: code, At: at}
	i.Events = append(i.Events, e)
	return e
}

// expire terminates the instances whose event has come, or whose life is over.
func (g *Group) expire(clock *alarm.Clock) {
	for _, i := range g.Live() {
		for _, e := range i.Events {
			if e.Outcome == "" && clock.Passed(e.At, 0) && !g.Suspended["HealthCheck"] && !g.Suspended["ReplaceUnhealthy"] {
				e.Outcome = Completed
				i.Terminate(Maintenance)
			}
		}
		if g.MaxLifetime > 0 && clock.Passed(i.Born, g.MaxLifetime) && !i.Protected && !g.Suspended["Launch"] && !g.Suspended["Terminate"] {
			i.Terminate(Lifetime)
		}
	}
}

func (a *Account) describeStatus(c Call) (string, *Error) {
	size := c.number("MaxResults", 1000)
	if size < 5 || size > 1000 {
		return "", &Error{"InvalidParameterValue", "MaxResults must be between 5 and 1000."}
	}
	if c.Has("InstanceId.1") || c.Has("IncludeAllInstances") {
		return "", a.unmodelled("DescribeInstanceStatus of chosen or stopped instances")
	}
	found := lo.Filter(a.Instances(), func(i *Instance, _ int) bool { return i.ec2State() == "running" })
	for n, name := range c.list("Filter", ".Name") {
		if name != "event.code" {
			return "", a.unmodelled("DescribeInstanceStatus with the filter " + name)
		}
		codes := patterns(c.list(fmt.Sprintf("Filter.%d.Value", n+1), ""))
		found = slices.DeleteFunc(found, func(i *Instance) bool {
			return !slices.ContainsFunc(i.Events, func(e *Event) bool { return codes.match(e.Code) })
		})
	}
	from := min(c.number("NextToken", 0), len(found))
	to := min(from+size, len(found))
	return tag("instanceStatusSet", each("item", found[from:to], (*Instance).statusXML)) + lo.Ternary(to < len(found), integer("nextToken", to), ""), nil
}

func (i *Instance) statusXML() string {
	return text("instanceId", i.ID) + text("availabilityZone", i.Zone) + tag("instanceState", text("name", i.ec2State())) +
		tag("eventsSet", each("item", i.Events, func(e *Event) string {
			return text("code", e.Code) + text("description", string(e.Outcome)+"The instance is running on degraded hardware") + stamp("notBefore", e.At)
		}))
}
