package world

import (
	"context"
	"io"
	"strings"
)

// Running is a command that runs beside the scenario.
type Running struct {
	// Interrupt is Ctrl-C, and Kill is SIGKILL.
	Interrupt, Kill func()

	world          *World
	stdout, stderr lockedBuffer
	code           *int
}

// Background starts a command, and returns at once.
func (w *World) Background(args ...string) *Running {
	r := &Running{world: w}
	r.start(&r.stdout, &r.stderr, args)
	return r
}

// Show runs a command to its end with its output on a screen, and returns its exit code.
func (w *World) Show(screen io.Writer, args ...string) int {
	r := &Running{world: w}
	r.start(screen, screen, args)
	return r.Wait().Code
}

func (r *Running) start(stdout, stderr io.Writer, args []string) {
	w := r.world
	p := w.newProcess(args)
	p.stdout, p.stderr = stdout, stderr
	ctx, interrupt := context.WithCancel(p.alive)
	r.Interrupt, r.Kill = interrupt, p.kill
	w.Note("someone starts zoneroller %s", strings.Join(args, " "))
	w.running.Go(func() {
		defer p.kill()
		code := w.plane.execute(ctx, p)
		w.mu.Lock()
		defer w.mu.Unlock()
		r.code = &code
		w.Note("zoneroller %s exits with code %d\n%s%s", args[0], code, &r.stdout, &r.stderr)
		w.announce()
	})
}

// Crashes lets CrashAfterWrite kill the command. Nothing starts it again.
func (r *Running) Crashes() { r.world.killable = r }

// Ended reports whether the command has exited.
func (r *Running) Ended() bool { return r.code != nil }

// Wait waits until it has.
func (r *Running) Wait() Result {
	r.world.Await("the command has exited", r.Ended)
	return Result{r.stdout.String(), r.stderr.String(), *r.code}
}
