package client

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/telemetry"
)

// maxProblemBytes bounds what is read of an error reply.
const maxProblemBytes = 1 << 20

type request struct {
	method, path string
	// body is sent as JSON, unless it is yaml.
	body any
	// idempotencyKey lets a POST be repeated.
	idempotencyKey string
}

type (
	yaml        []byte
	encodedJSON []byte
)

// keyOr returns the caller's idempotency key, or else a new one.
func keyOr(given string) string {
	if given == "" {
		return rand.Text()
	}
	return given
}

func get[T any](ctx context.Context, c *Client, path string) (T, error) {
	return call[T](ctx, c, request{method: http.MethodGet, path: path})
}

func post[T any](ctx context.Context, c *Client, path string, body any) (T, error) {
	return call[T](ctx, c, request{method: http.MethodPost, path: path, body: body})
}

func call[T any](ctx context.Context, c *Client, r request) (T, error) {
	return callAt[T](ctx, c, route{}, r)
}

func callAt[T any](ctx context.Context, c *Client, to route, r request) (reply T, err error) {
	m, err := r.encode()
	if err == nil {
		err = c.send(ctx, to, m, into(&reply))
	}
	return reply, err
}

// message is a request that is ready to be sent, any number of times.
type message struct {
	request
	content             []byte
	contentType, accept string
	// stream, if set, is sent in the place of the content, and only once.
	stream io.Reader
	// anonymous withholds the token.
	anonymous bool
	// keyed says that the content has an idempotency key, if the header has none.
	keyed bool
}

func (r request) encode() (m *message, err error) {
	m = &message{request: r, contentType: "application/json"}
	switch value := r.body.(type) {
	case nil:
		m.contentType = ""
	case yaml:
		m.content, m.contentType = value, "application/yaml"
	case encodedJSON:
		m.content = value
	default:
		if m.content, err = json.Marshal(value); err != nil {
			return nil, fmt.Errorf("encode the request: %w", err)
		}
	}
	return m, nil
}

func (m *message) repeatable() bool {
	return m.method != http.MethodPost || m.idempotencyKey != "" || m.keyed
}

// receiver reads a 2xx reply and sees to the closing of its body.
type receiver func(*http.Response) error

func into[T any](reply *T) receiver {
	return func(resp *http.Response) error {
		defer resp.Body.Close()
		if resp.StatusCode == http.StatusNoContent {
			return nil
		}
		*reply = *new(T) // An earlier try may have filled a part.
		if err := json.UnmarshalRead(resp.Body, reply); err != nil {
			return fmt.Errorf("read the reply to %s %s: %w", resp.Request.Method, resp.Request.URL.Redacted(), err)
		}
		return nil
	}
}

// outage is a failure of the way to a node, as opposed to an answer.
type outage struct{ error }

func (o outage) Unwrap() error { return o.error }

// try sends a message to one node, once. A repeatable one is given up if the node falls silent.
func (c *Client) try(ctx context.Context, to *node, m *message, receive receiver) error {
	ctx, cancel := context.WithCancelCause(ctx)
	req, err := c.build(ctx, to, m)
	if err != nil {
		cancel(nil)
		return err
	}
	if m.repeatable() && !m.anonymous && !c.pinned {
		defer c.watch(ctx, to, cancel)()
	}
	resp, err := c.http.Do(req)
	if err != nil {
		cancel(nil)
		return outage{err}
	}
	c.reached.Store(true)
	resp.Body = &replyBody{resp.Body, cancel}
	if resp.StatusCode/100 != 2 {
		defer resp.Body.Close()
		return readProblem(resp)
	}
	return receive(resp)
}

// replyBody ends its request's context, and marks a broken connection as an outage.
type replyBody struct {
	io.ReadCloser
	cancel context.CancelCauseFunc
}

func (b *replyBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil && err != io.EOF {
		err = outage{err}
	}
	return n, err
}

func (b *replyBody) Close() error {
	defer b.cancel(nil)
	return b.ReadCloser.Close()
}

func (c *Client) build(ctx context.Context, to *node, m *message) (*http.Request, error) {
	var body io.Reader = bytes.NewReader(m.content)
	if m.stream != nil {
		body = io.NopCloser(m.stream) // It is the caller's to close.
	}
	req, err := http.NewRequestWithContext(ctx, m.method, to.url+m.path, body)
	if err != nil {
		return nil, err
	}
	set := func(name, value string) {
		if value != "" {
			req.Header.Set(name, value)
		}
	}
	set("Content-Type", m.contentType)
	set("Accept", m.accept)
	telemetry.Inject(ctx, req.Header)
	set("Idempotency-Key", m.idempotencyKey)
	if c.token != "" && !m.anonymous {
		set("Authorization", "Bearer "+c.token)
	}
	// net/http's refusal would pass for an outage.
	for name, values := range req.Header {
		if bytes.ContainsFunc([]byte(values[0]), func(r rune) bool { return r < ' ' && r != '\t' || r == 0x7f }) {
			return nil, fmt.Errorf("the %s header cannot hold a line break or other control character", name)
		}
	}
	return req, nil
}

func readProblem(resp *http.Response) *api.Problem {
	var p api.Problem
	if err := json.UnmarshalRead(io.LimitReader(resp.Body, maxProblemBytes), &p); err != nil || p.Detail == "" {
		// A proxy, or something that is not a node, has answered.
		p = api.Problem{Title: http.StatusText(resp.StatusCode), Detail: resp.Request.URL.Redacted() + " answered " + resp.Status}
		// That is how a server of HTTPS answers plain HTTP.
		if resp.StatusCode == http.StatusBadRequest && resp.Request.URL.Scheme == "http" {
			p.Detail += "; if the node has a certificate, begin its URL with https://"
		}
	}
	p.Status = resp.StatusCode
	after := resp.Header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(after, 10, 31); err == nil {
		p.RetryAfter = time.Duration(seconds) * time.Second
	} else if date, err := http.ParseTime(after); err == nil {
		p.RetryAfter = max(time.Until(date), 0)
	}
	return &p
}
