package feeds

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/gridnode/gridnode/api"
)

func TestSingleUseRefreshTokensServeEveryNodeAndOutliveThem(t *testing.T) {
	var mu sync.Mutex
	refresh, access, issued, reused := secretToken, "", 0, 0
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		w.Header().Set("Content-Type", "application/json")
		switch {
		case r.URL.Path == "/token" && r.PostFormValue("refresh_token") == refresh:
			issued++
			refresh, access = fmt.Sprint("rotated-refresh-", issued), fmt.Sprint("rotated-access-", issued)
			fmt.Fprintf(w, `{"access_token":%q,"refresh_token":%q,"expires_in":3600}`, access, refresh)
		case r.URL.Path == "/token":
			reused++
			http.Error(w, `{"error":"invalid_grant"}`, http.StatusBadRequest)
		case r.Header.Get("Authorization") != "Bearer "+access:
			w.WriteHeader(http.StatusUnauthorized)
		default:
			fmt.Fprint(w, `[{"id":1}]`)
		}
	}))
	t.Cleanup(server.Close)

	c := startCluster(t, 3)
	c.apply(fmt.Sprintf(`source: {http: {url: "%[1]s", auth: {oauth2: {token_url: "%[1]s/token", client_id: me, refresh_token: "${secrets.TOKEN}"}}}}`, server.URL),
		"params: {n: {type: int}}", toSink)
	for round := 1; round <= 3; round++ {
		var ids []string
		for n := range 12 {
			ids = append(ids, must(c.service().Submit(c.ctx(), api.FeedRequest{Pipeline: "p", Params: api.Params{"n": n}}, "")).ID)
		}
		for _, id := range ids {
			c.ends(id, "succeeded")
		}
		mu.Lock()
		counts := [2]int{issued, reused}
		access = "revoked"
		mu.Unlock()
		equal(t, "tokens issued and reused", counts, [2]int{round, 0})
		if round == 2 {
			c.crash(0)
		}
	}
	for _, row := range c.stored(grantsPrefix) {
		equal(t, "a token is stored readably", bytes.Contains(must(decode[grantRecord](row.Value)).Sealed, []byte("rotated")), false)
	}
	equal(t, "stored grants", len(c.stored(grantsPrefix)), 1)
}
