// Package client calls gridnode's REST API. Any node answers any call. A reply
// that is not a 2xx comes back as an *api.Problem, and nothing is sent twice: a
// caller that repeats a write gives it an idempotency key.
package client

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/gridnode/gridnode/api"
)

// DefaultURL is where a node listens unless told otherwise.
const DefaultURL = "http://127.0.0.1:8420"

const (
	// idleConnections lets that many concurrent callers keep their connections;
	// net/http would keep two.
	idleConnections = 256
	// maxProblemBytes bounds what is read of an error reply.
	maxProblemBytes = 1 << 20
	// longPoll is how long one request of a Wait call is held by the node.
	longPoll = 30 * time.Second
)

// Client talks to one node. It is safe for concurrent use.
type Client struct {
	base string
	http *http.Client
}

// New returns a client for the node at a URL such as DefaultURL.
func New(baseURL string) *Client {
	return NewWith(baseURL, &http.Client{Transport: &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		MaxIdleConnsPerHost: idleConnections,
		IdleConnTimeout:     time.Minute,
	}})
}

// NewWith is New with an HTTP client of the caller's own.
func NewWith(baseURL string, httpClient *http.Client) *Client {
	return &Client{base: strings.TrimRight(baseURL, "/"), http: httpClient}
}

// Close releases the client's idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// Page picks a page of a listing. The zero value is the first, at the default size.
type Page struct {
	Limit int
	// After is the Next of the page before.
	After api.Text
}

func (p Page) query(pairs ...string) string {
	if p.Limit > 0 {
		pairs = append(pairs, "limit", strconv.Itoa(p.Limit))
	}
	return query(append(pairs, "after", string(p.After))...)
}

// query encodes pairs of name and value, leaving out those with no value.
func query(pairs ...string) string {
	values := url.Values{}
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			values.Set(pairs[i], pairs[i+1])
		}
	}
	if len(values) == 0 {
		return ""
	}
	return "?" + values.Encode()
}

func waitQuery(wait time.Duration) string {
	if wait <= 0 {
		return ""
	}
	return query("wait", wait.String())
}

type request struct {
	method, path string
	// body is sent as JSON, unless it is yaml.
	body           any
	idempotencyKey string
}

type yaml []byte

func get[T any](ctx context.Context, c *Client, path string) (T, error) {
	return call[T](ctx, c, request{method: http.MethodGet, path: path})
}

func post[T any](ctx context.Context, c *Client, path string, body any) (T, error) {
	return call[T](ctx, c, request{method: http.MethodPost, path: path, body: body})
}

func call[T any](ctx context.Context, c *Client, r request) (reply T, err error) {
	req, err := c.build(ctx, r)
	if err != nil {
		return reply, err
	}
	resp, err := c.http.Do(req)
	if err != nil {
		return reply, err
	}
	defer resp.Body.Close()
	if resp.StatusCode/100 != 2 {
		return reply, readProblem(resp)
	}
	if resp.StatusCode == http.StatusNoContent {
		return reply, nil
	}
	if err := json.UnmarshalRead(resp.Body, &reply); err != nil {
		return reply, fmt.Errorf("read the reply to %s %s: %w", r.method, req.URL.Redacted(), err)
	}
	return reply, nil
}

func (c *Client) build(ctx context.Context, r request) (*http.Request, error) {
	var body []byte
	var contentType string
	switch value := r.body.(type) {
	case nil:
	case yaml:
		body, contentType = value, "application/yaml"
	default:
		encoded, err := json.Marshal(value)
		if err != nil {
			return nil, fmt.Errorf("encode the request: %w", err)
		}
		body, contentType = encoded, "application/json"
	}
	req, err := http.NewRequestWithContext(ctx, r.method, c.base+r.path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if contentType != "" {
		req.Header.Set("Content-Type", contentType)
	}
	if r.idempotencyKey != "" {
		req.Header.Set("Idempotency-Key", r.idempotencyKey)
	}
	return req, nil
}

func readProblem(resp *http.Response) *api.Problem {
	var p api.Problem
	if err := json.UnmarshalRead(io.LimitReader(resp.Body, maxProblemBytes), &p); err != nil || p.Detail == "" {
		// A proxy, or something that is not a node, has answered.
		p = api.Problem{Title: http.StatusText(resp.StatusCode), Detail: resp.Request.URL.Redacted() + " answered " + resp.Status}
	}
	p.Status = resp.StatusCode
	if seconds, err := strconv.Atoi(resp.Header.Get("Retry-After")); err == nil {
		p.RetryAfter = time.Duration(seconds) * time.Second
	}
	return &p
}
