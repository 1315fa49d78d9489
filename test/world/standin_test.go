package world_test

import (
	"context"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	core "k8s.io/api/core/v1"
	policy "k8s.io/api/policy/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"zoneroller/cmd/cli"
	"zoneroller/test/account"
	"zoneroller/test/world"
)

// standIn takes the product's place, so that a test can make the roller's requests itself.
type standIn struct {
	*world.World
	next func(clients)
}

type clients struct {
	ctx    context.Context
	config *rest.Config
	kube   kubernetes.Interface
	asg    *autoscaling.Client
	ec2    *ec2.Client
	cli.Process
}

func play(t *testing.T, scenario func(*standIn)) world.Outcome {
	s := &standIn{}
	return world.Virtual(t, s.main, func(w *world.World) {
		w.Compress()
		s.World = w
		scenario(s)
	})
}

func (s *standIn) main(ctx context.Context, p cli.Process) int {
	s.next(clients{ctx, p.Kube, kubernetes.NewForConfigOrDie(p.Kube), autoscaling.NewFromConfig(*p.AWS), ec2.NewFromConfig(*p.AWS), p})
	if len(p.Args) == 0 {
		<-ctx.Done()
	}
	return 0
}

// try makes requests as the roller.
func (s *standIn) try(requests func(clients) error) (err error) {
	s.next = func(c clients) { err = requests(c) }
	s.Command("stand-in")
	return err
}

func (s *standIn) do(requests func(clients) error) {
	err := s.try(requests)
	s.Expect(err == nil, "the stand-in's request succeeds, not %v", err)
}

// loop starts a replica that makes some requests and then idles.
func (s *standIn) loop(requests func(clients)) *world.Replica {
	s.next = requests
	return s.Start()
}

func evict(p *core.Pod) func(clients) error {
	return func(c clients) error {
		return c.kube.CoreV1().Pods(p.Namespace).EvictV1(c.ctx, &policy.Eviction{
			ObjectMeta:    meta.ObjectMeta{Namespace: p.Namespace, Name: p.Name},
			DeleteOptions: &meta.DeleteOptions{Preconditions: meta.NewUIDPreconditions(string(p.UID))},
		})
	}
}

func patch(node, body string) func(clients) error {
	return func(c clients) error {
		_, err := c.kube.CoreV1().Nodes().Patch(c.ctx, node, types.MergePatchType, []byte(body), meta.PatchOptions{})
		return err
	}
}

func cordon(node string) func(clients) error { return patch(node, `{"spec":{"unschedulable":true}}`) }

func launch(group, zone, token string) func(clients) error {
	return func(c clients) error {
		_, err := c.asg.LaunchInstances(c.ctx, &autoscaling.LaunchInstancesInput{
			AutoScalingGroupName: &group, AvailabilityZones: []string{zone}, ClientToken: &token, RequestedCapacity: new(int32(1)),
		})
		return err
	}
}

func terminate(i *account.Instance) func(clients) error {
	return func(c clients) error {
		_, err := c.asg.TerminateInstanceInAutoScalingGroup(c.ctx, &autoscaling.TerminateInstanceInAutoScalingGroupInput{
			InstanceId: &i.ID, ShouldDecrementDesiredCapacity: new(true),
		})
		return err
	}
}

func setDesired(group string, n int32) func(clients) error {
	return func(c clients) error {
		_, err := c.asg.SetDesiredCapacity(c.ctx, &autoscaling.SetDesiredCapacityInput{AutoScalingGroupName: &group, DesiredCapacity: &n})
		return err
	}
}
