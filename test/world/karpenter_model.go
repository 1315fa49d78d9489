package world

import (
	"fmt"
	"hash/fnv"
	"slices"
	"time"

	"github.com/samber/lo"
	core "k8s.io/api/core/v1"
	storage "k8s.io/api/storage/v1"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"zoneroller/test/account"
	"zoneroller/test/alarm"
	"zoneroller/test/apiserver"
	"zoneroller/test/fit"
	"zoneroller/test/kube"
)

const (
	terminationFinalizer = "karpenter.sh/termination"
	// validationDelay is how long Karpenter thinks a consolidation over.
	validationDelay     = 15 * time.Second
	registrationTimeout = 15 * time.Minute
)

var (
	ec2NodeClasses = kube.Custom(schema.GroupVersionKind{Group: "karpenter.k8s.aws", Version: "v1", Kind: "EC2NodeClass"}, "ec2nodeclasses", false)
	disruptedTaint = core.Taint{Key: "karpenter.sh/disrupted", Effect: core.TaintEffectNoSchedule}
)

// model is Karpenter with its AWS provider, as far as the life of a claim goes. It does not provision
// for pending pods, or replace drifted nodes.
type model struct {
	*Karpenter
	clock *alarm.Clock
	// compared holds the versions of each claim and its pool that were last compared.
	compared map[types.UID][2]string
}

func (p *embedded) runKarpenter(k *Karpenter) classRef {
	p.Serve(nodePools.Kind, nodeClaims.Kind, ec2NodeClasses.Kind)
	ec2NodeClasses.Create(p, newCustom(ec2NodeClasses, "default",
		`{"status": {"amis": [{"id": "ami-1"}], "subnets": [{"zone": %q}, {"zone": %q}, {"zone": %q}]}}`, A, B, C))
	compared := map[types.UID][2]string{}
	p.world.Control(func(clock *alarm.Clock) {
		m := model{k, clock, compared}
		for _, raw := range nodePools.List(p) {
			m.runPool(raw)
		}
		for _, c := range k.claims() {
			m.runClaim(c)
		}
	})
	return classRef{ec2NodeClasses.Group, ec2NodeClasses.Kind.Kind, "default"}
}

func (p *embedded) liveClaims() []custom { return nodeClaims.List(p) }

func (p *embedded) provision(pool *NodePool, zones []string) {
	raw := pool.object()
	template := decodeAs[poolView](raw).Spec.Template
	annotations, _, _ := unstructured.NestedStringMap(raw.Object, "spec", "template", "metadata", "annotations")
	spec, _, _ := unstructured.NestedMap(raw.Object, "spec", "template", "spec")
	for n, zone := range zones {
		claim := newCustom(nodeClaims, fmt.Sprint(pool.Name, "-", n), `{"spec": %s}`, toJSON(spec))
		inZone := core.NodeSelectorRequirement{Key: core.LabelTopologyZone, Operator: core.NodeSelectorOpIn, Values: []string{zone}}
		merge(claim, `{"spec": {"requirements": %s}}`, toJSON(append(slices.Clone(template.Spec.Requirements), inZone)))
		claim.SetLabels(lo.Assign(template.Metadata.Labels, map[string]string{poolLabel: pool.Name}))
		claim.SetAnnotations(lo.Assign(annotations, raw.GetAnnotations()))
		nodeClaims.Create(p, claim)
	}
}

// Disrupt has the model pick a node for consolidation, and wait for that node's own replacement. It
// goes on when told to remove the node.
func (k *Karpenter) Disrupt(node string) (remove func()) {
	w := k.world
	c, _ := lo.Find(k.claims(), func(c NodeClaim) bool { return c.Status.NodeName == node })
	w.Note("Karpenter starts to disrupt %s", node)
	model{Karpenter: k}.taint(kube.Nodes.Named(w, node))
	model{Karpenter: k}.set(c, Disrupting, true, "Underutilized")
	return func() { nodeClaims.Delete(w, nodeClaims.Named(w, c.Name)) }
}

