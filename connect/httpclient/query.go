package httpclient

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
)

// WithParam returns u with a query parameter set to the values, or removed if
// there are none. The other parameters keep their order and spelling, which
// url.Values would not: signed URLs depend on both.
func WithParam(u *url.URL, name string, values ...string) *url.URL {
	changed := *u
	changed.RawQuery = dropParams(u.RawQuery, func(pair string) bool {
		key, _, _ := strings.Cut(pair, "=")
		key, err := url.QueryUnescape(key)
		return err == nil && key == name
	})
	for _, value := range values {
		if changed.RawQuery != "" {
			changed.RawQuery += "&"
		}
		changed.RawQuery += url.QueryEscape(name) + "=" + url.QueryEscape(value)
	}
	return &changed
}

func dropParams(query string, unwanted func(pair string) bool) string {
	return strings.Join(slices.DeleteFunc(strings.Split(query, "&"), unwanted), "&")
}

// Sendable returns u with the bytes of its query escaped that a request line
// cannot carry, such as spaces. net/url escapes those only in a path.
func Sendable(u *url.URL) *url.URL {
	query := make([]byte, 0, len(u.RawQuery))
	for _, c := range []byte(u.RawQuery) {
		if c <= ' ' || c > '~' || c == '"' {
			query = fmt.Appendf(query, "%%%02X", c)
		} else {
			query = append(query, c)
		}
	}
	escaped := *u
	escaped.RawQuery = string(query)
	return &escaped
}
