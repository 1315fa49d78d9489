package account

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Version is one version of a launch template.
type Version struct {
	// Image is an AMI ID, or "resolve:ssm:" and the name of a parameter.
	Image        string
	InstanceType string
	UserData     string
	// Broken instances run, but never join the cluster.
	Broken bool
	// Kubelet is the nodes' version, if not the API server's.
	Kubelet string
	// Labels go on the nodes.
	Labels map[string]string
}

// Template is a launch template. Version numbers start at 1.
type Template struct {
	Name     string
	Versions []*Version
	Default  int
	Tags     map[string]string
}

// NewTemplate returns a template with one version.
func NewTemplate(name string) *Template {
	return &Template{Name: name, Default: 1, Tags: map[string]string{}, Versions: []*Version{{Image: "ami-1", InstanceType: "m6i.xlarge"}}}
}

// Release adds a working version with a new image, and returns it for further changes.
func (t *Template) Release() *Version {
	next := *t.Versions[len(t.Versions)-1]
	next.Image, next.Broken = fmt.Sprint("ami-", len(t.Versions)+1), false
	t.Versions = append(t.Versions, &next)
	return &next
}

func (t *Template) id() string { return fmt.Sprintf("lt-%x", t.Name) }

// number resolves a version as a request spells it, or returns 0.
func (t *Template) number(version string) int {
	switch version {
	case "$Latest":
		return len(t.Versions)
	case "$Default":
		return t.Default
	}
	if n, err := strconv.Atoi(version); err == nil && n > 0 && n <= len(t.Versions) {
		return n
	}
	return 0
}

// Override is one instance type of a mixed instances policy.
type Override struct {
	InstanceType string
	// Weight is 0 in a group without weights.
	Weight int
	// Template, unless nil, replaces the group's.
	Template *Template
}

// State is an instance's lifecycle state.
type State string

// The states that the account moves instances through. Standby is for scenarios to set.
const (
	Pending     State = "Pending"
	InService   State = "InService"
	Standby     State = "Standby"
	Terminating State = "Terminating"
)

// Instance is a member of a group.
type Instance struct {
	Version  // as launched, with the alias and the override resolved
	Group    *Group
	ID, Node string
	Zone     string
	State    State
	// Protected is protection from scale-in.
	Protected bool
	// Unhealthy instances are terminated after Timing.Rebalance, unless ReplaceUnhealthy is suspended.
	Unhealthy bool
	// Founding instances came with the group, and need no time to boot.
	Founding bool
	// Born is its launch time. Setting it back makes the instance older.
	Born   time.Time
	Events []*Event

	override Override
	template *Template
	number   int
	token    string
	stopped  time.Time
	// successor is the instance that Capacity Rebalancing launched for it.
	successor *Instance
}

// Alive reports whether the instance counts towards desired capacity.
func (i *Instance) Alive() bool { return i.State == Pending || i.State == InService }

// Outdated reports whether a launch today would give another instance.
func (i *Instance) Outdated() bool {
	t := cmp.Or(i.override.Template, i.Group.Template)
	number := t.number(i.Group.Version)
	return t != i.template || number != i.number || i.Group.account.resolve(t.Versions[number-1].Image) != i.Image
}

// Weight is how many units of capacity the instance is.
func (i *Instance) Weight() int {
	switch i.Group.CapacityType {
	case "vcpu":
		return vCPUs(i.InstanceType)
	case "memory-mib":
		return mebibytes(i.InstanceType)
	}
	return max(1, i.override.Weight)
}

