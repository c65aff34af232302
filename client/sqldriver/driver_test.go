package sqldriver

import (
	"database/sql"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestRowsComeBeforeTheResultEndsAndCloseHangsUp(t *testing.T) {
	hungUp := make(chan struct{})
	endless := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/v1/query" || r.Header.Get("Authorization") != "Bearer a+b" {
			http.NotFound(w, r)
			return
		}
		_, _ = io.Copy(io.Discard, r.Body)
		fmt.Fprint(w, `{"columns":["n"],"types":[""]}`+"\n[0.10000000000000000001]\n")
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
		close(hungUp)
	}))
	defer endless.Close()
	db, err := sql.Open(Name, endless.URL+"?token=a%2Bb")
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	var n string
	if err := db.QueryRow("SELECT n FROM t").Scan(&n); err != nil || n != "0.10000000000000000001" {
		t.Fatal(n, err)
	}
	<-hungUp
}

func TestABadDataSourceIsRefusedWithoutQuotingIt(t *testing.T) {
	for name, want := range map[string]string{
		"localhost:8420?token=secret":   "must be a URL",
		"http://localhost?secret":       "unknown setting",
		"http://localhost?stale=secret": "true or false",
	} {
		if _, err := sql.Open(Name, name); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s gave %v", name, err)
		}
	}
}
