package file_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/gridnode/gridnode/connect/httpclient"
	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/sources/file"
	"github.com/gridnode/gridnode/sources/sourcetest"
)

func TestAURL(t *testing.T) {
	const token = "t0ps3cret-token"
	want := notes(50)
	packed := written(t, "a.csv.gz", want)
	var downloads atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/moved.csv.gz":
			http.Redirect(w, r, "/a.csv.gz", http.StatusFound)
		case r.URL.Path == "/cut.csv":
			w.Header().Set("Content-Length", "100")
			fmt.Fprint(w, "id\n1\n")
		case r.URL.Path != "/a.csv.gz" || r.Header.Get("Authorization") != "Bearer "+token:
			http.Error(w, "no such "+r.URL.String()+r.Header.Get("Authorization"), http.StatusNotFound)
		default:
			downloads.Add(1)
			w.Header().Set("Content-Encoding", "gzip")
			fmt.Fprint(w, packed)
		}
	}))
	defer server.Close()
	env := sourcetest.Env()
	env.Secret = func(string) (string, error) { return token, nil }
	keys := func(path string) string {
		return "path: '" + server.URL + path + "?key=${secrets.T}', auth: {bearer: '${secrets.T}'}"
	}

	source := paged(t, keys("/moved.csv.gz"), 200)
	if pages, err := sourcetest.ReadReopening(t.Context(), source, env, nil); err != nil || len(pages) < 3 || downloads.Load() != 1 {
		t.Errorf("%d pages took %d downloads: %v", len(pages), downloads.Load(), err)
	}
	sourcetest.Run(t, sourcetest.Case{Source: source, Env: env, Want: want, MinPages: 3})

	_, err := sourcetest.Read(t.Context(), paged(t, keys("/gone.csv"), 200), env, nil)
	if wantFailure(t, err, "/gone.csv: 404"); strings.Contains(err.Error(), token) {
		t.Errorf("the secret is in: %v", err)
	}
	if _, err := sourcetest.Read(t.Context(), paged(t, keys("/cut.csv"), 200), env, nil); err == nil || pipeline.IsPermanent(err) {
		t.Errorf("a download that breaks off: %v", err)
	}
	denying := file.Connector(httpclient.New(httpclient.DenyList{netip.MustParsePrefix("127.0.0.0/8")}))
	_, err = sourcetest.Read(t.Context(), sourcetest.Source(t, denying, "file: {"+keys("/a.csv.gz")+"}"), env, nil)
	wantFailure(t, err, "denied by --egress-deny")
}