// Group is an Auto Scaling group. Setting a field is like an outsider's call to the API.
type Group struct {
	Name              string
	Zones             []string
	Min, Max, Desired int
	Template          *Template
	// Version is a number, $Latest or $Default.
	Version string
	// LaunchConfiguration shows the template's versions as launch configurations.
	LaunchConfiguration bool
	// Overrides make a mixed instances policy. Launches take them in turn.
	Overrides []Override
	// MixesSpot and WarmPool, like LaunchConfiguration, make the group refuse LaunchInstances.
	MixesSpot, WarmPool bool
	// ProtectNew protects instances from scale-in at birth.
	ProtectNew bool
	// CapacityType is the unit of Min, Max and Desired: empty, "vcpu" or "memory-mib". No instance shows such a weight.
	CapacityType string
	// LaunchHook and TerminateHook are how long lifecycle hooks keep an instance in Pending:Wait and Terminating:Wait.
	LaunchHook, TerminateHook time.Duration
	// Retains keeps an instance running in Terminating:Retained after its hook.
	Retains bool
	// CapacityRebalance is shown to callers. Instance.AtRisk sets it to work.
	CapacityRebalance bool
	// ZonalShift is true when shifts are enabled, and ShiftedFrom is the zone of the one that is active.
	ZonalShift  bool
	ShiftedFrom string
	// LaunchError, unless nil, is EC2's answer to every launch.
	LaunchError *Error
	// NodeGroupStatus and StackStatus are what EKS and CloudFormation say, after Manage and InStack.
	NodeGroupStatus, StackStatus string
	// ResourceStatus is what CloudFormation says of the group itself, unless that is the same as of its stack.
	ResourceStatus string
	// SizeLag is how long EKS takes to show a managed group's sizes, once they have changed.
	SizeLag time.Duration
	// MaxLifetime, unless zero, is the age at which it terminates an instance that is not protected. AWS wants a day or more.
	MaxLifetime time.Duration
	Created     time.Time
	// Balanced groups have a target group attached.
	Balanced bool
	// Refresh is the status of the latest instance refresh, if there was one.
	Refresh   string
	Suspended map[string]bool
	Tags      map[string]string
	Instances []*Instance

	account    *Account
	stored     Sizes     // by EKS
	forced     time.Time // when EKS ends its nodes, once it is being deleted
	turn       int
	warm       []int      // the versions of the instances in the warm pool
	activities []activity // oldest first
	history    []description
}

// AddGroup creates a group without instances. Populate gives it some.
func (a *Account) AddGroup(name string, zones []string) *Group {
	g := &Group{
		Name: name, Zones: zones, Max: 2, Template: NewTemplate(name), Version: "$Latest",
		Suspended: map[string]bool{}, Tags: map[string]string{"team": "platform"}, account: a, Created: time.Now(),
	}
	a.Groups = append(a.Groups, g)
	return g
}

// Populate adds a running instance in each of zones, and makes room for it.
func (g *Group) Populate(zones ...string) {
	for _, zone := range zones {
		i := g.newInstance(zone)
		i.State, i.Founding = InService, true
		g.Desired, g.Max = g.Desired+i.Weight(), g.Max+2*i.Weight()
	}
}

// Warm gives the group a warm pool, with instances of today's version. Launches take them first.
func (g *Group) Warm(instances int) {
	g.WarmPool, g.warm = true, slices.Repeat([]int{g.Template.number(g.Version)}, instances)
}

// Live returns the instances that count towards desired capacity.
func (g *Group) Live() []*Instance {
	return slices.DeleteFunc(slices.Clone(g.Instances), func(i *Instance) bool { return !i.Alive() })
}

// Outdated returns the live instances that a roll has to replace.
func (g *Group) Outdated() []*Instance {
	return slices.DeleteFunc(g.Live(), func(i *Instance) bool { return !i.Outdated() })
}

// Current returns the live instances that are up to date.
func (g *Group) Current() []*Instance { return slices.DeleteFunc(g.Live(), (*Instance).Outdated) }

// InZone counts the capacity in a zone.
func (g *Group) InZone(zone string) (units int) {
	for _, i := range g.Instances {
		if i.Alive() && i.Zone == zone {
			units += i.Weight()
		}
	}
	return units
}

// Capacity adds up the weights of the live instances.
func (g *Group) Capacity() (units int) {
	for _, i := range g.Instances {
		if i.Alive() {
			units += i.Weight()
		}
	}
	return units
}

func (g *Group) newInstance(zone string) *Instance {
	a := g.account
	a.serial++
	i := &Instance{
		Group: g, Zone: zone, State: Pending, Protected: g.ProtectNew, Born: time.Now(),
		ID:   fmt.Sprintf("i-%09x%08x", a.tag, a.serial),
		Node: fmt.Sprintf("ip-10-%d-%c-%d.ec2.internal", a.tag, zone[len(zone)-1], a.serial),
	}
	if len(g.Overrides) > 0 {
		i.override = g.Overrides[g.turn%len(g.Overrides)]
		g.turn++
	}
	i.template = cmp.Or(i.override.Template, g.Template)
	i.number = i.template.number(g.Version)
	if len(g.warm) > 0 {
		i.number, g.warm = g.warm[0], g.warm[1:]
	}
	i.Version = *i.template.Versions[i.number-1]
	i.Image, i.InstanceType = a.resolve(i.Image), cmp.Or(i.override.InstanceType, i.InstanceType)
	g.Instances = append(g.Instances, i)
	return i
}

func (a *Account) resolve(image string) string {
	if name, aliased := strings.CutPrefix(image, "resolve:ssm:"); aliased {
		return a.Parameters[name]
	}
	return image
}