// runPool hashes the template. As in Karpenter, the hash leaves out the requirements.
func (m model) runPool(raw custom) {
	if m.validated(raw) == raw.GetGeneration() && m.view(raw).ready() {
		return
	}
	template, _, _ := unstructured.NestedMap(raw.Object, "spec", "template")
	unstructured.RemoveNestedField(template, "spec", "requirements")
	sum := fnv.New64()
	_, _ = sum.Write(toJSON(template))
	nodePools.Edit(m.world, raw, func(raw custom) {
		merge(raw, `{"metadata": {"annotations": {%q: "%d", %q: "v3"}}, "status": {"conditions": [{"type": "Ready", "status": "True"},
			{"type": "ValidationSucceeded", "status": "True", "observedGeneration": %d}]}}`,
			hashAnnotation, sum.Sum64(), hashAnnotation+"-version", raw.GetGeneration())
	})
}

// validated is the generation of the pool that Karpenter has last seen.
func (m model) validated(raw custom) int64 {
	return lo.FromPtr(apimeta.FindStatusCondition(m.view(raw).Status.Conditions, "ValidationSucceeded")).ObservedGeneration
}

func (m model) runClaim(c NodeClaim) {
	w := m.world
	node := kube.Nodes.Named(w, c.Status.NodeName)
	switch {
	case c.DeletionTimestamp != nil:
		m.terminate(c, node)
	case !c.Expires().IsZero() && m.clock.Passed(c.Expires(), 0): // whatever the budgets and annotations say
		w.Note("claim %s expires", c.Name)
		nodeClaims.Delete(w, nodeClaims.Named(w, c.Name))
	case len(c.Finalizers) == 0:
		m.patch(c, `{"metadata": {"finalizers": [%q]}}`, terminationFinalizer)
	case !c.Is(Launched):
		if !m.Stuck && m.clock.Held("launching", string(c.UID), w.Timing.Pending) {
			m.launch(c)
		}
	case !c.Is(Registered) && m.NeverJoins:
		if m.clock.Held("unregistered", string(c.UID), registrationTimeout) {
			w.Note("Karpenter deletes claim %s, whose node has not registered", c.Name)
			nodeClaims.Delete(w, nodeClaims.Named(w, c.Name))
		}
	case !c.Is(Registered):
		if m.clock.Held("booting", string(c.UID), w.Timing.Boot) {
			m.register(c)
		}
	case !c.Is(Initialized):
		if kube.NodeReady(node) {
			w.EditNode(node.Name, func(n *core.Node) { n.Labels[initializedLabel] = "true" })
			m.set(c, Initialized, true, string(Initialized))
		}
	default:
		pool := m.view(nodePools.Named(w, c.Labels[poolLabel]))
		m.markDrift(c, pool)
		m.consolidate(c, node, pool)
	}
}

func meets(labels map[string]string, requirements []core.NodeSelectorRequirement) bool {
	selector := nodeaffinity.NewLazyErrorNodeSelector(&core.NodeSelector{NodeSelectorTerms: []core.NodeSelectorTerm{{MatchExpressions: requirements}}})
	return lo.Must(selector.Match(&core.Node{ObjectMeta: meta.ObjectMeta{Labels: labels}}))
}

// offerings are the labels of what can be launched, cheapest first.
func offerings() (all []map[string]string) {
	for _, name := range []string{instanceType, LargeType} {
		size := sizeOf(name)
		for _, market := range []string{"spot", "on-demand"} {
			for _, zone := range []string{A, B, C} {
				all = append(all, map[string]string{
					core.LabelTopologyRegion: account.Region, core.LabelTopologyZone: zone, core.LabelOSStable: "linux", core.LabelArchStable: "amd64",
					core.LabelInstanceTypeStable: name, capacityTypeLabel: market,
					"karpenter.k8s.aws/instance-cpu": size.Cpu().String(), "karpenter.k8s.aws/instance-memory": fmt.Sprint(size.Memory().Value() >> 20),
				})
			}
		}
	}
	return all
}

func (m model) launch(c NodeClaim) {
	for _, offering := range offerings() {
		labels := lo.Assign(offering, c.Labels)
		zone, size := offering[core.LabelTopologyZone], sizeOf(offering[core.LabelInstanceTypeStable])
		if !m.NoCapacity[zone] && meets(labels, c.Spec.Requirements) && c.Spec.Resources.Requests.Cpu().Cmp(*size.Cpu()) <= 0 {
			m.patch(c, `{"metadata": {"labels": %s}, "status": {"providerID": "aws:///%s/i-%s", "capacity": %[4]s, "allocatable": %[4]s}}`,
				toJSON(labels), zone, c.UID, toJSON(size))
			m.set(c, Launched, true, string(Launched))
			return
		}
	}
	m.world.Note("Karpenter finds no capacity for claim %s, and deletes it", c.Name)
	nodeClaims.Delete(m.world, nodeClaims.Named(m.world, c.Name))
}

