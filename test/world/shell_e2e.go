//go:build e2e

package world

import (
	"bufio"
	"fmt"
	"net"
	"strings"

	"github.com/samber/lo"
)

// Run starts another program with the environment that a command would have, so that it can run the product itself.
func (w *World) Run(program string, env map[string]string, args ...string) *Running {
	r := &Running{world: w}
	p := w.newProcess(args)
	p.program, p.env, p.stdout, p.stderr = program, lo.Assign(p.env, env), &r.stdout, &r.stderr
	r.Interrupt, r.Kill = p.kill, p.kill
	w.Note("someone starts %s %s", program, strings.Join(args, " "))
	w.running.Go(func() {
		defer p.kill()
		code := w.plane.execute(p.alive, p)
		w.mu.Lock()
		defer w.mu.Unlock()
		r.code = &code
		w.Note("%s exits with code %d\n%s%s", program, code, &r.stdout, &r.stderr)
		w.announce()
	})
	return r
}

// Desk lets such a program ask the scenario to do something: it sends a line of words, and gets an empty line when that is done.
type Desk struct {
	// Port is on 127.0.0.1.
	Port int

	world   *World
	waiting []errand
}

type errand struct {
	words  []string
	caller net.Conn
}

// Desk listens until the world ends.
func (w *World) Desk() *Desk {
	listener := lo.Must(new(net.ListenConfig).Listen(w.ctx, "tcp", "127.0.0.1:0"))
	d := &Desk{Port: listener.Addr().(*net.TCPAddr).Port, world: w}
	w.running.Go(func() {
		<-w.ctx.Done()
		_ = listener.Close()
	})
	w.running.Go(func() {
		for caller, err := listener.Accept(); err == nil; caller, err = listener.Accept() {
			line, _ := bufio.NewReader(caller).ReadString('\n') // a caller that was killed asks for nothing
			w.mu.Lock()
			d.waiting = append(d.waiting, errand{strings.Fields(line), caller})
			w.announce()
			w.mu.Unlock()
		}
	})
	return d
}

// Serve does what is asked until a condition holds. Unlike a hook, do may wait.
func (d *Desk) Serve(what string, done func() bool, do func(words []string)) {
	for {
		d.world.Await(what, func() bool { return len(d.waiting) > 0 || done() })
		if len(d.waiting) == 0 {
			return
		}
		next := d.waiting[0]
		if d.waiting = d.waiting[1:]; len(next.words) > 0 {
			do(next.words)
		}
		_, _ = fmt.Fprintln(next.caller)
		_ = next.caller.Close()
	}
}
