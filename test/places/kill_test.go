package places

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/gridnode/gridnode/test/harness"
)

// killDuringUploads kills the feed's node while it adds records, and again while it uploads the whole in parts.
func killDuringUploads(t *testing.T, p place, address string) {
	moments := []func(*http.Request) bool{
		func(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, ".part1") },
		func(r *http.Request) bool {
			return strings.HasSuffix(r.URL.Path, ".joined") && r.URL.Query().Get("partNumber") == "2"
		},
	}
	var passed atomic.Int32
	arrived := make(chan struct{}, len(moments))
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address})
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if i := passed.Load(); r.Method == http.MethodPut && int(i) < len(moments) && moments[i](r) && passed.CompareAndSwap(i, i+1) {
			_, _ = io.Copy(io.Discard, r.Body) // or the server would not notice the end of the connection
			arrived <- struct{}{}
			<-r.Context().Done()
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(front.Close)

	c := harness.Start(t, 3)
	text := []byte("id,note\n")
	for i := range 40_000 {
		text = fmt.Appendf(text, "%d,%s\n", i, strings.Repeat("x", 1000))
	}
	harness.Must(t, os.WriteFile(filepath.Join(c.FilesRoot, "in.csv"), text, 0o644))
	p.auth = s3Auth(front.URL, secretKey)
	feed := c.StartFeed("upload", "name: upload\nsource: {file: {path: in.csv}}\ntargets:\n  - file: {"+p.keys("killed/out.csv")+"}\n")

	for i := range moments {
		harness.Receive(t, fmt.Sprint("upload ", i), arrived)
		if left := p.list(t, "killed"); len(left) == 0 || slices.Contains(left, "out.csv") {
			t.Fatalf("midway the folder holds %q", left)
		}
		node := c.Node(c.Feed(feed.ID).Node)
		harness.Kill(node)
		node.Start()
		c.WaitSettled()
	}
	if feed = c.WaitFeed(feed.ID); feed.State != "succeeded" {
		t.Fatalf("the feed is %+v", feed)
	}
	if got := p.get(t, "killed/out.csv"); !bytes.Equal(got, text) {
		t.Errorf("the object has %d bytes that differ from the %d of the source", len(got), len(text))
	}
	if left := p.list(t, "killed"); !slices.Equal(left, []string{"out.csv"}) {
		t.Errorf("the folder holds %q", left)
	}
}
