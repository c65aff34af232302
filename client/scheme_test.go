package client

import "testing"

func TestHTTPSNeverGivesWayToHTTP(t *testing.T) {
	for _, c := range []struct{ given, advertised, want string }{
		{"http://a.example", "b.example:1", "http://b.example:1"},
		{"https://a.example", "b.example:1", "https://b.example:1"},
		{"http://a.example", "https://b.example:1", "https://b.example:1"},
		{"https://a.example", "http://b.example:1", ""},
		{"https://a.example", "https://[::]:1", ""},
	} {
		client := New(c.given)
		if got := client.urlOf(c.advertised); got != c.want {
			t.Errorf("%s, seen from %s: got %q, want %q", c.advertised, c.given, got, c.want)
		}
		client.Close()
	}
}
