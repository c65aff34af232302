package httpsource_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gridnode/gridnode/connect/httpclient"
	"github.com/gridnode/gridnode/pipeline"
	httpsource "github.com/gridnode/gridnode/sources/http"
	"github.com/gridnode/gridnode/sources/sourcetest"
)

// secret has characters that each encoding spells differently.
const secret = "s3cr3t/+ &=<key>"

// api is a server that notes each request as its URI and body.
type api struct {
	*httptest.Server
	mu   sync.Mutex
	seen []string
}

func serve(t testing.TB, handler http.HandlerFunc) *api {
	a := &api{}
	a.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		a.mu.Lock()
		a.seen = append(a.seen, describe(r, body))
		a.mu.Unlock()
		r.Body = io.NopCloser(strings.NewReader(string(body)))
		handler(w, r)
	}))
	t.Cleanup(a.Close)
	return a
}

func describe(r *http.Request, body []byte) string {
	return strings.TrimSpace(r.RequestURI + " " + string(body))
}

// exchange is a request, as api notes it, and its reply: optional lines with a
// status and headers, then the body. HOST stands for the server's address.
type exchange struct{ request, reply string }

func script(t testing.TB, exchanges ...exchange) *api {
	return serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		i := slices.IndexFunc(exchanges, func(e exchange) bool { return e.request == describe(r, body) })
		if i < 0 {
			t.Errorf("unexpected request %s", describe(r, body))
			w.WriteHeader(http.StatusTeapot)
			return
		}
		lines := strings.Split(strings.ReplaceAll(exchanges[i].reply, "HOST", r.Host), "\n")
		status := http.StatusOK
		for _, line := range lines[:len(lines)-1] {
			if name, value, ok := strings.Cut(line, ": "); ok {
				w.Header().Add(name, value)
			} else {
				_, _ = fmt.Sscan(line, &status)
			}
		}
		w.WriteHeader(status)
		fmt.Fprint(w, lines[len(lines)-1])
	})
}

func (a *api) requests() []string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.seen)
}

// source defines a source on the server, with a client of its own.
func (a *api) source(t testing.TB, path, keys string) pipeline.Source {
	t.Helper()
	client := httpclient.New(httpclient.LinkLocal())
	t.Cleanup(client.Close)
	keys = strings.ReplaceAll(keys, "BASE", a.URL)
	return sourcetest.Source(t, httpsource.Connector(client), fmt.Sprintf("http: {url: %q, %s}", a.URL+path, keys))
}

func testEnv() pipeline.Env {
	env := sourcetest.Env()
	env.Secret = func(string) (string, error) { return secret, nil }
	return env
}

func read(t *testing.T, source pipeline.Source) (sourcetest.Pages, error) {
	return sourcetest.Read(t.Context(), source, testEnv(), nil)
}

func ids(numbers ...int) (records []string) {
	for _, n := range numbers {
		records = append(records, fmt.Sprintf(`{"id":%d}`, n))
	}
	return records
}

func equal(t *testing.T, what string, got, want []string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s:\n got %q\nwant %q", what, got, want)
	}
}

func succeeds(t *testing.T, source pipeline.Source, want []string) sourcetest.Pages {
	t.Helper()
	pages, err := read(t, source)
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "records", pages.Records(), want)
	return pages
}

func mentions(t *testing.T, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want one with %q", parts)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("error %q lacks %q", err, part)
		}
	}
	if strings.Contains(err.Error(), "s3cr3t") {
		t.Errorf("error %q shows the secret", err)
	}
}
