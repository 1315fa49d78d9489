package fleettest_test

import (
	"fmt"

	"zoneroller/roller/fleet"
	"zoneroller/roller/fleet/fleettest"
	"zoneroller/roller/supply"
)

func Example() {
	b := fleettest.New()
	g := b.ASG("general")
	g.Outdated("old", "a")
	g.Current("new", "a")
	b.Pod("web-1", "old")

	f := b.Join()
	step := f.Begin("old", fleet.Draining)
	books := f.Borrowed(g, f.Extra("new", supply.Usable, "old"))

	fmt.Println(step.Cause())
	fmt.Println(step.ToEvict()[0].Name, "moves to", f.Stocks.Replacements(step)[0])
	fmt.Println("desired", books.Desired(), "own", books.OwnSize())
	// Output:
	// node old makes way for revision v2 of asg/general (its revision is v1)
	// web-1 moves to node new
	// desired 2 own 1
}
