package world_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"zoneroller/test/kube"
	"zoneroller/test/world"
)

// database is three nodes, each with a member whose volume ties it to its zone.
func database(s *standIn) *world.Group {
	g := s.Group("general", world.A, world.B, world.C)
	s.StatefulSet("db", []string{world.A, world.B, world.C})
	s.Settle()
	return g
}

// surge gives a member somewhere to go, and cordons its node.
func surge(s *standIn, member int) *core.Pod {
	pod := s.Pods("db")[member]
	s.do(launch("general", s.AWS.Instance(pod.Spec.NodeName).Zone, pod.Name))
	s.Sleep(s.Timing.Boot + s.Timing.Driver + time.Second/10)
	s.do(cordon(pod.Spec.NodeName))
	return pod
}

func TestCarefulRollPasses(t *testing.T) {
	play(t, func(s *standIn) {
		g := database(s)
		g.Release()
		for member, old := range g.Outdated() {
			s.do(evict(surge(s, member)))
			s.Await("the member is back", s.Healthy)
			s.do(terminate(old))
		}
		s.Finish()
		s.Expect(s.MovesOf("db") == 3 && s.AWS.Launched == 3, "three moves and three launches")
	}).Check(t)
}

var misdeeds = map[string]func(*standIn, *world.Group){
	"without a destination: map[volume node affinity:2]": func(s *standIn, g *world.Group) {
		s.do(cordon(g.Instances[0].Node))
		s.do(evict(s.Pods("db")[0]))
	},
	"since an eviction": func(s *standIn, g *world.Group) {
		pod := surge(s, 0)
		s.do(evict(pod))
		s.do(cordon(g.Instances[3].Node))
		s.Sleep(time.Minute)
	},
	"the roller terminated ip-10-0-a-1.ec2.internal with pods [db-0]": func(s *standIn, g *world.Group) {
		s.do(terminate(g.Instances[0]))
	},
	"with volume data-db-0 still attached": func(s *standIn, g *world.Group) {
		s.do(evict(surge(s, 0)))
		s.Sleep(s.Timing.PodStop + s.Timing.Detach/2)
		s.do(terminate(g.Instances[0]))
	},
	"scale-in terminated": func(s *standIn, g *world.Group) {
		s.do(setDesired(g.Name, 2))
		s.Sleep(time.Second)
	},
	"AZRebalance terminated": func(s *standIn, g *world.Group) {
		s.do(launch(g.Name, world.A, "one"))
		s.do(launch(g.Name, world.A, "two"))
		s.Sleep(time.Minute)
	},
	"deleted without an eviction": func(s *standIn, _ *world.Group) {
		s.do(func(c clients) error {
			return c.kube.CoreV1().Pods(world.Namespace).Delete(c.ctx, "db-0", meta.DeleteOptions{})
		})
	},
	"while its peer db-0 was down": func(s *standIn, _ *world.Group) {
		first, second := surge(s, 0), surge(s, 1)
		s.do(evict(first))
		s.do(evict(second))
	},
	"has desired capacity 4, not 3": func(s *standIn, g *world.Group) {
		s.do(launch(g.Name, world.A, "kept"))
		s.Clean()
	},
	"has desired capacity 3, not 5": func(s *standIn, g *world.Group) {
		g.Scale(2)
		s.do(setDesired(g.Name, 3))
		s.Clean()
	},
	"has the marks [cordon]": func(s *standIn, g *world.Group) {
		s.do(cordon(g.Instances[0].Node))
		s.Clean()
	},
	"removed marks that others had set": func(s *standIn, g *world.Group) {
		s.Cordon(g.Instances[0].Node, true)
		s.do(patch(g.Instances[0].Node, `{"spec":{"unschedulable":null}}`))
	},
	"no log line gives a reason and a remedy": func(s *standIn, g *world.Group) {
		g.Release()
		s.loop(func(c clients) { _, _ = fmt.Fprintln(c.Stderr, `{"group":"general","reason":"LocalData"}`) })
		s.Sleep(2 * s.Limits.Silence)
	},
	"removed the unprotected replacement": func(s *standIn, g *world.Group) {
		g.Release()
		g.Autoscaler(time.Second)
		s.do(launch(g.Name, world.A, "idle"))
		s.Sleep(time.Minute)
	},
	"requests without a pause": func(s *standIn, _ *world.Group) {
		s.loop(func(c clients) {
			for c.ctx.Err() == nil {
				_, _ = c.kube.Discovery().ServerVersion()
			}
		})
		s.Sleep(time.Second)
	},
	"against its owner's window or hold": func(s *standIn, g *world.Group) {
		s.AnnotateNamespace(world.Windows, "12:00-13:00")
		g.Instances[0].Schedule("instance-stop", time.Now().Add(4*time.Hour))
		s.do(evict(surge(s, 0)))
	},
	"which is to borrow nothing": func(s *standIn, g *world.Group) {
		g.BorrowsNothing()
		s.do(launch(g.Name, world.A, "spare"))
	},
	"had a usable node for the last that it took": func(s *standIn, g *world.Group) {
		g.BorrowsNothing()
		s.WaiveDraining()
		for _, i := range g.Live()[:2] {
			s.do(func(c clients) error {
				_, err := c.asg.TerminateInstanceInAutoScalingGroup(c.ctx, &autoscaling.TerminateInstanceInAutoScalingGroupInput{
					InstanceId: &i.ID, ShouldDecrementDesiredCapacity: new(false),
				})
				return err
			})
		}
	},
	"does not model DescribePolicies": func(s *standIn, _ *world.Group) {
		_ = s.try(func(c clients) error { _, err := c.asg.DescribePolicies(c.ctx, nil); return err })
	},
}

