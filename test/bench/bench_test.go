package bench

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"runtime"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/samber/lo"
	apiruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"zoneroller/cloud"
	"zoneroller/drain/marks"
	"zoneroller/internal/cluster"
	"zoneroller/internal/settings"
	"zoneroller/roller/journal"
	"zoneroller/roller/planner"
	"zoneroller/test/apiserver"
)

const mebibyte = 1 << 20

// sizes are in nodes. They are a factor of ten apart, so that work which is not linear shows.
var sizes = []int{500, 5000}

// BenchmarkPass times a snapshot of the cache and a plan. It also reports the processor time, with the collector's,
// the heap that the cache holds, and the size of the largest journal with its status.
func BenchmarkPass(b *testing.B) {
	for _, shape := range shapes {
		for _, size := range sizes {
			b.Run(fmt.Sprintf("%s/nodes=%d", shape.name, size), func(b *testing.B) { benchmarkPass(b, shape, size) })
		}
	}
}

func benchmarkPass(b *testing.B, shape shape, size int) {
	before := heap()
	parsed, _, err := settings.Parse(map[string]string{"ROLLER_NAMESPACE": "kube-system"})
	if err != nil {
		b.Fatal(err)
	}
	snapshot := planner.Snapshot{Now: time.Now(), Settings: parsed}
	cache := shape.build(size, &snapshot).fill(b)
	snapshot.Fresh = lo.MapValues(snapshot.Journals, func(journal.Entry, cloud.GroupID) bool { return true })
	cached := heap() - before
	pass := func() *planner.Plan {
		snapshot.Cluster = cache.State()
		snapshot.Cluster.Stale = false // the watches were ended only to free the server's memory
		return planner.Make(snapshot)
	}
	if !snapshot.Thorough { // a preview writes none
		settleMarks(b, cache, pass)
	}

	var plan *planner.Plan
	began := processorTime()
	for b.Loop() {
		plan = pass()
	}
	b.ReportMetric(float64((processorTime()-began).Milliseconds())/float64(b.N), "cpu-ms/op")
	b.ReportMetric(float64(cached)/mebibyte, "cache-MiB")
	b.ReportMetric(float64(largestJournal(plan))/1024, "journal-KiB")
	if err := shape.check(size, plan); err != nil {
		b.Fatalf("this is not the pass that was meant: %v", err)
	}
}

func processorTime() time.Duration {
	var usage syscall.Rusage
	lo.Must0(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// fill runs the informers until they have the fleet, and then lets go of it, so that only the cache is left on the heap.
func (f fleet) fill(b *testing.B) *cluster.Cache {
	line := &line{}
	line.Store(f.Server)
	defer line.Store(nil)
	ctx, stop := context.WithCancel(b.Context())
	defer stop()
	client := kubernetes.NewForConfigOrDie(&rest.Config{
		Host: "http://kubernetes.invalid", Transport: line, QPS: -1,
		ContentConfig: rest.ContentConfig{ContentType: apiruntime.ContentTypeProtobuf},
	})
	cache, err := cluster.Watch(ctx, client, func() {})
	if err != nil {
		b.Fatal(err)
	}
	return cache
}

type line struct {
	atomic.Pointer[apiserver.Server]
}

func (l *line) RoundTrip(request *http.Request) (*http.Response, error) {
	if server := l.Load(); server != nil {
		return server.RoundTrip(request)
	}
	return nil, http.ErrServerClosed
}

// settleMarks puts the marks of a roll on the nodes.
func settleMarks(b *testing.B, cache *cluster.Cache, pass func() *planner.Plan) {
	for round := 1; round < 100; round++ {
		plan := pass()
		changes := lo.FlatMap(plan.Groups, func(g *planner.GroupPlan, _ int) []marks.Change { return g.Marks })
		if len(changes) == 0 {
			return
		}
		for _, change := range changes {
			change.To.ResourceVersion = fmt.Sprint(1_000_000_000 + round)
			cache.Wrote(change.To)
		}
	}
	b.Fatal("the marks do not settle")
}

func largestJournal(plan *planner.Plan) (largest int) {
	for _, g := range plan.Groups {
		largest = max(largest, len(g.Journal.Encode())+len(lo.Must(json.Marshal(g.Status.Abridged()))))
	}
	return largest
}

func heap() uint64 {
	var stats runtime.MemStats
	time.Sleep(time.Second) // lets stopped watches end
	runtime.GC()
	runtime.GC() // empties the pools too
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc
}
