package httpclient

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
)

// maxTokenReply is as much as x/oauth2 reads of a reply.
const maxTokenReply = 1 << 20

// tokenTries allows for this node's token, the one that another node has stored, and a new one.
const tokenTries = 3

// OAuth2 gets access tokens by the refresh token grant if it has a refresh
// token, and otherwise by the client credentials grant.
type OAuth2 struct {
	TokenURL, ClientID, ClientSecret, RefreshToken string
	Scopes                                         []string
}

func (o *OAuth2) secrets() []string {
	pair := Basic{url.QueryEscape(o.ClientID), url.QueryEscape(o.ClientSecret)}
	return []string{o.ClientSecret, o.RefreshToken, pair.encoded()}
}

// doWithToken replaces a kept token that the server refuses, and asks again. A
// refusal of a token fetched for this very call stands.
func (c *Client) doWithToken(ctx context.Context, req Request) (*Reply, error) {
	account := c.tokens.account(req.Auth.OAuth2)
	refused := ""
	for try := 1; ; try++ {
		token, fresh, err := account.token(ctx, refused, func(last grant) (grant, bool, error) {
			return c.nextGrant(ctx, req, last, refused)
		})
		if err != nil {
			return nil, err
		}
		req.Secrets, req.Named = req.Secrets.With(token), append([]string{token}, req.Named...)
		reply, err := c.follow(ctx, req.withHeader("Authorization", "Bearer "+token))
		if err != nil || reply.Status != http.StatusUnauthorized || fresh || try == tokenTries {
			return reply, err
		}
		refused = token
	}
}

// fetchToken asks the token endpoint for the grant that follows last.
func (c *Client) fetchToken(ctx context.Context, req Request, last grant) (grant, error) {
	config := req.Auth.OAuth2
	if _, err := CheckURL(config.TokenURL); err != nil {
		return grant{}, &Error{Verdict: Fail, message: "oauth2 token_url " + err.Error()}
	}
	// Servers want the client's secret either in a header or in the form. The
	// library would try the second way after any failure, even a 429.
	styles := []oauth2.AuthStyle{oauth2.AuthStyleInHeader, oauth2.AuthStyleInParams}
	if last.Style != oauth2.AuthStyleAutoDetect {
		styles = []oauth2.AuthStyle{last.Style}
	}
	var endpoint *tokenEndpoint
	for _, style := range styles {
		endpoint = &tokenEndpoint{client: c, base: Request{
			Timeout: req.Timeout, Permit: req.Permit, Peek: maxTokenReply, Secrets: req.Secrets.With(last.Refresh),
		}}
		token, err := config.exchange(context.WithValue(ctx, oauth2.HTTPClient, &http.Client{Transport: endpoint}), style, last.Refresh)
		if err == nil {
			return newGrant(token, style, time.Now()), nil
		}
		if !endpoint.refusedClient(err) {
			break
		}
	}
	if endpoint.err == nil {
		// The body is not quoted: it may hold a token in an unexpected place.
		endpoint.err = endpoint.reply.Unusable(Retry, "the reply holds no access_token")
	}
	return grant{}, fmt.Errorf("get an oauth2 token: %w", endpoint.err)
}

func (o *OAuth2) exchange(ctx context.Context, style oauth2.AuthStyle, refreshToken string) (*oauth2.Token, error) {
	config := clientcredentials.Config{
		ClientID: o.ClientID, ClientSecret: o.ClientSecret, TokenURL: o.TokenURL, Scopes: o.Scopes, AuthStyle: style,
	}
	if refreshToken != "" {
		// Unlike oauth2.Config, this way of refreshing sends the scopes.
		config.EndpointParams = url.Values{"grant_type": {"refresh_token"}, "refresh_token": {refreshToken}}
	}
	return config.Token(ctx)
}

// tokenEndpoint carries one request of x/oauth2 under this package's rules, and
// keeps the outcome, since the library's own errors quote URLs and bodies.
type tokenEndpoint struct {
	client *Client
	base   Request
	reply  *Reply
	err    error
}

func (e *tokenEndpoint) RoundTrip(out *http.Request) (*http.Response, error) {
	defer out.Body.Close()
	req := e.base
	req.Method, req.URL, req.Header = out.Method, out.URL, out.Header.Clone()
	req.Header.Set("Accept", "application/json")
	if req.Body, e.err = io.ReadAll(out.Body); e.err != nil {
		return nil, e.err
	}
	if e.reply, e.err = e.client.follow(out.Context(), req); e.err != nil {
		return nil, e.err
	}
	if e.err = e.reply.Err(); e.err != nil {
		return nil, e.err
	}
	return &http.Response{StatusCode: e.reply.Status, Header: e.reply.Header, Body: io.NopCloser(bytes.NewReader(e.reply.Body))}, nil
}

// refusedClient reports whether the endpoint turned the credentials down.
func (e *tokenEndpoint) refusedClient(err error) bool {
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		// Some servers report an error with status 200.
		e.err = e.reply.Unusable(Fail, e.reply.Secrets().Excerpt([]byte(refusal.ErrorCode+" "+refusal.ErrorDescription)))
		return true
	}
	if e.reply == nil {
		return false
	}
	status := e.reply.Status
	return status == http.StatusBadRequest || status == http.StatusUnauthorized || status == http.StatusForbidden
}
