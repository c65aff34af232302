// Package httpclient makes the HTTP calls of sources, targets and jobs.
//
// It promises that every request on the wire was permitted by the caller and is
// sent once, that time and memory are bounded, that credentials stay with the
// origin they were meant for, and that no error holds a secret or a query string.
package httpclient

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"
)

const (
	// DefaultTimeout bounds one request, from dialling to the end of the body.
	DefaultTimeout = time.Minute
	// MaxBody bounds a reply after decompression, since it is held in memory.
	MaxBody = 256 << 20

	// idleConnections lets every worker of a node keep a connection to one host.
	idleConnections = 1024
	// idleTimeout is below the time after which load balancers forget a connection.
	idleTimeout      = 30 * time.Second
	handshakeTimeout = 15 * time.Second
	maxHeaderBytes   = 1 << 20
)

// Client holds a node's connections and access tokens. It is safe for
// concurrent use, and meant to be shared.
type Client struct {
	transport *http.Transport
	lent      *http.Transport
	deny      DenyList
	proxyFor  func(*http.Request) (*url.URL, error)
	tokens    tokenCache
	throttle  throttle
}

// New returns a client that dials no address in deny.
func New(deny DenyList) *Client {
	c := &Client{deny: deny, proxyFor: http.ProxyFromEnvironment}
	// HTTP/2 resends requests in a loop of its own, where no hook can refuse.
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	c.transport = &http.Transport{
		Protocols:              &protocols,
		Proxy:                  c.beforeTry,
		DialContext:            deny.Dialer().DialContext,
		MaxIdleConns:           4 * idleConnections,
		MaxIdleConnsPerHost:    idleConnections,
		IdleConnTimeout:        idleTimeout,
		TLSHandshakeTimeout:    handshakeTimeout,
		MaxResponseHeaderBytes: maxHeaderBytes,
	}
	c.lent = c.transport.Clone()
	c.lent.Proxy, c.lent.DisableCompression, c.lent.ResponseHeaderTimeout = c.proxy, true, 5*time.Minute
	return c
}

// Transport and Dialer are for libraries that speak a protocol themselves. They keep to the deny list.
func (c *Client) Transport() http.RoundTripper { return c.lent }
func (c *Client) Dialer() *net.Dialer          { return c.deny.Dialer() }

// Close drops the idle connections.
func (c *Client) Close() {
	c.transport.CloseIdleConnections()
	c.lent.CloseIdleConnections()
}

// Request is one call. Do does not change it.
type Request struct {
	Method string
	URL    *url.URL
	Header http.Header
	Body   []byte
	Auth   Auth
	// Timeout defaults to DefaultTimeout. Each redirect has its own.
	Timeout time.Duration
	// Secrets are the confidential values in URL, Header and Body.
	Secrets Secrets
	// Named are those of Secrets that are so for certain, and not by a guess.
	Named []string
	// Permit, if set, is asked before each request that the call makes, those for
	// redirects and tokens too. Its error ends the call and is returned as it is.
	Permit func(context.Context) error
	// RenewGrant, if set, keeps a rotating refresh token for all nodes.
	RenewGrant RenewGrant
	// Peek is for callers to whom the status is the answer. If set, only that many
	// bytes of the body are kept, and a body that breaks off is no error.
	Peek int
	// Sink, if set, takes the body of a successful reply, of any size and as the server
	// keeps it. Timeout then bounds each wait for more of it.
	Sink io.Writer
}

// Do makes the call and returns the reply, whatever its status: see Reply.Err.
// An error is the context's, Permit's, or an *Error.
func (c *Client) Do(ctx context.Context, req Request) (*Reply, error) {
	if req.Timeout == 0 {
		req.Timeout = DefaultTimeout
	}
	req.Secrets = req.Confidential()
	if req.Auth.OAuth2 != nil {
		return c.doWithToken(ctx, req)
	}
	return c.follow(ctx, req.signed())
}

// describe names the request in a message.
func (r *Request) describe() string { return r.Method + " " + r.Secrets.URL(r.URL) }

// CheckURL parses an absolute http or https URL. Its error does not quote the text.
func CheckURL(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	if err != nil || !isHTTP(u) {
		return nil, errNotURL
	}
	return u, nil
}

func isHTTP(u *url.URL) bool {
	return (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != ""
}
