package httpsource_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/gridnode/gridnode/sources/sourcetest"
)

var credentials = map[string]struct {
	keys  string
	taken func(*http.Request) string
}{
	"bearer": {`auth: {bearer: "${secrets.K}"}`, func(r *http.Request) string {
		return strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	}},
	"basic": {`auth: {basic: {username: me, password: "${secrets.K}"}}`, func(r *http.Request) string {
		_, password, _ := r.BasicAuth()
		return password
	}},
	"key in a header": {`auth: {api_key: {header: X-K, value: "${secrets.K}"}}`, func(r *http.Request) string { return r.Header.Get("X-K") }},
	"key in a query":  {`auth: {api_key: {query: k, value: "${secrets.K}"}}`, func(r *http.Request) string { return r.URL.Query().Get("k") }},
	"plain header":    {`headers: {X-K: "${secrets.K}"}`, func(r *http.Request) string { return r.Header.Get("X-K") }},
	"plain query":     {`query: {k: "${secrets.K}"}`, func(r *http.Request) string { return r.URL.Query().Get("k") }},
}

func TestCredentialsReachEveryPageAndNoCursor(t *testing.T) {
	for name, c := range credentials {
		t.Run(name, func(t *testing.T) {
			server := serve(t, func(w http.ResponseWriter, r *http.Request) {
				if got := c.taken(r); got != secret {
					t.Errorf("%s came with %q", r.URL, got)
				}
				if r.URL.Path == "/i" {
					w.Header().Set("Link", "</j?k="+strings.ToLower(url.QueryEscape(secret))+">; rel=next")
				}
				fmt.Fprint(w, `[{"id":1}]`)
			})
			pages, err := sourcetest.ReadReopening(t.Context(), server.source(t, "/i", c.keys), testEnv(), nil)
			if err != nil || len(pages) != 2 || strings.Contains(string(pages[0].Next), "s3cr3t") {
				t.Errorf("pages %+v, error %v", pages, err)
			}
		})
	}
}

func TestEchoedCredentialsStayOutOfErrors(t *testing.T) {
	for name, c := range credentials {
		for _, status := range []int{http.StatusOK, http.StatusBadRequest} {
			t.Run(fmt.Sprint(name, status), func(t *testing.T) {
				server := serve(t, func(w http.ResponseWriter, r *http.Request) {
					w.WriteHeader(status)
					_ = json.NewEncoder(w).Encode(map[string]any{"bad": c.taken(r), "uri": r.RequestURI, "auth": r.Header["Authorization"]})
				})
				_, err := read(t, server.source(t, "/i?who=private", c.keys))
				mentions(t, err, `"bad":"[redacted]"`)
				if text := err.Error(); strings.Contains(text, "private") || strings.Contains(text, "Basic bWU6") {
					t.Errorf("error %q shows the query or the encoded password", text)
				}
			})
		}
	}
}

func TestFailingExpressionShowsNoPartOfASecret(t *testing.T) {
	server := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"m":"%s%s"}`, strings.Repeat("x", 50), secret)
	})
	_, err := read(t, server.source(t, "/i", credentials["bearer"].keys+", on_response: [{when: body.m * 2 > 1, do: skip}]"))
	mentions(t, err, "body.m * 2 > 1")
}

func TestCredentialsStayWithTheirOrigin(t *testing.T) {
	for name, c := range credentials {
		t.Run(name, func(t *testing.T) {
			other := serve(t, func(w http.ResponseWriter, r *http.Request) {
				if c.taken(r) != "" || r.Header.Get("Referer") != "" {
					t.Errorf("the other origin got %s with %v", r.URL, r.Header)
				}
				fmt.Fprint(w, `[{"id":2}]`)
			})
			home := serve(t, func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path == "/moved" {
					http.Redirect(w, r, other.URL+"/j?"+r.URL.RawQuery, http.StatusFound)
					return
				}
				w.Header().Set("Link", "<"+other.URL+"/j>; rel=next")
				fmt.Fprint(w, `[{"id":1}]`)
			})
			_, err := read(t, home.source(t, "/i", c.keys))
			mentions(t, err, home.URL, other.URL)
			if classOf(err) != "fail" || len(other.requests()) > 0 {
				t.Errorf("%s, and the other origin got %q", classOf(err), other.requests())
			}
			succeeds(t, home.source(t, "/moved", c.keys), ids(2))
			succeeds(t, home.source(t, "/i", ""), ids(1, 2))
		})
	}
}

func TestContinuationTokenInAHeaderIsNoSecret(t *testing.T) {
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if token := r.Header.Get("X-Token"); len(token) < 12 {
			w.Header().Set("X-Token", token+"continue")
		}
		fmt.Fprint(w, `[{"id":1}]`)
	})
	succeeds(t, server.source(t, "/i", `headers: {X-Token: "${cursor}"}, paginate: {by: cursor, from: headers.X-Token}`), ids(1, 1, 1))
}

func TestTokenThatExpiresIsReplacedOnce(t *testing.T) {
	const keys = `paginate: {by: page, total: headers.Total}, auth: {oauth2: {token_url: "BASE/token", client_id: me, client_secret: "${secrets.K}"}}`
	// Page 3 makes the first token expire, after answering with the given status.
	start := func(t *testing.T, status int, acceptNew bool) *api {
		var issued atomic.Int64
		var expired atomic.Bool
		return serve(t, func(w http.ResponseWriter, r *http.Request) {
			page, first := r.URL.Query().Get("page"), r.Header.Get("Authorization") == "Bearer token-1"
			w.Header().Set("Content-Type", "application/json")
			w.Header().Set("Total", "4")
			switch {
			case r.URL.Path == "/token":
				fmt.Fprintf(w, `{"access_token":"token-%d","expires_in":3600}`, issued.Add(1))
			case page == "3" && expired.CompareAndSwap(false, true):
				w.WriteHeader(status)
			case first && expired.Load() || !first && !acceptNew:
				http.Error(w, "refused "+r.Header.Get("Authorization"), http.StatusUnauthorized)
			default:
				fmt.Fprintf(w, `[{"id":%s}]`, page)
			}
		})
	}
	const token = "/token grant_type=client_credentials"
	t.Run("between pages", func(t *testing.T) {
		server := start(t, http.StatusUnauthorized, true)
		succeeds(t, server.source(t, "/i", keys), ids(1, 2, 3, 4))
		equal(t, "requests", server.requests(), []string{token, "/i?page=1", "/i?page=2", "/i?page=3", token, "/i?page=3", "/i?page=4"})
	})
	t.Run("during a retry's wait", func(t *testing.T) {
		server := start(t, http.StatusServiceUnavailable, true)
		source := server.source(t, "/i", keys)
		before, err := read(t, source)
		mentions(t, err, "503")
		after, err := sourcetest.Read(t.Context(), source, testEnv(), before[1].Next)
		if err != nil {
			t.Fatal(err)
		}
		equal(t, "records", append(before, after...).Records(), ids(1, 2, 3, 4))
		equal(t, "requests", server.requests()[4:], []string{"/i?page=3", token, "/i?page=3", "/i?page=4"})
	})
	t.Run("a refusal of the new token fails", func(t *testing.T) {
		server := start(t, http.StatusUnauthorized, false)
		_, err := read(t, server.source(t, "/i", keys))
		mentions(t, err, "401", "refused Bearer [redacted]")
		if classOf(err) != "fail" || len(server.requests()) != 6 {
			t.Errorf("%s after %q", classOf(err), server.requests())
		}
	})
}
