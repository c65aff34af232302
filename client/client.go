// Package client calls gridnode's REST API. It learns the cluster from the one
// URL that it is given, sends each job and single-partition query to its owner,
// and turns to other nodes when one fails. It repeats a request only where that
// cannot make a second job, feed or row. A refusal is an *api.Problem.
package client

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/gridnode/gridnode/api"
)

// DefaultURL is where a node listens unless told otherwise.
const DefaultURL = "http://127.0.0.1:8420"

const (
	// idleConnections lets that many concurrent callers keep their connections;
	// net/http would keep two.
	idleConnections = 256
	// longPoll is how long one request of a Wait call is held by the node.
	longPoll = 30 * time.Second
)

// ErrClosed is the error of a call after Close. A transport that returns it is not tried again.
var ErrClosed = errors.New("the client is closed")

// Client talks to a cluster. It is safe for concurrent use, and is best shared:
// what is submitted at the same time through one client travels together.
type Client struct {
	http     *http.Client
	token    string
	roots    *x509.CertPool
	pinned   bool
	patience *time.Duration

	topology
	lanes       sync.Map // by owner's id: *lane
	queryRoutes routeCache

	// life ends at Close, which then waits for the background.
	life       context.Context
	end        context.CancelFunc
	ending     sync.RWMutex
	background sync.WaitGroup
}

// Option changes a client from its defaults.
type Option func(*Client)

// Token is sent as a bearer token: to the URL given, and to the addresses that
// the cluster names once they have shown to be its nodes.
func Token(token string) Option { return func(c *Client) { c.token = token } }

// RootCAs makes a client from New trust these authorities in place of the system's.
func RootCAs(roots *x509.CertPool) Option { return func(c *Client) { c.roots = roots } }

// ReadCAFile reads the PEM certificates in a file, for RootCAs.
func ReadCAFile(path string) (*x509.CertPool, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("%s holds no PEM certificate", path)
	}
	return roots, nil
}

// Pinned keeps every request to the URL given.
func Pinned() Option { return func(c *Client) { c.pinned = true } }

// Patience bounds how long a call goes on after its first failure. Without it,
// that is until the context's deadline, or for 30 seconds if it has none.
func Patience(limit time.Duration) Option { return func(c *Client) { c.patience = &limit } }

// New returns a client for the cluster of the node or load balancer at a URL
// such as DefaultURL. It sends nothing until the first call.
func New(baseURL string, options ...Option) *Client {
	transport := &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		MaxIdleConnsPerHost: idleConnections,
		IdleConnTimeout:     time.Minute,
	}
	c := NewWith(baseURL, &http.Client{Transport: transport}, options...)
	transport.TLSClientConfig = &tls.Config{RootCAs: c.roots}
	return c
}

// NewWith is New with an HTTP client of the caller's own.
func NewWith(baseURL string, httpClient *http.Client, options ...Option) *Client {
	// A redirect would take the token elsewhere, or turn a POST into a GET.
	direct := *httpClient
	direct.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	c := &Client{http: &direct}
	c.given = &node{url: strings.TrimRight(baseURL, "/")}
	c.given.up.Store(true)
	c.chart.Store(&chart{})
	c.introduced = make(chan struct{})
	c.life, c.end = context.WithCancel(context.Background())
	for _, option := range options {
		option(c)
	}
	return c
}

// Close stops the client's background work and releases its idle connections.
func (c *Client) Close() {
	c.ending.Lock()
	c.end()
	c.ending.Unlock()
	c.background.Wait()
	c.http.CloseIdleConnections()
}

// spawn runs work in the background, unless the client is closed.
func (c *Client) spawn(work func()) bool {
	c.ending.RLock()
	defer c.ending.RUnlock()
	if c.life.Err() != nil {
		return false
	}
	c.background.Go(work)
	return true
}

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
