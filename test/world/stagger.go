package world

import (
	"fmt"
	"hash/fnv"
	"io"
	"math/rand/v2"
	"net/http"
	"time"
)

// staggerWithin is so short that a scenario which sleeps for a millisecond has had a pass of the world.
const staggerWithin = 400 * time.Microsecond

// stagger has whatever calls it run alone on virtual time, by sleeping for a hash of its identity, the seed and the
// time. Goroutines then interleave in one way for each seed. It is called without the world's lock.
func (w *World) stagger(identity string) {
	if !w.virtual {
		return
	}
	sum := fnv.New64a()
	_, _ = io.WriteString(sum, identity) // a hash takes every write
	mixed := rand.NewPCG(sum.Sum64()^w.seed, uint64(time.Now().UnixNano())).Uint64()
	time.Sleep(1 + time.Duration(mixed%uint64(staggerWithin)))
}

// identity leaves out the timeout of a watch, which is random.
func (p *process) identity(r *http.Request) string {
	query := r.URL.Query()
	return fmt.Sprint(p.number, r.Method, r.URL.Path, query.Get("watch"), query.Get("fieldSelector"), query.Get("labelSelector"))
}

// staggered is the body of a watch, each of whose deliveries comes at a time of its own.
type staggered struct {
	io.ReadCloser
	pause func()
}

func (s staggered) Read(data []byte) (int, error) {
	n, err := s.ReadCloser.Read(data)
	if n != len(data) || err != nil { // a full buffer is a frame's header, or is followed by more
		s.pause()
	}
	return n, err
}
