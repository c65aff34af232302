package web_test

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/grid"
	"github.com/gridnode/gridnode/grid/gridtest"
	"github.com/gridnode/gridnode/web"
)

func TestAFullQueueAnswers429UntilThereIsRoom(t *testing.T) {
	c := gridtest.StartWith(t, 1, grid.Config{CodeBytes: 2500}, func(_ int, g *grid.Grid) {
		g.Register("noop", func(context.Context, *grid.Attempt) (grid.Outcome, error) { return grid.Outcome{}, nil })
	})
	server := httptest.NewServer(web.New(web.Config{
		Node: c.Node(0), Grid: c.Grid(0), Kinds: map[string]func([]byte) error{"noop": nil},
		Closing: t.Context(), Logger: slog.New(slog.DiscardHandler),
	}))
	defer server.Close()
	n := node{t: t, url: server.URL}
	job := func(code string) string {
		return `{"kind":"noop","run_at":"2100-01-01T00:00:00Z","partition_code":"` + code + `","payload":"` + strings.Repeat("x", 1000) + `"}`
	}
	post := func(path, body string) reply { return n.send("POST "+path, body, "Content-Type", "application/json") }

	first := decode[api.Job](t, post("/v1/jobs", job("a")), http.StatusAccepted)
	decode[api.Job](t, post("/v1/jobs", job("a")), http.StatusAccepted)
	for path, body := range map[string]string{"/v1/jobs": job("a"), "/v1/jobs/batch": `{"jobs":[` + job("a") + `]}`} {
		if r := post(path, body); r.status != http.StatusTooManyRequests || r.header.Get("Retry-After") != "1" || !strings.Contains(r.body, "full") {
			t.Errorf("%s: %+v", path, r)
		}
	}
	mixed := decode[api.BatchReply](t, post("/v1/jobs/batch", `{"jobs":[`+job("a")+`,`+job("b")+`]}`), http.StatusAccepted).Items
	if mixed[0].Status != http.StatusTooManyRequests || mixed[1].ID == "" {
		t.Errorf("a full code beside an empty one gave %+v", mixed)
	}
	if count := n.jobCount(); count != 3 {
		t.Errorf("%d jobs are stored", count)
	}

	decode[api.Job](t, post("/v1/jobs/"+first.ID+"/cancel", ""), http.StatusOK)
	decode[api.Job](t, post("/v1/jobs", job("a")), http.StatusAccepted)
}
