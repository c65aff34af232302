package httpclient

import (
	"context"
	"crypto/sha256"
	"fmt"
	"sync"
	"time"

	"golang.org/x/oauth2"
)

const (
	// maxAccounts bounds the cache. An evicted account fetches a new token.
	maxAccounts = 10_000
	// renewAhead is how long before its expiry a token is replaced, at most.
	renewAhead = 30 * time.Second
)

// grant is what a token endpoint last answered.
type grant struct {
	Access, Refresh string
	// RenewAt is zero if the server named no expiry.
	RenewAt time.Time
	Style   oauth2.AuthStyle
	// Serial counts the renewals of a grant that nodes share, and Scopes are those of its access token.
	Serial int
	Scopes []string
}

func (g grant) usable(refused string) bool {
	return g.Access != "" && g.Access != refused && (g.RenewAt.IsZero() || time.Now().Before(g.RenewAt))
}

func newGrant(token *oauth2.Token, style oauth2.AuthStyle, now time.Time) grant {
	g := grant{Access: token.AccessToken, Style: style, Refresh: token.RefreshToken}
	if !token.Expiry.IsZero() {
		g.RenewAt = token.Expiry.Add(-min(renewAhead, token.Expiry.Sub(now)/10))
	}
	return g
}

// tokenCache keeps tokens in memory. It outlives readers, so that a feed
// which waits or retries does not fetch a token each time.
type tokenCache struct {
	mu       sync.Mutex
	accounts map[[sha256.Size]byte]*account
}

func (c *tokenCache) account(config *OAuth2) *account {
	key := sha256.Sum256(fmt.Appendf(nil, "%q", *config))
	c.mu.Lock()
	defer c.mu.Unlock()
	if known, ok := c.accounts[key]; ok {
		return known
	}
	if c.accounts == nil {
		c.accounts = map[[sha256.Size]byte]*account{}
	}
	for evicted := range c.accounts {
		if len(c.accounts) < maxAccounts {
			break
		}
		delete(c.accounts, evicted)
	}
	added := &account{current: make(chan grant, 1), refreshes: config.RefreshToken != ""}
	added.current <- grant{Refresh: config.RefreshToken}
	c.accounts[key] = added
	return added
}

// account is one set of credentials. Whoever takes the grant from the channel
// may renew it, so concurrent callers share one fetch and can give up waiting.
type account struct {
	current   chan grant
	refreshes bool
}

// token returns an access token, and whether it was fetched just now. It fetches
// one if the kept token is due for renewal or is the refused one.
func (a *account) token(ctx context.Context, refused string, fetch func(last grant) (grant, bool, error)) (access string, fresh bool, err error) {
	var held grant
	select {
	case held = <-a.current:
	case <-ctx.Done():
		return "", false, ctx.Err()
	}
	defer func() { a.current <- held }()
	if held.Access == refused {
		held.Access = ""
	}
	if held.usable(refused) {
		return held.Access, false, nil
	}

	next, fresh, err := fetch(held)
	if !a.refreshes {
		// Client credentials can always be used again, and a refresh token may lapse.
		next.Refresh = ""
	}
	if next.Access != "" { // also if it could not be stored: the last refresh token may be spent
		held = next
	}
	return held.Access, fresh, err
}