// register copies the claim's annotations to its node. Later changes to them are not copied.
func (m model) register(c NodeClaim) {
	name := "node-" + c.Name
	kube.Nodes.Create(m.world, &core.Node{
		ObjectMeta: meta.ObjectMeta{
			Name: name, Annotations: c.Annotations,
			Labels: lo.Assign(c.Labels, map[string]string{core.LabelHostname: name, "karpenter.sh/registered": "true"}),
		},
		Spec:   core.NodeSpec{ProviderID: c.Status.ProviderID, Taints: c.Spec.Taints},
		Status: core.NodeStatus{NodeInfo: core.NodeSystemInfo{KubeletVersion: apiserver.Version}},
	})
	m.patch(c, `{"status": {"nodeName": %q}}`, name)
	m.set(c, Registered, true, string(Registered))
}

// markDrift never finds template drift on a claim without a hash.
func (m model) markDrift(c NodeClaim, pool poolView) {
	versions := [2]string{c.ResourceVersion, pool.ResourceVersion}
	if m.compared[c.UID] == versions {
		return
	}
	m.compared[c.UID] = versions
	switch hash := c.Annotations[hashAnnotation]; {
	case hash != "" && hash != pool.Annotations[hashAnnotation]:
		m.set(c, Drifted, true, "NodePoolDrifted")
	default:
		m.set(c, Drifted, !meets(c.Labels, pool.Spec.Template.Spec.Requirements), "RequirementsDrifted")
	}
}

func (m model) consolidate(c NodeClaim, node *core.Node, pool poolView) {
	after, err := time.ParseDuration(pool.Spec.Disruption.ConsolidateAfter) // "Never" is no duration
	empty := err == nil && len(workloadOn(m.world, node.Name)) == 0 && m.clock.Held("empty", c.Name, after)
	m.set(c, Consolidatable, empty, string(Consolidatable))
	if empty && node.Annotations[DoNotDisrupt] != "true" && m.clock.Held("candidate", c.Name, validationDelay) {
		nodeClaims.Delete(m.world, nodeClaims.Named(m.world, c.Name))
	}
}

// terminate drains the node, waits for its volumes to detach, and lets it go. As in Karpenter, a pod that tolerates
// the taint is not evicted, since its successor could come straight back.
func (m model) terminate(c NodeClaim, node *core.Node) {
	w := m.world
	if node != nil {
		m.taint(node)
		for _, p := range workloadOn(w, node.Name) {
			if !fit.Tolerates(&p.Spec, disruptedTaint) {
				kube.Pods.Delete(w, p)
			}
		}
		attached := slices.ContainsFunc(kube.Attachments.List(w), func(a *storage.VolumeAttachment) bool { return a.Spec.NodeName == node.Name })
		if attached || !m.clock.Held("terminating", c.Name, w.Timing.Shutdown) {
			return
		}
		kube.Nodes.Delete(w, node)
	}
	m.patch(c, `{"metadata": {"finalizers": null}}`)
}

func (m model) taint(node *core.Node) {
	if !slices.Contains(node.Spec.Taints, disruptedTaint) {
		m.world.EditNode(node.Name, func(n *core.Node) { n.Spec.Taints = append(n.Spec.Taints, disruptedTaint) })
	}
}

func (m model) patch(c NodeClaim, format string, args ...any) {
	nodeClaims.Edit(m.world, nodeClaims.Named(m.world, c.Name), func(raw custom) { merge(raw, format, args...) })
}

// set adds or removes a condition, unless the claim is already so.
func (m model) set(c NodeClaim, condition Condition, holds bool, why string) {
	if c.Is(condition) == holds {
		return
	}
	conditions := decodeClaim(nodeClaims.Named(m.world, c.Name)).Status.Conditions
	if apimeta.RemoveStatusCondition(&conditions, string(condition)); holds {
		apimeta.SetStatusCondition(&conditions, meta.Condition{Type: string(condition), Status: meta.ConditionTrue, Reason: why})
	}
	m.patch(c, `{"status": {"conditions": %s}}`, toJSON(conditions))
}
