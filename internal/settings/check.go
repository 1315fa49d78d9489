package settings

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/util/validation"

	"zoneroller/internal/reason"
	"zoneroller/internal/settings/endpoint"
)

// reject keeps the first complaint about a variable, and makes none about one that is not set.
func (r *reading) reject(name string, wrong bool, complaint string) {
	if wrong && r.has(name) && r.wrong[name] == nil {
		r.wrong[name] = errors.New(complaint)
	}
}

// checkRestraints refuses what a template with an unset variable leaves behind.
func (r *reading) checkRestraints(environment map[string]string) {
	for _, name := range []string{"ROLLER_APPROVAL", "ROLLER_WINDOWS"} {
		if _, named := environment[name]; named && !r.has(name) {
			r.wrong[name] = errors.New("expected a value; to have the default, leave the variable out")
		}
	}
}

func (r *reading) checkValues() {
	for name, value := range map[string]time.Duration{
		"ROLLER_INTERVAL":      r.Interval,
		"ROLLER_READY_TIMEOUT": r.ReadyTimeout,
		"ROLLER_DRAIN_TIMEOUT": r.DrainTimeout,
		"ROLLER_STALL_TIMEOUT": r.StallTimeout,
	} {
		r.reject(name, value == 0, "expected a duration above zero")
	}
	r.reject("ROLLER_CHECK_DELAY", r.CheckDelay < 1, "expected a number of seconds from 1 up")
	r.reject("ROLLER_MAX_DRAINING", r.MaxDraining < 0, "expected a number of nodes, or 0 for no limit")
	r.reject("ROLLER_HTTP_ADDR", !isAddress(r.HTTPAddr), "expected host:port or :port, such as :8080")
	r.reject("ROLLER_NAMESPACE", !isLabel(r.Namespace), "expected the name of a namespace, such as kube-system")
	r.reject("ROLLER_ASG", slices.Contains(r.ASG, "*"), "expected names; to find groups, use ROLLER_ASG_TAGS")
	for _, name := range r.NodePools {
		r.reject("ROLLER_NODEPOOLS", name != "*" && len(validation.IsDNS1123Subdomain(name)) > 0,
			fmt.Sprintf("expected NodePool names separated by commas, or *, but %q cannot be a name", name))
	}
	for _, name := range r.DisposableVolumes {
		r.reject("ROLLER_DISPOSABLE_VOLUMES", !isLabel(name),
			fmt.Sprintf("expected volume names separated by commas, but %q cannot be a name", name))
	}
	for _, v := range Variables() {
		if v.secretURL && r.has(v.Name) {
			_, r.wrong[v.Name] = endpoint.Parse(r.given[v.Name])
		}
		r.reject(v.Name, !utf8.ValidString(r.given[v.Name]), "expected text in UTF-8")
	}
}

func (r *reading) checkCombinations() {
	r.reject("ROLLER_GATE_QUERY", r.GatePrometheusURL == "", "expected ROLLER_GATE_PROMETHEUS_URL to be set with it")
	r.reject("ROLLER_GATE_PROMETHEUS_URL", r.GateQuery == "", "expected ROLLER_GATE_QUERY to be set with it")
	if !r.Drain && r.wrong["ROLLER_DRAIN"] == nil {
		r.reject("ROLLER_WAIT_FOR_PODS", true, "pods are waited for during a drain, but ROLLER_DRAIN is false")
	}
	if r.Kubernetes || r.wrong["ROLLER_KUBERNETES"] != nil {
		return
	}
	for name, used := range map[string]bool{
		"ROLLER_NODEPOOLS":       len(r.NodePools) > 0,
		"ROLLER_APPROVAL":        r.Approval == Manual,
		"ROLLER_LEADER_ELECT":    r.LeaderElect,
		"ROLLER_MAX_NODE_AGE":    r.MaxNodeAge > 0,
		"ROLLER_MAX_HOLD":        r.MaxHold > 0,
		"ROLLER_RESCUE_STRANDED": r.RescueStranded,
		"ROLLER_START_FIRST":     r.StartFirst,
		"ROLLER_WAIT_FOR_PODS":   true,
	} {
		r.reject(name, used, "this needs a cluster, but ROLLER_KUBERNETES is false")
	}
}

// doubts are about settings that can work, but probably not as their author meant.
func (r *reading) doubts() []string { return append(r.ageDoubts(), r.holdDoubts()...) }

func (r *reading) holdDoubts() []string {
	if r.MaxHold == 0 || r.MaxHold >= time.Hour {
		return nil
	}
	return []string{fmt.Sprintf("ROLLER_MAX_HOLD=%q is under an hour, so the windows and holds of workloads count for little (m is minutes, d is days)",
		r.given["ROLLER_MAX_HOLD"])}
}

func (r *reading) ageDoubts() []string {
	if hold := r.ageHold(); hold.Holds() {
		return []string{hold.String()}
	}
	if r.MaxNodeAge > 0 && r.MaxNodeAge <= r.ReadyTimeout+r.Soak {
		return []string{fmt.Sprintf("ROLLER_MAX_NODE_AGE=%q is within ROLLER_READY_TIMEOUT plus ROLLER_SOAK, "+
			"so a replacement may be outdated before it is used (m is minutes, d is days)", r.given["ROLLER_MAX_NODE_AGE"])}
	}
	return nil
}

// ageHold catches "1m" meant as a month, which would replace nodes for ever.
func (r *reading) ageHold() reason.Reason {
	if r.MaxNodeAge == 0 || r.MaxNodeAge >= time.Hour {
		return reason.Reason{}
	}
	return reason.AgeTooShort.Because("ROLLER_MAX_NODE_AGE=%q is under an hour, so no node is replaced for its age",
		r.given["ROLLER_MAX_NODE_AGE"]).Fix("set an hour or more, such as 30d (m is minutes, d is days)")
}

func isLabel(name string) bool { return len(validation.IsDNS1123Label(name)) == 0 }

func isAddress(address string) bool {
	_, port, errSplit := net.SplitHostPort(address)
	_, errPort := strconv.ParseUint(port, 10, 16)
	return errSplit == nil && errPort == nil
}
