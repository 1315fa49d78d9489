// Package fleettest builds small fleets, at the shipped settings, for the tests of the parts that rest on fleet.
//
//	b := fleettest.New()
//	g := b.ASG("general")
//	g.Outdated("old", "a")
//	g.Current("new", "a")
//	b.Pod("web-1", "old")
//	f := b.Join()
//	f.Begin("old", fleet.Draining)
//	books := f.Borrowed(g, f.Extra("new", supply.Usable, "old"))
//
// An instance, its node and the node's UID all have one name, and a pod's UID is its name.
package fleettest

import (
	"strings"
	"time"

	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/internal/cluster"
	"zoneroller/internal/settings"
	"zoneroller/roller/fleet"
	"zoneroller/roller/placement/placementtest"
)

// Noon is the time at which a builder starts, on a Thursday. Yesterday is when its nodes and pods came.
var (
	Noon      = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	Yesterday = Noon.AddDate(0, 0, -1)
)

// Builder collects a cluster, its groups and the facts of a pass. All may be changed, and joined again for a later pass.
type Builder struct {
	placementtest.Builder
	// Facts get their Cluster from Join.
	fleet.Facts
	groups []*Group
}

// New takes the settings that differ from the defaults, such as "ROLLER_MAX_SURGE=0".
func New(environment ...string) *Builder {
	b := &Builder{Facts: fleet.Facts{Now: Noon}}
	b.Set(environment...)
	return b
}

// Set replaces the settings with the defaults and these. It panics on a value that the service would refuse.
func (b *Builder) Set(environment ...string) {
	given := lo.SliceToMap(environment, func(variable string) (string, string) {
		name, value, _ := strings.Cut(variable, "=")
		return name, value
	})
	s, _ := lo.Must2(settings.Parse(lo.Assign(map[string]string{"ROLLER_NAMESPACE": "kube-system"}, given)))
	b.Settings = &s
}

// Pod is that of placementtest, with a UID. It has been as it is since Yesterday.
func (b *Builder) Pod(name, node string, options ...placementtest.Option) *cluster.Pod {
	settled := func(pod *cluster.Pod) {
		pod.UID, pod.Running = types.UID(name), node != ""
		pod.CreationTimestamp, pod.Started, pod.ReadyChanged = metav1.NewTime(Yesterday), Yesterday, Yesterday
	}
	return b.Builder.Pod(name, node, append([]placementtest.Option{settled}, options...)...)
}

// Ago is that long before Now.
func (b *Builder) Ago(d time.Duration) time.Time { return b.Now.Add(-d) }

// Wait moves the clock on.
func (b *Builder) Wait(d time.Duration) { b.Now = b.Now.Add(d) }
