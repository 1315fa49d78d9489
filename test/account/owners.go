package account

import (
	"cmp"
	"encoding/json"
	"net/http"
	"net/url"
	"strings"

	"github.com/samber/lo"
)

// InStack makes the group a resource of a CloudFormation stack, as eksctl does.
func (g *Group) InStack(name string) {
	g.Tags["aws:cloudformation:stack-name"] = name
	g.Tags["aws:cloudformation:stack-id"] = g.account.arn("cloudformation", "stack/"+name+"/0")
	g.Tags["aws:cloudformation:logical-id"] = "NodeGroup"
	g.StackStatus = "CREATE_COMPLETE"
}

// ParseRequest reads a request of any service. EKS and zonal shift name the action in the path.
func ParseRequest(r *http.Request, body []byte) (Call, error) {
	parts := strings.Split(strings.Trim(r.URL.Path, "/"), "/")
	switch {
	case len(body) > 0:
		return ParseCall(body)
	case len(parts) == 4 && parts[0] == "clusters" && parts[2] == "node-groups":
		return Call{"DescribeNodegroup", url.Values{"Version": {eksVersion}, "cluster": {parts[1]}, "nodegroup": {parts[3]}}}, nil
	case parts[0] == "managedresources":
		return Call{"GetManagedResource", url.Values{"Version": {zonalShiftVersion}, "arn": {strings.Join(parts[1:], "/")}}}, nil
	}
	return Call{r.Method + " " + r.URL.Path, url.Values{}}, nil
}

func (a *Account) describeStack(c Call) (string, *Error) {
	g, found := lo.Find(a.Groups, func(g *Group) bool { return g.Tags["aws:cloudformation:stack-id"] == c.Get("StackName") })
	if !found {
		return "", invalid("Stack with id %s does not exist", c.Get("StackName"))
	}
	return tag("Stacks", tag("member", text("StackName", g.Tags["aws:cloudformation:stack-name"]), text("StackStatus", g.StackStatus))), nil
}

func (a *Account) describeStackResource(c Call) (string, *Error) {
	g, found := lo.Find(a.Groups, func(g *Group) bool {
		return g.Tags["aws:cloudformation:stack-id"] == c.Get("StackName") && g.Tags["aws:cloudformation:logical-id"] == c.Get("LogicalResourceId")
	})
	if !found {
		return "", invalid("Resource %s does not exist for stack %s", c.Get("LogicalResourceId"), c.Get("StackName"))
	}
	return tag("StackResourceDetail", text("PhysicalResourceId", g.Name), text("ResourceStatus", cmp.Or(g.ResourceStatus, g.StackStatus))), nil
}

func (a *Account) describeZonalShifts(c Call) (string, *Error) {
	from := a.ShiftedFrom
	if g, found := lo.Find(a.Groups, func(g *Group) bool { return g.ZonalShift && g.arn() == c.Get("arn") }); found {
		from = g.ShiftedFrom
	} else if c.Get("arn") != a.arn("eks", "cluster/"+Cluster) {
		return "", &Error{"ResourceNotFoundException", "The managed resource was not found."}
	}
	shifts := []map[string]string{}
	if from != "" {
		shifts = append(shifts, map[string]string{"zonalShiftId": "shift-1", "appliedStatus": "APPLIED", "awayFrom": ZoneID(from)})
	}
	return toJSON(map[string][]map[string]string{"zonalShifts": shifts}), nil
}

func toJSON[T any](value T) string { return string(lo.Must(json.Marshal(value))) }
