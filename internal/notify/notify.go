// Package notify posts messages to a Slack-compatible webhook, without ever delaying their sender.
package notify

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/hashicorp/go-retryablehttp"
	"github.com/rs/zerolog"

	"zoneroller/internal/settings/endpoint"
	"zoneroller/internal/text"
)

const (
	queueLength    = 256
	attemptTimeout = 10 * time.Second
	// messageTimeout keeps a long Retry-After from holding up the queue.
	messageTimeout = 2 * time.Minute
)

// Notifier delivers messages in order. Its URL is a secret, and appears in no log line.
type Notifier struct {
	url    string
	client *retryablehttp.Client
	log    zerolog.Logger
	queue  chan queued
}

// queued is a message, or a mark in the queue that is closed when its turn comes.
type queued struct {
	text string
	mark chan struct{}
}

// New returns a Notifier that does nothing when the URL is empty. A nil transport is the default one.
func New(url string, transport http.RoundTripper, log zerolog.Logger) *Notifier {
	client := retryablehttp.NewClient()
	client.HTTPClient = endpoint.Client(transport)
	client.HTTPClient.Timeout = attemptTimeout
	// The library's own log lines and final error hold the URL.
	client.Logger = nil
	client.ErrorHandler = retryablehttp.PassthroughErrorHandler
	return &Notifier{url: url, client: client, log: log, queue: make(chan queued, queueLength)}
}

// Send queues one line of plain text. When the queue is full, the message is logged and dropped.
// A nil Notifier sends nothing.
func (n *Notifier) Send(line string) {
	if n == nil || n.url == "" {
		return
	}
	select {
	case n.queue <- queued{text: text.Plain(line)}:
	default:
		n.log.Warn().Str("text", line).Msg("notification dropped: the webhook is too far behind")
	}
}

// Run delivers messages until ctx ends. Those still queued then are lost.
func (n *Notifier) Run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case next := <-n.queue:
			if next.mark != nil {
				close(next.mark)
			} else if err := n.post(ctx, next.text); err != nil && ctx.Err() == nil {
				n.log.Warn().Err(err).Str("text", next.text).Msg("notification not delivered: check ROLLER_NOTIFY_URL")
			}
		}
	}
}

// Flush waits until Run has dealt with what is queued, or the timeout has passed.
func (n *Notifier) Flush(timeout time.Duration) {
	mark := make(chan struct{})
	select {
	case n.queue <- queued{mark: mark}:
	default:
	}
	select {
	case <-mark:
	case <-time.After(timeout):
		n.log.Warn().Msg("the last notifications were not delivered: check ROLLER_NOTIFY_URL")
	}
}

// message turns formatting off, so that the asterisks and underscores in names stay as they are.
type message struct {
	Text     string `json:"text"`
	Markdown bool   `json:"mrkdwn"`
}

// post wraps no error of the HTTP client, because they repeat the URL.
func (n *Notifier) post(ctx context.Context, line string) error {
	ctx, cancel := context.WithTimeout(ctx, messageTimeout)
	defer cancel()

	// Slack reads <...> as a link or a mention even with formatting off.
	body, err := json.Marshal(message{Text: strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(line)})
	if err != nil {
		return err
	}
	request, err := retryablehttp.NewRequestWithContext(ctx, http.MethodPost, n.url, body)
	if err != nil {
		return errors.New("the webhook's URL is not valid")
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := n.client.Do(request)
	if response == nil {
		return fmt.Errorf("the webhook failed: %s", endpoint.Cause(err))
	}
	_ = response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("the webhook answered %d", response.StatusCode)
	}
	return nil
}
