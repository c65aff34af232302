package httpclient

import (
	"errors"
	"net/http"
	"net/netip"
	"strings"
	"testing"
)

func TestDenyListDecision(t *testing.T) {
	custom, err := ParseDenyList([]string{"127.0.0.0/8", " ::1", "::ffff:10.0.0.0/104"})
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		list            DenyList
		denied, allowed string
	}{
		{LinkLocal(), "169.254.0.1 ::ffff:169.254.0.1 64:ff9b::169.254.0.1 fe80::1 fe80::1%eth0", "127.0.0.1 10.0.0.1 169.255.0.1 ::1 0.0.0.0"},
		{custom, "127.0.0.9 ::1 0.0.0.0 :: 10.1.2.3", "11.0.0.1 ::2"},
		{nil, "", "169.254.0.1"},
	} {
		for want, addresses := range map[error]string{ErrDenied: c.denied, nil: c.allowed} {
			for address := range strings.FieldsSeq(addresses) {
				if err := c.list.Check(netip.MustParseAddr(address)); !errors.Is(err, want) {
					t.Errorf("%s in %v: got %v, want %v", address, c.list, err, want)
				}
			}
		}
	}
	if _, err := ParseDenyList([]string{"intranet"}); err == nil {
		t.Error("a name was taken for a range")
	}
}

func TestDeniedAddressIsNotDialledUnderAnyName(t *testing.T) {
	url := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the server was reached") })
	for _, url := range []string{url, strings.Replace(url, "127.0.0.1", "localhost", 1)} {
		_, err := call(t, newClient(t, "127.0.0.0/8", "::1"), request(t, http.MethodGet, url))
		wantFailure(t, err, Fail, "--egress-deny")
	}
}
