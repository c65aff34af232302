package httpclient

import (
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

const (
	redacted = "[redacted]"
	// excerptRunes is how much of a server's text a message quotes.
	excerptRunes = 300
	// excerptWindow is how much is searched for secrets before that cut. It is far
	// longer, so that a secret which straddles the cut is still found whole.
	excerptWindow = 64 << 10
	// minDerivedSecret keeps parts such as "v1" or "true" from counting as secrets.
	minDerivedSecret = 8
	// anyEscape matches one character as URLs, JSON or HTML escape it.
	anyEscape = `(?:%(?:25)?[[:xdigit:]]{2}){1,4}?|(?:\\+u[[:xdigit:]]{4}){1,2}?|\\+.|&#?\w+;|\+`
)

var (
	queryString    = regexp.MustCompile(`\?[^\s"'<>?=]+=[^\s"'<>]*`)
	credentialName = regexp.MustCompile(`(?i)auth|key|token|secret|passw|cookie|session|signature|credential`)
)

// Secrets are values that must not be stored or shown. They are recognised also
// where a server has escaped them for a URL, JSON or HTML.
type Secrets []string

// With returns s and the values. A value that is a URL, as a webhook's is, brings
// its confidential parts along, since a server echoes those on their own.
func (s Secrets) With(values ...string) Secrets {
	s = slices.Clip(s)
	for _, value := range values {
		if value == "" || slices.Contains(s, value) {
			continue
		}
		s = append(s, value)
		if !strings.HasPrefix(value, "http") {
			continue
		}
		if u, err := CheckURL(value); err == nil {
			s = s.WithLikely(u.Path).WithQuery(u)
		}
	}
	return s
}

// WithLikely adds those of the values that are long enough to be credentials.
func (s Secrets) WithLikely(values ...string) Secrets {
	for _, value := range values {
		if len(value) >= minDerivedSecret {
			s = s.With(value)
		}
	}
	return s
}

// WithQuery adds the values in a URL's query that may be credentials.
func (s Secrets) WithQuery(u *url.URL) Secrets {
	for pair := range strings.SplitSeq(u.RawQuery, "&") {
		_, value, _ := strings.Cut(pair, "=")
		if value, err := url.QueryUnescape(value); err == nil {
			s = s.WithLikely(value)
		}
	}
	return s
}

// WithHeader adds a header's value if its name suggests a credential.
func (s Secrets) WithHeader(name, value string) Secrets {
	if !credentialName.MatchString(name) || strings.EqualFold(name, "Idempotency-Key") {
		return s
	}
	_, afterScheme, _ := strings.Cut(value, " ")
	return s.WithLikely(value, afterScheme)
}

// Match is where a text holds the secret with the given index.
type Match struct{ Start, End, Index int }

// Find lists where the text holds secrets, in order, the longer first where two
// start together. Matches may overlap.
func (s Secrets) Find(text string) []Match {
	var matches []Match
	for i, secret := range s {
		if secret == "" || !mayHold(text, secret) {
			continue
		}
		for _, span := range spellings(secret).FindAllStringIndex(text, -1) {
			matches = append(matches, Match{span[0], span[1], i})
		}
	}
	slices.SortStableFunc(matches, func(a, b Match) int { return cmp.Or(a.Start-b.Start, b.End-a.End) })
	return matches
}

// In reports whether the text holds a secret.
func (s Secrets) In(text string) bool { return len(s.Find(text)) > 0 }

// Redact blanks out the secrets in a text.
func (s Secrets) Redact(text string) string {
	var out strings.Builder
	done := 0
	for _, match := range s.Find(text) {
		if match.Start >= done {
			out.WriteString(text[done:match.Start])
			out.WriteString(redacted)
		}
		done = max(done, match.End)
	}
	out.WriteString(text[done:])
	return out.String()
}

// URL shows a URL without its user, query, fragment and secrets.
func (s Secrets) URL(u *url.URL) string {
	return s.Redact(u.Scheme + "://" + u.Host + u.EscapedPath())
}

// Excerpt makes one short line of a server's text, without secrets or query strings.
func (s Secrets) Excerpt(text []byte) string {
	s = s.withBase64()
	line := s.redactStarts(s.Redact(string(text[:min(len(text), excerptWindow)])))
	line = queryString.ReplaceAllLiteralString(line, "?"+redacted)
	words := strings.FieldsFunc(line, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) })
	runes := []rune(strings.Join(words, " "))
	if len(runes) > excerptRunes {
		return string(runes[:excerptRunes]) + "…"
	}
	return string(runes)
}

// mayBeEscaped is false for the characters that every encoding leaves alone.
func mayBeEscaped(r rune) bool {
	return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r)
}

// mayHold spares most texts the cost of compiling a pattern.
func mayHold(text, secret string) bool {
	for plain := range strings.FieldsFuncSeq(secret, mayBeEscaped) {
		if !strings.Contains(text, plain) {
			return false
		}
	}
	return true
}

func spellings(secret string) *regexp.Regexp {
	var pattern strings.Builder
	for _, r := range secret {
		if mayBeEscaped(r) {
			pattern.WriteString("(?:" + regexp.QuoteMeta(url.QueryEscape(string(r))) + "|" + anyEscape + "|" + regexp.QuoteMeta(string(r)) + ")")
		} else {
			pattern.WriteRune(r)
		}
	}
	return regexp.MustCompile(pattern.String())
}
