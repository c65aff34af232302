package web

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/danielgtaylor/huma/v2/adapters/humachi"
	"github.com/go-chi/chi/v5"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/client"
	"github.com/gridnode/gridnode/grid"
)

func TestCallersAreToldWhenToComeBack(t *testing.T) {
	for cause, status := range map[error]int{grid.ErrFull: http.StatusTooManyRequests, grid.ErrUnavailable: http.StatusServiceUnavailable} {
		router := chi.NewRouter()
		s := &server{api: humachi.New(router, describe("test"))}
		route(s, operation{method: http.MethodGet, path: "/v1/stats"}, func(context.Context, *nothing) (api.Stats, error) {
			return api.Stats{}, fmt.Errorf("partition 3: %w", cause)
		})
		node := httptest.NewServer(router)
		_, err := client.New(node.URL, client.Patience(0)).Stats(t.Context())
		node.Close()
		if p := ProblemOf(err); p.Status != status || p.RetryAfter != time.Second || p.Detail != "partition 3: "+cause.Error() {
			t.Errorf("%v gave %+v", cause, p)
		}
	}
}
