package roller

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/samber/lo"

	"zoneroller/internal/gate"
	"zoneroller/roller/timers"
	"zoneroller/roller/turn"
)

// prober checks the health gates beside the loop, so that a slow one holds up no pass.
type prober struct {
	gates *gate.Gates
	done  timers.Signal

	running atomic.Bool
	result  atomic.Pointer[turn.Gate]
}

// last returns nil when there are no gates.
func (p *prober) last() *turn.Gate {
	if p.gates == nil {
		return nil
	}
	return lo.CoalesceOrEmpty(p.result.Load(), &turn.Gate{})
}

// check starts a check, unless one is running.
func (p *prober) check(ctx context.Context) {
	if p.running.CompareAndSwap(false, true) {
		go func() {
			p.checkNow(ctx)
			p.running.Store(false)
			p.done.Raise()
		}()
	}
}

func (p *prober) checkNow(ctx context.Context) {
	began := time.Now()
	closed := p.gates.Check(ctx)
	p.result.Store(&turn.Gate{Closed: closed, Began: began, Ended: time.Now()})
}
