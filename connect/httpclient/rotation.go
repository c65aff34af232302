package httpclient

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
)

// RenewGrant replaces the named bytes by what renew makes of them. In the whole
// cluster, one call for a name runs at a time. The bytes are nil at first.
type RenewGrant = func(ctx context.Context, name string, renew func(ctx context.Context, sealed []byte) ([]byte, error)) error

// nextGrant returns a grant to use in place of last, and whether the endpoint issued it just now.
// A refresh token may work only once, so nodes take turns and begin from the newest grant.
// It is stored encrypted, under a key that only the configured refresh token gives.
func (c *Client) nextGrant(ctx context.Context, req Request, last grant, refused string) (next grant, fresh bool, err error) {
	config := req.Auth.OAuth2
	if config.RefreshToken == "" || req.RenewGrant == nil {
		next, err = c.fetchToken(ctx, req, last)
		return next, true, err
	}
	derive := func(purpose string) []byte {
		sum := sha256.Sum256(fmt.Appendf(nil, "%q", []string{purpose, config.TokenURL, config.ClientID, config.RefreshToken}))
		return sum[:]
	}
	block, err := aes.NewCipher(derive("key"))
	if err != nil {
		return grant{}, false, err
	}
	box, err := cipher.NewGCMWithRandomNonce(block)
	if err != nil {
		return grant{}, false, err
	}
	err = req.RenewGrant(ctx, hex.EncodeToString(derive("name")), func(ctx context.Context, sealed []byte) ([]byte, error) {
		stored, err := unseal(box, sealed)
		if err != nil {
			return nil, fmt.Errorf("read the stored oauth2 token: %w", err)
		}
		if stored.Serial >= max(last.Serial, 1) { // it is lower if storing the last one failed
			last = stored
		}
		if last.usable(refused) && slices.Equal(last.Scopes, config.Scopes) {
			next = last
			return sealed, nil
		}
		if next, err = c.fetchToken(ctx, req, last); err != nil {
			return nil, err
		}
		next.Serial, next.Scopes, fresh = last.Serial+1, config.Scopes, true
		plain, err := json.Marshal(next)
		return box.Seal(nil, nil, plain, nil), err
	})
	return next, fresh, err
}

func unseal(box cipher.AEAD, sealed []byte) (g grant, err error) {
	if sealed == nil {
		return g, nil
	}
	plain, err := box.Open(nil, nil, sealed, nil)
	if err == nil {
		err = json.Unmarshal(plain, &g)
	}
	return g, err
}
