package world

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"time"
)

// read forwards a read, without the world's lock.
func (p *process) read(r *http.Request) (*http.Response, error) {
	w, lag := p.world, time.Duration(0)
	watch := r.URL.Query().Get("watch") == "true"
	if watch {
		r, lag = r.WithContext(p.watchLife(r.Context())), w.WatchLag
	}
	w.mu.Unlock()
	defer w.mu.Lock()
	response, err := w.plane.api().RoundTrip(r)
	if err == nil && lag > 0 {
		response.Body = delayed(r.Context(), response.Body, lag)
	}
	if identity := p.identity(r); err == nil && watch {
		response.Body = staggered{response.Body, func() { w.stagger(identity) }}
	}
	return response, err
}

// watchLife ends when the process dies or the API server goes down.
func (p *process) watchLife(request context.Context) context.Context {
	ctx, cancel := context.WithCancel(request)
	outage := p.world.outage
	p.world.running.Go(func() {
		defer cancel()
		select {
		case <-ctx.Done():
		case <-p.alive.Done():
		case <-outage:
		}
	})
	return ctx
}

// delayed is a delay line: each piece of a stream comes out lag after it went in.
func delayed(ctx context.Context, in io.ReadCloser, lag time.Duration) io.ReadCloser {
	type piece struct {
		data []byte
		due  time.Time
	}
	line := make(chan piece, 1024)
	out, pipe := io.Pipe()
	context.AfterFunc(ctx, func() { _ = pipe.Close() })
	go func() {
		defer close(line)
		for buffer := make([]byte, 16<<10); ; {
			n, err := in.Read(buffer)
			if line <- (piece{bytes.Clone(buffer[:n]), time.Now().Add(lag)}); err != nil {
				return
			}
		}
	}()
	go func() {
		for p := range line {
			time.Sleep(time.Until(p.due))
			if _, err := pipe.Write(p.data); err != nil {
				_ = in.Close() // the reader has gone, so end the stream and drain the line
			}
		}
		_, _ = in.Close(), pipe.Close()
	}()
	return out
}

func (w *World) apiDown() bool {
	select {
	case <-w.outage:
		return true
	default:
		return false
	}
}

// APIOutage ends the roller's watches, and refuses its connections for a while. It does not wait.
func (w *World) APIOutage(d time.Duration) {
	if w.apiDown() {
		return
	}
	w.Note("the API server goes down")
	close(w.outage)
	w.After(d, func() {
		w.Note("the API server is back")
		w.outage, w.active = make(chan struct{}), time.Now()
	})
}
