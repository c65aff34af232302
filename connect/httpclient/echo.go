package httpclient

import (
	"encoding/base64"
	"slices"
	"strings"
)

// minTelling is the length from which a text that matches a secret, or the start
// of one, is taken to be that and no coincidence.
const minTelling = 12

// isPlace is true of a URL or its path, whose start, at least, is public.
func isPlace(secret string) bool {
	return strings.HasPrefix(secret, "/") || strings.Contains(secret, "://")
}

// withBase64 adds each secret as a server may encode it before it quotes it.
func (s Secrets) withBase64() Secrets {
	all := s
	for _, secret := range s {
		all = all.WithLikely(base64.RawStdEncoding.EncodeToString([]byte(secret)), base64.RawURLEncoding.EncodeToString([]byte(secret)))
	}
	return all
}

// redactStarts blanks out what is left of secrets that were cut short, by the server or by a limit here.
func (s Secrets) redactStarts(text string) string {
	for _, secret := range s {
		if len(secret) <= minTelling || isPlace(secret) {
			continue
		}
		pieces := strings.Split(text, secret[:minTelling])
		for i := 1; i < len(pieces); i++ {
			rest, same := secret[minTelling:], 0
			for same < min(len(rest), len(pieces[i])) && rest[same] == pieces[i][same] {
				same++
			}
			pieces[i] = pieces[i][same:]
		}
		text = strings.Join(pieces, redacted)
	}
	return text
}

// Credentials are those of Secrets that must not pass even as data: the named
// ones and what the request proved itself with. Guesses, short values and URLs
// are left out, since blanking them would damage honest records.
func (r *Reply) Credentials() Secrets {
	known := r.request
	known.Secrets = known.Named
	return slices.DeleteFunc(slices.Clone(known.Confidential()), func(secret string) bool { return len(secret) < minTelling || isPlace(secret) })
}
