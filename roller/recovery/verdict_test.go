package recovery_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"zoneroller/internal/reason"
	"zoneroller/roller/fleet"
	"zoneroller/roller/supply"
)

func TestWhichNodesGetNoMorePods(t *testing.T) {
	harms := func(s *scene) { s.evict("web-1", "web-3"); s.pass(15 * time.Minute) }
	for _, c := range []struct {
		rule            string
		story           func(*scene)
		bad, suspect    bool
		siblingIsBadToo bool
	}{
		{"a relapse alone condemns none", func(s *scene) { s.turn(s.moved(), false, time.Minute) }, false, false, false},
		{"an extra that has failed, and only that", func(s *scene) { s.extras = []*supply.Extra{s.fleet.Extra("new", supply.Faulty, "")} }, true, false, false},
		{"every node of a revision that has halted for harm", harms, true, true, true},
		{"until the hurt pod is well", func(s *scene) { harms(s); s.turn(s.pod("web-3"), true, time.Minute) }, false, false, false},
		{"that of a revision which is given up while a pod fails on it", func(s *scene) { s.turn(s.moved(), false, time.Minute); s.publish() }, true, true, false},
		{"also if the pod fails only afterwards", func(s *scene) {
			pod := s.moved()
			s.publish()
			s.turn(pod, false, time.Minute)
			s.pass(time.Minute)
		}, true, true, false},
		{"although it would pass for the habit of the pods that are yet to move", func(s *scene) {
			pod := s.moved()
			s.Pod("web-4", "old")
			s.publish()
			s.turn(pod, false, time.Minute)
			s.pass(time.Minute)
		}, true, true, false},
		{"or the node does", func(s *scene) {
			s.moved()
			s.publish()
			s.pass(time.Minute)
			s.new.Node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionUnknown, LastTransitionTime: metav1.NewTime(s.Now)}}
			s.pass(time.Minute)
		}, true, true, false},
		{"and one that the group had launched with that revision before the roll", func(s *scene) {
			s.turn(s.moved(), false, time.Minute)
			s.sibling.Drift = "another image"
			s.publish()
		}, true, true, true},
		{"but not if its pods are well", func(s *scene) { s.moved(); s.publish() }, false, false, false},
	} {
		t.Run(c.rule, func(t *testing.T) {
			s := newScene()
			s.sibling = s.group.Current("sibling", "b")
			c.story(s)
			s.pass(time.Second)
			node, r := s.fleet.Member("new"), s.all
			if sibling := r.Bad(s.fleet.Member("sibling")); r.Bad(node) != c.bad || r.Suspect(node) != c.suspect || sibling != c.siblingIsBadToo || r.Bad(s.fleet.Member("next")) {
				t.Errorf("new is bad: %t, and suspect: %t; its sibling is bad: %t; an old node is: %t", r.Bad(node), r.Suspect(node), sibling, r.Bad(s.fleet.Member("next")))
			}
		})
	}
}

func TestWhichStepsARelapseHolds(t *testing.T) {
	s := newScene()
	s.turn(s.moved(), false, time.Minute)
	for _, c := range []struct {
		rule string
		step fleet.Work
		want reason.Code
	}{
		{"one that goes on with the roll", *s.step, reason.Relapse},
		{"not one that takes pods back", fleet.Work{Goal: fleet.Goal{Then: fleet.Stay}}, ""},
		{"not one that replaces a bad node", fleet.Work{Goal: s.step.Goal, Mends: true}, ""},
	} {
		t.Run(c.rule, func(t *testing.T) {
			if got := s.verdict.Calm(&c.step); got.Code != c.want {
				t.Errorf("it waits for %q, want %q", got, c.want)
			}
		})
	}
}

func TestPodsOfANodeThatAWSTakesAwayAreNotHeldAgainstTheRevision(t *testing.T) {
	s := newScene()
	pod := s.moved()
	s.new.Doomed = true
	s.turn(pod, false, time.Minute)
	if s.pass(time.Hour); s.verdict.Relapse().Holds() || s.verdict.Fault.Holds() {
		t.Errorf("the relapse is %q, and the fault %q", s.verdict.Relapse(), s.verdict.Fault)
	}
}
