package asg

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/samber/lo"

	"zoneroller/cloud"
	"zoneroller/internal/reason"
)

const (
	eventsReuse = 5 * time.Minute
	// firstEventsWait is how long after it began the first read is waited for, so that a command that reads once has its answer.
	firstEventsWait = 2 * time.Second
	statusPage      = 1000
	readEvents      = "ec2:DescribeInstanceStatus"
)

// calendar holds the events that EC2 has scheduled in the region. It reads them beside the groups, and so holds none up.
type calendar struct {
	ec2 *ec2.Client

	mu sync.Mutex
	// first is closed when the first read has ended.
	first             chan struct{}
	firstAsked, asked time.Time
	asking            bool
	// events is nil until a read has succeeded, and is then replaced, never changed.
	events map[cloud.InstanceID]cloud.Event
	// failures counts the reads that have failed in a row.
	failures int
	trouble  reason.Reason
}

// refresh begins a read if one is due. That outlasts the call, but not ctx.
func (c *calendar) refresh(ctx context.Context) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.asking || time.Since(c.asked) < eventsReuse {
		return
	}
	done := make(chan struct{})
	c.asked, c.asking = time.Now(), true
	if c.first == nil {
		c.first, c.firstAsked = done, c.asked
	}
	go func() {
		defer close(done)
		events, err := c.read(ctx)
		c.record(events, err, ctx.Err() != nil)
	}()
}

func (c *calendar) record(events map[cloud.InstanceID]cloud.Event, err error, calledOff bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.asking = false
	const loss = "nodes are not replaced ahead of EC2's scheduled events"
	switch failure := failureOf(err); {
	case err == nil:
		c.events, c.failures, c.trouble = events, 0, reason.Reason{}
	case calledOff:
		c.asked = time.Time{}
	case failure.denied():
		c.trouble = reason.MissingRight.Because("%s is denied, so %s", readEvents, loss).Fix("allow %s in the roller's IAM policy", readEvents)
	default:
		// Events are announced days ahead, so one answer may stand in for the next.
		if c.failures++; c.events == nil || c.failures > 1 {
			c.trouble = reason.CallFailed.Because("%s failed, so %s: %s", readEvents, loss, failure.answer()).Fix("check that the roller can reach that service")
		}
	}
}

// known returns the earliest event of each instance by the last answer, and why there is no newer one.
func (c *calendar) known(ctx context.Context) (map[cloud.InstanceID]cloud.Event, reason.Reason) {
	c.mu.Lock()
	first, wait := c.first, time.Until(c.firstAsked.Add(firstEventsWait))
	c.mu.Unlock()
	if wait > 0 {
		select {
		case <-first:
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.events, c.trouble
}

func (c *calendar) read(ctx context.Context) (map[cloud.InstanceID]cloud.Event, error) {
	codes := lo.Map(ec2types.EventCode("").Values(), func(code ec2types.EventCode, _ int) string { return string(code) })
	input := &ec2.DescribeInstanceStatusInput{Filters: []ec2types.Filter{{Name: new("event.code"), Values: codes}}, MaxResults: aws.Int32(statusPage)}
	events := map[cloud.InstanceID]cloud.Event{}
	for pages := ec2.NewDescribeInstanceStatusPaginator(c.ec2, input); pages.HasMorePages(); {
		page, err := nextPage(ctx, "the region", pages.NextPage)
		if err != nil {
			return nil, err
		}
		for _, status := range page.InstanceStatuses {
			if coming := lo.Filter(status.Events, toCome); len(coming) > 0 {
				next := lo.EarliestBy(coming, func(e ec2types.InstanceStatusEvent) time.Time { return *e.NotBefore })
				events[cloud.InstanceID(aws.ToString(status.InstanceId))] = cloud.Event{Code: string(next.Code), At: next.NotBefore.UTC()}
			}
		}
	}
	return events, nil
}

// toCome goes by the description, since an event has no state, and stays listed for up to a week after its end.
func toCome(event ec2types.InstanceStatusEvent, _ int) bool {
	description := strings.ToLower(strings.TrimSpace(aws.ToString(event.Description)))
	return event.NotBefore != nil && !strings.HasPrefix(description, "[completed]") && !strings.HasPrefix(description, "[cancel")
}
