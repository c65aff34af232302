package httpclient

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
)

// maxRedirects ends a redirect loop.
const maxRedirects = 10

// follow sends a request and the redirects that it leads to.
func (c *Client) follow(ctx context.Context, req Request) (*Reply, error) {
	for range maxRedirects + 1 {
		reply, err := c.send(ctx, req)
		if err != nil || !reply.redirects() {
			return reply, err
		}
		next, refusal := redirected(req, reply)
		if refusal != "" {
			reply.refusal = refusal
			return reply, nil
		}
		req = next
	}
	return nil, req.failure(Fail, fmt.Sprintf("more than %d redirects", maxRedirects))
}

func (r *Reply) redirects() bool {
	switch r.Status {
	case http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther, http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
		return r.Header.Get("Location") != ""
	}
	return false
}

// redirected returns the request that a redirect asks for, or why there is none.
func redirected(req Request, reply *Reply) (next Request, refusal string) {
	to, err := req.URL.Parse(reply.Header.Get("Location"))
	if err != nil || !isHTTP(to) {
		return req, "its Location is not an http or https URL"
	}
	onlyReads := (req.Method == http.MethodGet || req.Method == http.MethodHead) && len(req.Body) == 0
	keepsMethod := reply.Status == http.StatusTemporaryRedirect || reply.Status == http.StatusPermanentRedirect
	sameOrigin := Origin(to) == Origin(req.URL)
	switch {
	case !onlyReads && !keepsMethod:
		return req, fmt.Sprintf("following it to %s would turn the %s into a GET without a body; use the final URL", req.Secrets.URL(to), req.Method)
	case !onlyReads && !sameOrigin:
		return req, fmt.Sprintf("a %s is not passed on to another origin, %s; use the final URL", req.Method, req.Secrets.Redact(Origin(to)))
	case sameOrigin:
		req.URL = req.Auth.signURL(to)
		return req, ""
	}
	to.RawQuery = dropParams(to.RawQuery, req.Secrets.In)
	if req.Secrets.In(to.User.String() + " " + to.EscapedPath()) {
		return req, "following it would show a secret to " + req.Secrets.Redact(Origin(to))
	}
	req.URL, req.Header, req.Auth = to, nil, Auth{}
	return req, ""
}

// Origin is a URL's scheme, host and port, in a form that can be compared.
func Origin(u *url.URL) string {
	port := u.Port()
	if port == "" {
		port = "80"
		if u.Scheme == "https" {
			port = "443"
		}
	}
	return u.Scheme + "://" + net.JoinHostPort(strings.ToLower(u.Hostname()), port)
}
