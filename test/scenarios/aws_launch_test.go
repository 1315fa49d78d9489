package scenarios

import (
	"os"
	"strings"
	"time"

	"github.com/samber/lo"

	"zoneroller/test/account"
	"zoneroller/test/world"
)

const (
	fullPolicy     = "../../deploy/iam/policy.json"
	smallerPolicy  = "../../deploy/iam/policy-without-launch.json"
	releasedPolicy = "testdata/released-policy.json"
)

// underPolicy enforces a policy, and prepares it and the groups as the install guide says.
func underPolicy(w *world.World, path string) {
	document := strings.ReplaceAll(string(lo.Must(os.ReadFile(path))), "NODE_ROLE", account.NodeRole)
	w.AWS.Policy = lo.Must(account.ParsePolicy(document))
	for _, g := range w.AWS.Groups {
		g.Tags["zoneroller/managed"], g.Template.Tags["zoneroller/managed"] = "true", "true"
	}
}

// needsEveryRight is a group about which the roller makes every call that it can.
func needsEveryRight(w *world.World) {
	w.Env["ROLLER_CAN_INCREASE_MAX"] = "true"
	g := lopsided(w)
	g.Manage("blue")
	g.InStack("nodes")
	g.Max, g.ZonalShift = 1, true
}

var _ = add("full-policy", embeddedOnly, func(w *world.World) {
	w.AWS.Partition = "aws-us-gov"
	needsEveryRight(w)
	w.AWS.SubnetsIn(c)[0].Free = 0
	w.AWS.AddSubnet(c)
	underPolicy(w, fullPolicy)
	w.Begin()
	w.Finish()
	w.Expect(len(w.AWS.Denied) == 0 && w.AWS.Launched == 1, "one launch, and no denial, but %v", w.AWS.Denied)
})

var _ = add("smaller-policy", embeddedOnly, func(w *world.World) {
	w.Env["ROLLER_LAUNCH_INSTANCES"] = "false"
	needsEveryRight(w)
	underPolicy(w, smallerPolicy)
	w.Begin()
	w.Finish()
	delete(w.AWS.Denied, "autoscaling:LaunchInstances") // the roller falls back from it
	w.Expect(len(w.AWS.Denied) == 0, "nothing else is denied, but %v", w.AWS.Denied)
})

// The binary is upgraded, and the policy is not.
var _ = add("released-policy", embeddedOnly|compressed, func(w *world.World) {
	needsEveryRight(w)
	underPolicy(w, releasedPolicy)
	w.Begin()
	w.Finish()
	for _, right := range []string{
		"ec2:RunInstances", "ec2:DescribeInstanceTypes", "eks:DescribeNodegroup", "cloudformation:DescribeStacks", "arc-zonal-shift:GetManagedResource",
	} {
		w.Expect(w.Logged("MissingRight", right), "a warning names %s", right)
		w.Expect(w.AWS.Denied[right] == 1, "%s is tried once, not %d times", right, w.AWS.Denied[right])
	}
})

var _ = add("policy-spares-an-untagged-group", embeddedOnly, func(w *world.World) {
	g := small(w)
	underPolicy(w, fullPolicy)
	delete(g.Tags, "zoneroller/managed")
	w.Begin()
	w.Says("general", "not authorized")
	w.Holds(w.AWhile())
	w.Expect(w.AWS.Launched == 0 && !g.Suspended["AZRebalance"], "the group is not changed")
})

var _ = add("policy-spares-an-untagged-template", embeddedOnly, func(w *world.World) {
	g := lopsided(w)
	underPolicy(w, fullPolicy)
	delete(g.Template.Tags, "zoneroller/managed")
	w.Begin()
	w.Says("ec2:RunInstances", "launch-template")
	w.Finish()
})

// EC2 does not list the instance at once either.
var _ = add("launch-answered-with-its-token", embeddedOnly|crashed, func(w *world.World) {
	w.AWS.Quirks.TokenOnly = time.Hour
	w.AWS.Staleness = func() time.Duration { return time.Second }
	lopsided(w)
	w.Begin()
	w.Finish()
	w.Expect(w.AWS.Launched == 1, "one instance is launched, not %d", w.AWS.Launched)
})

var _ = add("launch-leaves-desired-capacity", embeddedOnly, func(w *world.World) {
	w.AWS.Quirks.LeavesDesired = true
	g := small(w)
	w.Begin()
	replacement := awaitReplacement(w, g)
	w.Await("it is in service", func() bool { return replacement.State == account.InService })
	w.Expect(g.Desired == 4, "desired capacity covers the replacement, but is %d", g.Desired)
	w.Finish()
	w.Expect(w.AWS.Launched == 3, "one launch a node, not %d", w.AWS.Launched)
})

var _ = add("launch-wants-a-subnet", embeddedOnly|crashed, func(w *world.World) {
	w.AWS.Quirks.WantsSubnet = true
	lopsided(w)
	w.Begin()
	w.Finish()
	w.Expect(w.AWS.Launched == 1, "one instance is launched, not %d", w.AWS.Launched)
})

var _ = add("subnet-without-addresses", embeddedOnly, func(w *world.World) {
	lopsided(w)
	w.AWS.AddSubnet(c)
	subnets := w.AWS.SubnetsIn(c)
	subnets[0].Free, subnets[1].Free = 0, 0
	w.Begin()
	w.Says(c, "free addresses", subnets[1].ID)
	w.Holds(w.AWhile())
	subnets[1].Free = 100
	w.Finish()
	w.Expect(w.AWS.Launched == 1, "one instance is launched, not %d", w.AWS.Launched)
})

var _ = add("launch-failure-names-its-cause", embeddedOnly, func(w *world.World) {
	g := lopsided(w)
	g.MixesSpot = true
	g.LaunchError = &account.Error{Code: "Client.InvalidKMSKey.InvalidState", Message: "The KMS key provided is in an incorrect state."}
	w.Begin()
	w.Says("general", "KMS key", "key policy")
	g.LaunchError = nil
	w.Finish()
})
