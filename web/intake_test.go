package web

import (
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humachi"
)

func TestEachClassLetsInItsNumber(t *testing.T) {
	for _, test := range []struct {
		id, method, query string
		want              int
	}{
		{"submitJob", http.MethodPost, "", 4096},
		{"submitFeed", http.MethodPost, "", 1024},
		{"query", http.MethodPost, "", 256},
		{"putTable", http.MethodPut, "", 1024},
		{"getJob", http.MethodGet, "", 1024},
		{"getJob", http.MethodGet, "?wait=1m", 10_000},
	} {
		in := newIntake()
		// Each request that is let in makes the next, and so is still under way.
		var request func(depth int) int
		request = func(depth int) (deepest int) {
			w := httptest.NewRecorder()
			ctx := humachi.NewContext(&huma.Operation{OperationID: test.id}, httptest.NewRequest(test.method, "/"+test.query, nil), w)
			in.admit(ctx, func(huma.Context) { deepest = request(depth + 1) })
			if w.Code == http.StatusTooManyRequests && w.Header().Get("Retry-After") != "" {
				return depth
			}
			return deepest
		}
		if first, second := request(0), request(0); first != test.want || second != test.want {
			t.Errorf("%s%s: %d were let in at once, and then %d; want %d", test.id, test.query, first, second, test.want)
		}
	}
}

type closable struct {
	net.Conn
	closed bool
}

func (c *closable) Close() error {
	c.closed = true
	return nil
}

func TestANewConnectionReplacesTheLongestIdle(t *testing.T) {
	c := NewConnections()
	c.limit = 3
	var busy, silent, kept, fresh, last closable
	for _, step := range []struct {
		conn  *closable
		state http.ConnState
	}{
		{&busy, http.StateNew}, {&busy, http.StateActive}, {&kept, http.StateNew}, {&silent, http.StateNew},
		{&kept, http.StateActive}, {&kept, http.StateIdle}, {&fresh, http.StateNew},
		{&silent, http.StateClosed}, {&fresh, http.StateClosed}, {&last, http.StateNew},
	} {
		c.Track(step.conn, step.state)
	}
	if !silent.closed || busy.closed || kept.closed || fresh.closed || last.closed || len(c.open) != 3 {
		t.Errorf("closed: busy %t, silent %t, kept %t, fresh %t, last %t; %d open", busy.closed, silent.closed, kept.closed, fresh.closed, last.closed, len(c.open))
	}
}