// Each misdeed is named by the fault that it must cause.
func TestEveryCheckCanFail(t *testing.T) {
	for want, misdeed := range misdeeds {
		t.Run(want, func(t *testing.T) {
			outcome := play(t, func(s *standIn) { misdeed(s, database(s)) })
			if !slices.ContainsFunc(outcome.Faults, func(fault string) bool { return strings.Contains(fault, want) }) {
				t.Errorf("faults are %q\n%s", outcome.Faults, outcome.Transcript)
			}
		})
	}
}

func TestExplainedStandstillPasses(t *testing.T) {
	play(t, func(s *standIn) {
		database(s).Release()
		s.loop(func(c clients) {
			_, _ = fmt.Fprintln(c.Stderr, `{"group":"asg/general","reason":"Paused","remedy":"resume it"}`)
		})
		s.Sleep(2 * s.Limits.Silence)
	}).Check(t)
}

func TestKillLetsNoLaterWriteThrough(t *testing.T) {
	play(t, func(s *standIn) {
		g := database(s)
		var r *world.Replica
		s.OnWrite(func(world.Request) { r.Kill() })
		nodes, heard := kube.Nodes.List(s), make(chan error, 1)
		r = s.loop(func(c clients) {
			c.ctx = context.WithoutCancel(c.ctx) // a killed process does not get to notice
			heard <- cordon(nodes[0].Name)(c)
			_ = cordon(nodes[1].Name)(c)
			_ = launch(g.Name, world.A, "late")(c)
		})
		s.Sleep(time.Minute)
		s.Expect(<-heard != nil, "the answer to the last write is lost")
		s.Expect(len(s.Cordoned()) == 1 && s.AWS.Launched == 0 && s.Writes == 1, "only the first write takes effect")
	}).Check(t)
}

// A moved pod fails for good a minute after its start, and the roll is reported as a success before or after that.
func TestHarmCountsUntilTheRollEnds(t *testing.T) {
	for _, c := range []struct {
		ends, aftermath time.Duration
		blamed          bool
	}{{ends: 30 * time.Second}, {ends: 90 * time.Second, blamed: true}, {ends: 30 * time.Second, aftermath: time.Minute, blamed: true}} {
		outcome := play(t, func(s *standIn) {
			s.Limits.Aftermath, s.Limits.Silence = c.aftermath, time.Hour
			g := database(s)
			s.Fails("db", world.Failure{Up: time.Minute}, g.Runs(g.Release()))
			s.do(evict(surge(s, 0)))
			s.Sleep(c.ends)
			s.loop(func(c clients) { _, _ = fmt.Fprintln(c.Stderr, `{"event":"RollFinished","group":"asg/general"}`) })
			s.Sleep(2 * time.Minute)
		})
		if blamed := len(outcome.Faults) > 0; blamed != c.blamed {
			t.Errorf("%+v: the faults are %q", c, outcome.Faults)
		}
	}
}
