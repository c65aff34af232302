package httpclient

import (
	"net/http"
	"net/url"
	"strings"
	"testing"
)

func TestAProxyIsNoWayAroundTheDenyList(t *testing.T) {
	target := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the server was reached") })
	proxy, err := url.Parse(serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the proxy was reached") }))
	if err != nil {
		t.Fatal(err)
	}
	c := newClient(t, "127.0.0.1", "::1")
	c.proxyFor = http.ProxyURL(proxy)
	for _, denied := range []string{target, strings.Replace(target, "127.0.0.1", "localhost", 1)} {
		if chosen, err := c.proxy(&http.Request{URL: request(t, http.MethodGet, denied).URL}); err == nil {
			t.Errorf("%s would be asked of %s", denied, chosen)
		}
	}
	// The target is allowed, and the proxy itself is not.
	_, err = call(t, c, request(t, http.MethodGet, strings.Replace(target, "127.0.0.1", "127.0.0.2", 1)))
	wantFailure(t, err, Fail, "--egress-deny")
}
