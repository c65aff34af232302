package httpclient

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/gridnode/gridnode/telemetry"
)

const (
	// maxDrain is how much of an unwanted body is read to keep its connection.
	maxDrain = 256 << 10
	// maxPresize is how far a Content-Length is believed before the bytes arrive.
	maxPresize = 16 << 20
)

var (
	errNotURL   = errors.New("must be a valid URL that starts with http:// or https://")
	errResend   = errors.New("the connection broke before a reply came")
	errTooLarge = fmt.Errorf("the reply is larger than %d MiB: ask for smaller pages", MaxBody>>20)
)

// writtenKey finds, in a request's context, whether it has been written.
type writtenKey struct{}

// beforeTry is the transport's Proxy hook, the only one that runs before each of
// its tries and can refuse. When a kept connection dies, net/http sends a GET or a
// request with an Idempotency-Key again, although the server may have acted on it.
func (c *Client) beforeTry(req *http.Request) (*url.URL, error) {
	if req.Context().Value(writtenKey{}).(*atomic.Bool).Load() {
		return nil, errResend
	}
	return c.proxy(req)
}

func (c *Client) proxy(req *http.Request) (*url.URL, error) {
	proxy, err := c.proxyFor(req)
	if proxy == nil || len(c.deny) == 0 {
		return proxy, err
	}
	// Behind a proxy the dialler sees only the proxy's address. A name that only the proxy knows is left to it.
	addrs, _ := net.DefaultResolver.LookupNetIP(req.Context(), "ip", req.URL.Hostname())
	for _, addr := range addrs {
		if err := c.deny.Check(addr); err != nil {
			return nil, err
		}
	}
	return proxy, nil
}

// send puts one request on the wire, at most once, and reads its reply.
func (c *Client) send(ctx context.Context, req Request) (*Reply, error) {
	if err := CheckHeader(req.Header); err != nil {
		return nil, req.failure(Fail, err.Error())
	}
	if req.Permit != nil {
		if err := req.Permit(ctx); err != nil {
			return nil, err
		}
	}
	timed, cancel := context.WithCancel(ctx)
	defer cancel()
	timer := time.AfterFunc(req.Timeout, cancel)
	defer timer.Stop()
	reply, err := c.exchange(timed, req, func() { timer.Reset(req.Timeout) })
	switch {
	case err == nil:
		reply.throttledFor = c.throttle.observe(req.URL.Host, reply.Status, reply.received)
		return reply, nil
	case ctx.Err() != nil:
		return nil, fmt.Errorf("%s: %w", req.describe(), ctx.Err())
	case timed.Err() != nil:
		return nil, req.failure(Retry, fmt.Sprintf("no complete reply within the timeout of %s", req.Timeout))
	case errors.Is(err, ErrDenied), errors.Is(err, errTooLarge):
		return nil, req.failure(Fail, req.Secrets.Redact(err.Error()))
	case Untrusted(err):
		return nil, req.failure(Fail, req.Secrets.Excerpt([]byte(err.Error()))+TrustHint)
	case errors.Is(err, io.EOF):
		return nil, req.failure(Retry, errResend.Error())
	default:
		return nil, req.failure(Retry, req.Secrets.Excerpt([]byte(err.Error())))
	}
}

// TrustHint ends the message of an error that is Untrusted.
const TrustHint = "; for a private authority, name its certificate in SSL_CERT_FILE"

// Untrusted reports whether a server's certificate was refused for a reason that waiting does not
// cure. One that has expired is an outage, which its owner will end.
func Untrusted(err error) bool {
	_, refused := errors.AsType[*tls.CertificateVerificationError](err)
	invalid, ok := errors.AsType[x509.CertificateInvalidError](err)
	return refused && (!ok || invalid.Reason != x509.Expired)
}

func (c *Client) exchange(ctx context.Context, req Request, progress func()) (*Reply, error) {
	written := new(atomic.Bool)
	ctx = context.WithValue(ctx, writtenKey{}, written)
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{WroteHeaders: func() { written.Store(true) }})
	out, err := http.NewRequestWithContext(ctx, req.Method, "", bytes.NewReader(req.Body))
	if err != nil {
		return nil, err
	}
	out.URL, out.Host = Sendable(req.URL), req.Header.Get("Host")
	out.Header.Set("User-Agent", "gridnode")
	for name, values := range req.Header {
		out.Header[name] = values
	}
	// net/http decompresses only what it asked for itself.
	if out.Header.Del("Accept-Encoding"); req.Sink != nil {
		out.Header.Set("Accept-Encoding", "identity")
	}

	resp, err := telemetry.RoundTrip(c.transport, out, req.Secrets.Redact)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	reply := newReply(req, resp)
	if req.Sink != nil && resp.StatusCode/100 == 2 {
		if n, err := io.Copy(io.MultiWriter(req.Sink, onWrite(progress)), resp.Body); err != nil {
			return nil, fmt.Errorf("the download broke off after %d bytes: %w", n, err)
		}
		return reply, nil
	}
	if req.Peek > 0 {
		reply.Body, reply.Partial = peek(resp.Body, req.Peek)
		return reply, nil
	}
	reply.Body, err = readBounded(resp.Body, resp.ContentLength, MaxBody)
	return reply, err
}

type onWrite func()

func (f onWrite) Write(p []byte) (int, error) {
	f()
	return len(p), nil
}

func peek(body io.Reader, limit int) (start []byte, partial bool) {
	start, err := io.ReadAll(io.LimitReader(body, int64(limit)))
	if err != nil {
		return start, true
	}
	rest, err := io.Copy(io.Discard, io.LimitReader(body, maxDrain))
	return start, rest > 0 || err != nil
}

func readBounded(body io.Reader, announced, limit int64) ([]byte, error) {
	if announced > limit {
		return nil, errTooLarge
	}
	buf := bytes.NewBuffer(make([]byte, 0, min(max(announced, 0), maxPresize)+bytes.MinRead))
	n, err := buf.ReadFrom(io.LimitReader(body, limit+1))
	if err != nil {
		return nil, fmt.Errorf("the reply broke off after %d bytes: %w", n, err)
	}
	if n > limit {
		return nil, errTooLarge
	}
	return buf.Bytes(), nil
}

// CheckHeader refuses what cannot be sent as a header. Its error quotes no value.
func CheckHeader(header http.Header) error {
	for name, values := range header {
		if !httpguts.ValidHeaderFieldName(name) {
			return fmt.Errorf("%q is not a valid header name", name)
		}
		for _, value := range values {
			if !httpguts.ValidHeaderFieldValue(value) {
				return fmt.Errorf("the header %s holds a line break or another control character", name)
			}
		}
	}
	return nil
}

// CheckMethod returns the method in capitals, or an error if it is none that
// connectors use.
func CheckMethod(method string) (string, error) {
	switch upper := strings.ToUpper(method); upper {
	case http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete, http.MethodOptions:
		return upper, nil
	}
	return "", fmt.Errorf("must be GET, HEAD, POST, PUT, PATCH, DELETE or OPTIONS, not %q", method)
}
