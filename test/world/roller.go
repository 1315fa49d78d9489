package world

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/samber/lo"
	core "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"zoneroller/test/alarm"
	"zoneroller/test/kube"
)

// process is one run of the product. Once alive has ended, nothing that it sends arrives.
type process struct {
	world          *World
	replica        *Replica // nil for a command
	number         int
	program        string // unless empty, runs in place of the product, with its environment
	args           []string
	env            map[string]string
	stdout, stderr io.Writer
	alive          context.Context
	kill           context.CancelFunc
	endpoint       atomic.Pointer[http.Handler] // on the embedded plane
}

func (w *World) newProcess(args []string) *process {
	w.processes++
	w.noteOrder(args)
	p := &process{world: w, number: w.processes, args: args, env: maps.Clone(w.Env)}
	p.alive, p.kill = context.WithCancel(w.ctx)
	if !lo.HasKey(p.env, "ROLLER_ASG") && !lo.HasKey(p.env, "ROLLER_ASG_TAGS") && len(w.groups) > 0 {
		p.env["ROLLER_ASG"] = strings.Join(lo.Map(w.groups, func(g *Group, _ int) string { return g.Name }), ",")
	}
	return p
}

// Replica is one copy of the roller's loop, through all its restarts.
type Replica struct {
	Name string
	// Cut, while true, keeps the replica from reaching the API server.
	Cut bool

	world     *World
	pod       *core.Pod // nil unless the replica runs in the cluster
	process   *process  // nil while down
	terminate context.CancelFunc
}

// Start runs one more replica. Unless Env selects groups, it manages them all.
func (w *World) Start() *Replica { return w.start(nil) }

// Deploy runs the roller with leader election, as a Deployment on the very nodes that it rolls. A
// replica starts with its pod, is asked to stop when the pod is evicted, and dies with it.
func (w *World) Deploy(replicas int) {
	const app = "zoneroller"
	w.Env["ROLLER_LEADER_ELECT"] = "true"
	w.Deployment(app, replicas, ApartFrom(app))
	started := map[types.UID]bool{}
	w.Control(func(*alarm.Clock) {
		for _, p := range w.Pods(app) {
			if kube.Ready(p) && !started[p.UID] {
				started[p.UID] = true
				w.start(p)
			}
		}
		for _, r := range w.replicas {
			if r.pod == nil {
				continue
			}
			if p := kube.Pods.Get(w, Namespace, r.pod.Name); p == nil {
				r.Kill()
			} else if p.DeletionTimestamp != nil {
				r.terminate()
			}
		}
	})
}

func (w *World) start(pod *core.Pod) *Replica {
	r := &Replica{Name: "roller", world: w, pod: pod}
	if len(w.replicas) > 0 {
		r.Name = fmt.Sprint("roller-", len(w.replicas)+1)
	}
	w.replicas = append(w.replicas, r)
	r.Start()
	return r
}

// Start brings a replica that is down back, with the world's present Env.
func (r *Replica) Start() {
	w := r.world
	if r.process != nil {
		return
	}
	p := w.newProcess(nil)
	if r.pod != nil {
		p.env["HOSTNAME"] = r.pod.Name
	}
	log := &logWriter{process: p}
	p.replica, p.stdout, p.stderr = r, log, log
	ctx, terminate := context.WithCancel(p.alive)
	r.process, r.terminate, w.active = p, terminate, time.Now()
	w.Note("%s starts", r.Name)
	w.running.Go(func() {
		code := w.plane.execute(ctx, p)
		w.mu.Lock()
		defer w.mu.Unlock()
		defer w.announce()
		defer p.kill()
		if p.alive.Err() != nil {
			return
		}
		r.process = nil
		if w.Note("%s exits with code %d", r.Name, code); ctx.Err() == nil {
			r.exited(code)
		}
	})
}

// exited handles an exit that nobody asked for. Only losing a lease is a reason for one.
func (r *Replica) exited(code int) {
	if r.world.Env["ROLLER_LEADER_ELECT"] == "false" {
		r.world.Fault("%s exited by itself, with code %d", r.Name, code)
		return
	}
	r.world.After(r.world.Timing.Restart, r.Start)
}

// Kill cuts the replica off at once, as SIGKILL would, and leaves it down.
func (r *Replica) Kill() {
	if r.process != nil {
		r.world.Note("%s is killed", r.Name)
		r.process.kill()
		r.process = nil
	}
}

// Crash kills the replica, and starts it again shortly.
func (r *Replica) Crash() {
	r.Kill()
	r.world.After(r.world.Timing.Restart, r.Start)
}

// Stop asks the replica to end, as SIGTERM would, and waits until it has.
func (r *Replica) Stop() {
	r.terminate()
	r.world.Await(r.Name+" has stopped", func() bool { return r.process == nil })
}

// Get asks the replica's HTTP endpoint, on the embedded plane.
func (r *Replica) Get(path string) (code int, body string) {
	r.world.Await(r.Name+" serves HTTP", func() bool { return r.process != nil && r.process.endpoint.Load() != nil })
	reply := httptest.NewRecorder()
	(*r.process.endpoint.Load()).ServeHTTP(reply, httptest.NewRequestWithContext(r.world.ctx, http.MethodGet, path, nil))
	return reply.Code, reply.Body.String()
}

// CrashAfterWrite crashes the replica that makes write k, counted from 1, before it hears the answer.
func (w *World) CrashAfterWrite(k int) {
	w.OnWrite(func(r Request) {
		if w.Writes == k && r.Replica != nil {
			r.Replica.Crash()
		}
		if w.Writes == k && r.Replica == nil && w.killable != nil {
			w.killable.Kill()
		}
	})
}

// Leader returns the replica that last wrote a Lease, or nil.
func (w *World) Leader() *Replica { return w.leader }

// Result is what a command leaves.
type Result struct {
	Stdout, Stderr string
	Code           int
}

// Command runs a subcommand to its end, while the world goes on.
func (w *World) Command(args ...string) Result {
	var stdout, stderr lockedBuffer
	p := w.newProcess(args)
	defer p.kill()
	p.stdout, p.stderr = &stdout, &stderr
	ctx, cancel := context.WithTimeout(p.alive, w.Limits.Wait)
	defer cancel()
	w.Note("someone runs zoneroller %s", strings.Join(args, " "))
	var code int
	w.unlocked(func() { code = w.plane.execute(ctx, p) })
	w.Note("it exits with code %d\n%s%s", code, &stdout, &stderr)
	return Result{stdout.String(), stderr.String(), code}
}

// Journals returns the ConfigMaps in which the roller keeps its steps.
func (w *World) Journals() []*core.ConfigMap {
	return kube.ConfigMaps.Where(w, func(c *core.ConfigMap) bool { return c.Labels["zoneroller/record"] == "journal" })
}

func (w *World) rollerRuns() bool {
	return slices.ContainsFunc(w.replicas, func(r *Replica) bool { return r.process != nil && !r.Cut })
}

type logWriter struct {
	process *process
	partial []byte
}

func (l *logWriter) Write(data []byte) (int, error) {
	w := l.process.world
	w.mu.Lock()
	defer w.mu.Unlock()
	l.partial = append(l.partial, data...)
	for {
		line, rest, whole := bytes.Cut(l.partial, []byte("\n"))
		if !whole {
			return len(data), nil
		}
		if l.partial = rest; l.process.alive.Err() == nil {
			w.logged(l.process.replica.Name, string(line))
		}
	}
}
