package client_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/client"
)

// divided is two nodes that cannot reach each other. Only b has a majority, so a holds every call.
type divided struct{ aIsDead atomic.Bool }

func (d *divided) RoundTrip(r *http.Request) (*http.Response, error) {
	self, w := r.URL.Hostname(), httptest.NewRecorder()
	switch {
	case self == "a" && d.aIsDead.Load():
		return nil, syscall.ECONNRESET
	case r.URL.Path == "/healthz":
		reply(w, api.Health{Node: self})
	case r.URL.Path == "/v1/cluster":
		view := api.Cluster{Partitions: []api.Partition{{}}}
		for _, name := range []string{"a", "b"} {
			state := map[bool]string{true: "alive", false: "failed"}[name == self]
			view.Nodes = append(view.Nodes, api.Node{ID: name, Name: name, HTTP: name + ":1", State: state})
		}
		if self == "b" {
			view.Partitions[0].Owner = "b"
		}
		reply(w, view)
	case self == "a" && r.URL.Path == "/v1/stats":
		<-r.Context().Done()
		return nil, r.Context().Err()
	default:
		reply(w, struct{}{})
	}
	resp := w.Result()
	resp.Request = r
	return resp, nil
}

func TestANodeThatIsCutOffDoesNotKeepTheClient(t *testing.T) {
	for _, thenDies := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			network := &divided{}
			c := client.NewWith("http://a:1", &http.Client{Transport: network})
			defer c.Close()
			ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
			defer cancel()
			if _, err := c.Tables(ctx); err != nil {
				t.Fatal(err)
			}
			network.aIsDead.Store(thenDies)
			if _, err := c.Stats(ctx); err != nil {
				t.Errorf("if the node then dies is %v: %v", thenDies, err)
			}
		})
	}
}
