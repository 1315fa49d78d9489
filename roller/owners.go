package roller

import (
	"fmt"
	"math/bits"
	"sync"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/roller/news"
	"zoneroller/roller/report"
)

const (
	// toldInFull is how many Events of one kind a workload gets before they thin out. The count starts anew after quiet.
	toldInFull = 10
	quiet      = time.Hour
)

// owners bounds the Events of a workload, however many pods it has. It is safe for concurrent use.
type owners struct {
	mu   sync.Mutex
	told map[topic]tally
}

type topic struct {
	workload types.UID
	event    news.Event
}

type tally struct {
	count uint
	last  time.Time
}

// tell sends the first Events of a kind, and then only the 16th, the 32nd and so on, with their count.
func (o *owners) tell(workload types.UID, t news.Transition, send func(news.Transition)) {
	o.mu.Lock()
	defer o.mu.Unlock()
	about := topic{workload, t.Event}
	if !lo.HasKey(o.told, about) || time.Since(o.told[about].last) > quiet {
		o.told = lo.OmitBy(o.told, func(_ topic, earlier tally) bool { return time.Since(earlier.last) > quiet })
	}
	count := o.told[about].count + 1
	o.told[about] = tally{count, time.Now()}
	if count <= toldInFull {
		send(t)
	} else if bits.OnesCount(count) == 1 {
		t.Message = fmt.Sprintf("%d so far, of which the latest: %s", count, t.Message)
		send(t)
	}
}

// blocks tells a pod's owners why it holds a node up, where they look.
func (r *Reporter) blocks(b report.Blocking) {
	t := news.BlocksNode.Say("%s cannot go: %s", b.Node, b.Message).For(b.Reason)
	r.owners.tell(b.Owner.UID, t, func(t news.Transition) {
		r.event(podReference(b.Pod), t)
		if b.Owner.UID != b.Pod.UID {
			r.event(&b.Owner, t)
		}
		for _, budget := range b.Budgets {
			r.event(&corev1.ObjectReference{APIVersion: "policy/v1", Kind: "PodDisruptionBudget", Namespace: budget.Namespace, Name: budget.Name, UID: budget.UID}, t)
		}
	})
}
