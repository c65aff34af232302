package httpclient

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

// withTokens returns a request to an API that answers with the token it was sent.
func withTokens(t *testing.T, config OAuth2, endpoint http.HandlerFunc) Request {
	req := request(t, http.MethodGet, serve(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
	}))
	config.ClientID, config.ClientSecret = "me", "hush"
	config.TokenURL = serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		endpoint(w, r)
	})
	req.Auth.OAuth2 = &config
	return req
}

func TestConcurrentCallsShareOneTokenAndAllRequestsArePermitted(t *testing.T) {
	var issued, permitted atomic.Int64
	req := withTokens(t, OAuth2{}, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"access_token":"t%d"}`, issued.Add(1))
	})
	req.Permit = func(context.Context) error {
		permitted.Add(1)
		return nil
	}
	client := newClient(t)
	var calls sync.WaitGroup
	for range 20 {
		calls.Go(func() {
			if reply, err := call(t, client, req); err != nil || string(reply.Body) != "t1" {
				t.Errorf("reply %+v, error %v", reply, err)
			}
		})
	}
	calls.Wait()
	if permitted.Load() != 21 {
		t.Errorf("%d permits for a token and 20 calls", permitted.Load())
	}
}

func TestExpiredTokenIsRenewedWithTheRotatedRefreshToken(t *testing.T) {
	var asked atomic.Int64
	req := withTokens(t, OAuth2{RefreshToken: "r", Scopes: []string{"a", "b"}}, func(w http.ResponseWriter, r *http.Request) {
		asked.Add(1)
		if r.PostFormValue("client_secret") != "hush" || r.PostFormValue("grant_type") != "refresh_token" || r.PostFormValue("scope") != "a b" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		fmt.Fprintf(w, `{"access_token":"from-%[1]s","refresh_token":"%[1]s+","expires_in":-1}`, r.PostFormValue("refresh_token"))
	})
	client := newClient(t)
	for _, want := range []string{"from-r", "from-r+", "from-r++"} {
		if reply, err := call(t, client, req); err != nil || string(reply.Body) != want {
			t.Fatalf("reply %+v, error %v, want %s", reply, err, want)
		}
	}
	if asked.Load() != 4 {
		t.Errorf("%d token requests, want three and one to learn that the secret goes in the form", asked.Load())
	}
}

func TestTokenEndpointFailures(t *testing.T) {
	for _, c := range []struct {
		status   int
		body     string
		verdict  Verdict
		want     string
		requests int64
	}{
		{400, `{"error":"invalid_client","error_description":"hush is wrong"}`, Fail, "[redacted] is wrong", 2},
		{200, `{"error":"bad_code"}`, Fail, "bad_code", 2},
		{200, `{"token":"hush2"}`, Retry, "no access_token", 1},
		{503, ``, Retry, "503", 1},
		{429, ``, Wait, "429", 1},
	} {
		t.Run(c.want, func(t *testing.T) {
			var asked atomic.Int64
			_, err := call(t, newClient(t), withTokens(t, OAuth2{}, func(w http.ResponseWriter, _ *http.Request) {
				asked.Add(1)
				w.WriteHeader(c.status)
				fmt.Fprint(w, c.body)
			}))
			wantFailure(t, err, c.verdict, c.want)
			if asked.Load() != c.requests || strings.Contains(err.Error(), "hush") {
				t.Errorf("%d requests, error %v", asked.Load(), err)
			}
		})
	}
}
