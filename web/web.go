// Package web serves the REST API and its OpenAPI description. It knows nothing
// of storage: any node answers any request through the grid. Every error is an
// RFC 9457 problem that names the place and the cause, and every body is bounded.
package web

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"reflect"
	"strconv"
	"sync"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humachi"
	"github.com/go-chi/chi/v5"
	"go.opentelemetry.io/otel/trace"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/feeds"
	"github.com/gridnode/gridnode/grid"
	"github.com/gridnode/gridnode/ha"
	"github.com/gridnode/gridnode/query"
)

// maxWait bounds ?wait=, so that a request that nobody waits for any more ends.
const maxWait = time.Hour

// Config is what the API serves.
type Config struct {
	Node   *ha.Node
	Grid   *grid.Grid
	Feeds  *feeds.Service
	Tables *query.Service
	// Kinds are the job kinds that users may submit, each with the check of its
	// payload, or nil for any. It must not change once requests arrive.
	Kinds map[string]func(payload []byte) error
	// Ready returns nil if the node should be sent requests, else what it waits for.
	Ready func() error
	// Drain takes the node out of the cluster for good and then has it stop.
	Drain func(context.Context) (ha.Exit, error)
	// Closing ends when the server is about to stop. Requests that wait for a
	// job or feed are then answered with how it stands.
	Closing context.Context
	Tokens  Tokens
	Version string
	Logger  *slog.Logger
	// DataDir is the folder whose free space /metrics reports.
	DataDir string
	// Tracer, if set, gives requests spans, and has jobs keep their trace.
	Tracer trace.Tracer
}

type server struct {
	Config
	api   huma.API
	roles map[string]role
}

// New returns the handler of the whole API.
func New(cfg Config) http.Handler {
	router := chi.NewRouter()
	s := &server{Config: cfg, api: humachi.New(router, describe(cfg.Version))}
	s.api.UseMiddleware(newIntake().admit)
	s.routeJobs()
	s.routePipelines()
	s.routeSchema()
	s.routeFeeds()
	s.routeFlows()
	s.routeViolations()
	s.routeTables()
	s.routeQuery()
	s.routeCluster()
	s.routeNodes()
	s.routeBackups()
	routeConsole(router)

	// huma's own route for the spec fills its cache without a lock.
	spec := sync.OnceValues(func() ([]byte, error) { return json.Marshal(s.api.OpenAPI()) })
	router.Get("/openapi.json", func(w http.ResponseWriter, r *http.Request) {
		text, err := spec()
		if err != nil {
			s.problemOf(r.Context(), err).write(w)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(text) // The caller has gone if this fails.
	})
	router.NotFound(func(w http.ResponseWriter, r *http.Request) {
		refuse(http.StatusNotFound, "there is no %.200s; /openapi.json lists the calls", r.URL.Path).write(w)
	})
	router.MethodNotAllowed(func(w http.ResponseWriter, r *http.Request) {
		for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodDelete} {
			if router.Match(chi.NewRouteContext(), method, r.URL.Path) {
				w.Header().Add("Allow", method)
			}
		}
		refuse(http.StatusMethodNotAllowed, "%.200s takes %v, not %.20s", r.URL.Path, w.Header().Values("Allow"), r.Method).write(w)
	})
	s.declareRoles()
	s.describeRoles()
	return s.observe(router, s.guard(router, router))
}

func describe(version string) huma.Config {
	schemas := huma.NewMapRegistry("#/components/schemas/", huma.DefaultSchemaNamer)
	schemas.RegisterTypeAlias(reflect.TypeFor[huma.ErrorModel](), reflect.TypeFor[api.Problem]())
	format := huma.Format{Marshal: func(w io.Writer, v any) error { return encode(w, v) }}
	return huma.Config{
		OpenAPI: &huma.OpenAPI{
			Info:       &huma.Info{Title: "gridnode", Version: version},
			Components: &huma.Components{Schemas: schemas},
		},
		Formats:                      map[string]huma.Format{"application/json": format, "json": format},
		RejectUnknownQueryParameters: true,
		Transformers:                 []huma.Transformer{restateHumaError},
	}
}

// operation is one call of the API.
type operation struct {
	method, path, id, summary string
	// status is that of a success; 0 means 200.
	status int
	// body describes what the handler reads from its content.
	body *huma.RequestBody
}

// route registers a handler. huma parses and checks the parameters in In, and
// writes Out. A body is described only after huma has seen the operation, or
// huma would read it and parse it twice: handlers decode theirs in one pass.
func route[In, Out any](s *server, op operation, handle func(context.Context, *In) (Out, error)) {
	type reply struct{ Body Out }
	huma.Register(s.api, huma.Operation{
		Method: op.method, Path: op.path, OperationID: op.id, Summary: op.summary, DefaultStatus: op.status,
	}, func(ctx context.Context, in *In) (*reply, error) {
		out, err := handle(ctx, in)
		if err != nil {
			return nil, s.problemOf(ctx, err)
		}
		return &reply{out}, nil
	})
	item := s.api.OpenAPI().Paths[op.path]
	described := map[string]*huma.Operation{
		http.MethodGet: item.Get, http.MethodPost: item.Post, http.MethodPut: item.Put, http.MethodDelete: item.Delete,
	}[op.method]
	described.RequestBody = op.body
	if op.status == http.StatusNoContent {
		described.Responses[strconv.Itoa(op.status)].Content = nil
	}
}

// nothing is the input of a call without parameters, and the output of a 204.
type nothing = struct{}

// hold answers a request with ?wait=, and cuts the wait short if the server stops.
func hold[T any](ctx context.Context, s *server, query string, read func(context.Context, time.Duration) (T, error)) (T, error) {
	wait, err := time.ParseDuration(cmp.Or(query, "0"))
	if err != nil || wait < 0 || wait > maxWait {
		var none T
		return none, invalid("query.wait", "it must be a duration with its unit, such as 30s, and an hour at most")
	}
	if wait > 0 {
		held, release := context.WithCancel(ctx)
		defer release()
		defer context.AfterFunc(s.Closing, release)()
		if value, err := read(held, wait); err == nil || s.Closing.Err() == nil {
			return value, err
		}
	}
	return read(ctx, 0)
}

func listOf[T any](items []T, next string, err error) (api.List[T], error) {
	return api.List[T]{Items: items, Next: api.Text(next)}, err
}
