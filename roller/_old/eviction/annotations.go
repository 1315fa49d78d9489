package eviction

import (
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"

	"zoneroller/internal/cluster"
	"zoneroller/internal/reason"
)

// Whoever wrote an annotation that cannot be read probably meant to refuse something, so it does.

const unreadable = "%s is annotated %s=%q, which cannot be read, and so counts as a refusal"

// quotable keeps a message short, however long the annotation is.
func quotable(value string) string { return lo.Ellipsis(value, 40) }

func (c *Consent) protected(pod *cluster.Pod) reason.Reason {
	if len(pod.Annotations) == 0 {
		return reason.Reason{}
	}
	const remedy = "remove the annotation, or delete the pod when it may go"
	who, value := "pod "+pod.Key().String(), strings.TrimSpace(pod.Annotations[cluster.SafeToEvict])
	switch safe, said := parseBool(value); {
	case said && !safe:
		return reason.DoNotDisrupt.Because("%s is annotated %s=false", who, cluster.SafeToEvict).Fix(remedy)
	case !said && value != "" && !pod.OnCompletion():
		return reason.DoNotDisrupt.Because(unreadable, who, cluster.SafeToEvict, quotable(value)).Fix("write true, false or on-completion")
	}
	// Karpenter's annotation is "true", or how long after its start the pod is protected.
	value = strings.TrimSpace(pod.Annotations[cluster.DoNotDisrupt])
	long, err := time.ParseDuration(value)
	switch refuses, said := parseBool(value); {
	case refuses, err == nil && c.Now.Before(pod.Started.Add(long)):
		return reason.DoNotDisrupt.Because("%s is annotated %s", who, cluster.DoNotDisrupt).Fix(remedy)
	case !said && value != "" && err != nil:
		return reason.DoNotDisrupt.Because(unreadable, who, cluster.DoNotDisrupt, quotable(value)).Fix("write true, false, or a duration such as 90m or 168h")
	}
	return reason.Reason{}
}

// NodeProtected objects to a node that is annotated not to be disrupted.
func NodeProtected(node *cluster.Node) reason.Reason {
	value := strings.TrimSpace(node.Object.Annotations[cluster.DoNotDisrupt])
	switch refuses, said := parseBool(value); {
	case refuses:
		return reason.DoNotDisrupt.Because("node %s is annotated %s", node.Name, cluster.DoNotDisrupt).Fix("remove the annotation when the node may go")
	case !said && value != "":
		return reason.DoNotDisrupt.Because(unreadable, "node "+node.Name, cluster.DoNotDisrupt, quotable(value)).Fix("write true or false")
	}
	return reason.Reason{}
}

// BadStartFirst warns of a wish about starting first that cannot be read.
func BadStartFirst(pod *cluster.Pod) reason.Reason {
	value := strings.TrimSpace(pod.Annotations[cluster.StartFirst])
	if _, said := parseBool(value); said || value == "" {
		return reason.Reason{}
	}
	return reason.BadAnnotation.Because(unreadable+" of a second pod", "pod "+pod.Key().String(), cluster.StartFirst, quotable(value)).Fix("write true or false")
}

// IsTrue reads an annotation as people write it.
func IsTrue(text string) bool {
	yes, _ := parseBool(text)
	return yes
}

// parseBool is asked of every pod, and most say nothing, so that case builds no error.
func parseBool(text string) (value, ok bool) {
	if text == "" {
		return false, false
	}
	value, err := strconv.ParseBool(strings.TrimSpace(text))
	return value, err == nil
}
