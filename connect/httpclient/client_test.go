package httpclient

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func newClient(t *testing.T, deny ...string) *Client {
	t.Helper()
	list, err := ParseDenyList(deny)
	if err != nil {
		t.Fatal(err)
	}
	client := New(list)
	t.Cleanup(client.Close)
	return client
}

func request(t *testing.T, method, url string) Request {
	t.Helper()
	u, err := CheckURL(url)
	if err != nil {
		t.Fatal(err)
	}
	return Request{Method: method, URL: u, Header: http.Header{}}
}

// call is Do with the reply read by its status.
func call(t *testing.T, client *Client, req Request) (*Reply, error) {
	reply, err := client.Do(t.Context(), req)
	if err != nil {
		return nil, err
	}
	return reply, reply.Err()
}

func wantFailure(t *testing.T, err error, verdict Verdict, part string) {
	t.Helper()
	failure, ok := errors.AsType[*Error](err)
	if !ok || failure.Verdict != verdict || !strings.Contains(err.Error(), part) {
		t.Fatalf("got %#v, want verdict %d and %q", err, verdict, part)
	}
}

func TestRequestIsNotResentWhenAKeptConnectionDies(t *testing.T) {
	for _, method := range []string{http.MethodGet, http.MethodPost} {
		t.Run(method, func(t *testing.T) {
			var served atomic.Int64
			req := request(t, method, serve(t, func(http.ResponseWriter, *http.Request) {
				if served.Add(1) == 2 {
					panic(http.ErrAbortHandler)
				}
			}))
			req.Header.Set("Idempotency-Key", "k")
			client := newClient(t)
			if _, err := call(t, client, req); err != nil {
				t.Fatal(err)
			}
			_, err := call(t, client, req)
			wantFailure(t, err, Retry, "connection")
			if served.Load() != 2 {
				t.Errorf("two calls made %d requests", served.Load())
			}
		})
	}
}

func TestEveryWorkerKeepsItsConnection(t *testing.T) {
	const workers = 256
	var dialled atomic.Int64
	var arrived sync.WaitGroup
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		arrived.Done()
		arrived.Wait()
		fmt.Fprint(w, "more than is peeked at")
	}))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			dialled.Add(1)
		}
	}
	server.Start()
	defer server.Close()
	client, req := newClient(t), request(t, http.MethodGet, server.URL)
	req.Peek = 4
	for range 2 {
		arrived.Add(workers)
		var calls sync.WaitGroup
		for range workers {
			calls.Go(func() {
				if reply, err := call(t, client, req); err != nil || string(reply.Body) != "more" || !reply.Partial {
					t.Errorf("reply %+v, error %v", reply, err)
				}
			})
		}
		calls.Wait()
	}
	if dialled.Load() != workers {
		t.Errorf("%d connections for %d workers", dialled.Load(), workers)
	}
}

func TestTimeoutCoversTheBody(t *testing.T) {
	req := request(t, http.MethodGet, serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	}))
	req.Timeout = 50 * time.Millisecond
	_, err := call(t, newClient(t), req)
	wantFailure(t, err, Retry, "timeout of 50ms")
}

func TestCancellationIsNotTheServersFault(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	url := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		cancel()
		<-r.Context().Done()
	})
	if _, err := newClient(t).Do(ctx, request(t, http.MethodGet, url)); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestBodyIsBoundedAndWhole(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Length", r.URL.Path[1:])
		fmt.Fprint(w, "short")
	})
	_, err := call(t, newClient(t), request(t, http.MethodGet, url+"/"+strconv.Itoa(MaxBody+1)))
	wantFailure(t, err, Fail, "larger than 256 MiB")
	_, err = call(t, newClient(t), request(t, http.MethodGet, url+"/10"))
	wantFailure(t, err, Retry, "broke off after 5 bytes")

	for limit, want := range map[int64]error{4: errTooLarge, 5: nil} {
		if _, err := readBounded(strings.NewReader("short"), -1, limit); !errors.Is(err, want) {
			t.Errorf("five unannounced bytes with a limit of %d: %v", limit, err)
		}
	}
}

func TestBodyIsDecompressedWhateverHeaderTheUserCopied(t *testing.T) {
	req := request(t, http.MethodGet, serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		packer := gzip.NewWriter(w)
		fmt.Fprint(packer, "[]")
		packer.Close()
	}))
	req.Header.Set("Accept-Encoding", "gzip, br")
	if reply, err := call(t, newClient(t), req); err != nil || string(reply.Body) != "[]" {
		t.Errorf("reply %+v, error %v", reply, err)
	}
}

func TestRedirects(t *testing.T) {
	echo := func(w http.ResponseWriter, r *http.Request) {
		if status, err := strconv.Atoi(r.URL.Path[1:]); err == nil {
			w.Header().Set("Location", r.URL.Query().Get("to"))
			w.WriteHeader(status)
			return
		}
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, "%s %s [%s] [%s]", r.Method, r.RequestURI, r.Header.Get("X-Own"), body)
	}
	home, other := serve(t, echo), serve(t, echo)
	for _, c := range []struct{ method, path, want, refusal string }{
		{"GET", "/302?to=/end", "GET /end [own] []", ""},
		{"GET", "/301?to=" + other + "/end?a=1%26k=hush", "GET /end?a=1 [] []", ""},
		{"GET", "/302?to=" + other + "/302?to=" + home + "/end", "GET /end [] []", ""},
		{"POST", "/307?to=/end", "POST /end [own] [x]", ""},
		{"POST", "/308?to=/end", "POST /end [own] [x]", ""},
		{"POST", "/301?to=/end", "", "into a GET"},
		{"POST", "/302?to=/end", "", "into a GET"},
		{"POST", "/303?to=/end", "", "into a GET"},
		{"POST", "/307?to=" + other + "/end", "", "another origin"},
		{"GET", "/302?to=" + other + "/hush", "", "show a secret"},
		{"GET", "/302?to=mailto:x", "", "not an http or https URL"},
		{"GET", "/302?to=%23again", "", "more than 10 redirects"},
	} {
		t.Run(c.method+c.path[:4]+c.refusal, func(t *testing.T) {
			req := request(t, c.method, home+c.path)
			req.Header.Set("X-Own", "own")
			if req.Secrets = (Secrets{"hush"}); c.method == http.MethodPost {
				req.Body = []byte("x")
			}
			reply, err := call(t, newClient(t), req)
			if c.refusal != "" {
				wantFailure(t, err, Fail, c.refusal)
			} else if err != nil || string(reply.Body) != c.want {
				t.Errorf("reply %+v, error %v, want %q", reply, err, c.want)
			}
		})
	}
}

func TestNameAndPasswordInTheURL(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		name, password, _ := r.BasicAuth()
		http.Error(w, name+" sent "+password, http.StatusForbidden)
	})
	_, err := call(t, newClient(t), request(t, http.MethodGet, strings.Replace(url, "//", "//me:hush@", 1)+"/a?b=c"))
	if want := "GET " + url + "/a: 403 Forbidden: me sent [redacted]"; err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}
