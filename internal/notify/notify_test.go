package notify

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"
)

const secretURL = "https://s3cret.test/services/s3cret"

type transport func(*http.Request) (*http.Response, error)

func (f transport) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func status(code int) (*http.Response, error) {
	return &http.Response{StatusCode: code, Header: http.Header{"Retry-After": {"30"}}, Body: http.NoBody}, nil
}

// deliver sends the texts, lets an hour of virtual time pass, and returns the log.
func deliver(t *testing.T, url string, via transport, texts ...string) string {
	t.Helper()
	var log strings.Builder
	synctest.Test(t, func(t *testing.T) {
		n := New(url, via, zerolog.New(&log))
		for _, text := range texts {
			n.Send(text)
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		n.Run(ctx)
	})
	return log.String()
}

func TestMessagesArriveEscapedAndInOrderDespiteFailures(t *testing.T) {
	codes := []int{500, 429, 200, 200}
	var got []string
	log := deliver(t, secretURL, func(r *http.Request) (*http.Response, error) {
		var body map[string]any
		if err := json.NewDecoder(r.Body).Decode(&body); err != nil || body["mrkdwn"] != false ||
			r.Method != http.MethodPost || r.Header.Get("Content-Type") != "application/json" {
			t.Errorf("a bad request: %v, %v, %v", r, body, err)
		}
		code := codes[0]
		if codes = codes[1:]; code == 200 {
			text, _ := body["text"].(string)
			got = append(got, text)
		}
		return status(code)
	}, `<!channel> & "a"`, "two\nlines\x1b[2J\u202e")
	if want := []string{`&lt;!channel&gt; &amp; "a"`, "two lines [2J "}; !slices.Equal(got, want) || log != "" {
		t.Errorf("got %q and log %q", got, log)
	}
}

func TestFailuresAreLoggedWithoutTheURL(t *testing.T) {
	for _, c := range []struct {
		url  string
		via  transport
		want string
	}{
		{secretURL, func(*http.Request) (*http.Response, error) { return status(404) }, "answered 404"},
		{secretURL, func(*http.Request) (*http.Response, error) { return status(503) }, "answered 503"},
		{secretURL, func(r *http.Request) (*http.Response, error) { return nil, errors.New(r.URL.String()) }, "connection failed"},
		{secretURL, func(r *http.Request) (*http.Response, error) {
			<-r.Context().Done()
			return nil, r.Context().Err()
		}, "in time"},
		{"https://s3cret%zz", nil, "not valid"},
	} {
		log := deliver(t, c.url, c.via, "one", "two")
		if strings.Count(log, c.want) != 2 || strings.Contains(log, "s3cret") {
			t.Errorf("want %q twice and no URL, got %s", c.want, log)
		}
	}
}

func TestSendNeverBlocks(t *testing.T) {
	for url, want := range map[string]int{secretURL: queueLength, "": 0} {
		sent := 0
		log := deliver(t, url, func(*http.Request) (*http.Response, error) {
			sent++
			return status(200)
		}, make([]string, queueLength+1)...)
		if sent != want || strings.Contains(log, "dropped") != (url != "") {
			t.Errorf("URL %q: sent %d, want %d; log %q", url, sent, want, log)
		}
	}
}
