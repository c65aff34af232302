package web

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/go-chi/chi/v5"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/gridnode/gridnode/metrics"
	"github.com/gridnode/gridnode/telemetry"
)

// unrouted stands for the method and path of a request that fits no route, which are the caller's own text.
const unrouted = "other"

// observe adds /metrics to the router, and counts and traces all that next answers, its refusals too.
func (s *server) observe(router *chi.Mux, next http.Handler) http.Handler {
	meter := metrics.New(metrics.Config{
		Node: s.Node, Grid: s.Grid, Feeds: s.Feeds, Ready: s.Ready, DataDir: s.DataDir, Version: s.Version, Logger: s.Logger,
	})
	router.Method(http.MethodGet, "/metrics", meter)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		began, method, pattern := time.Now(), r.Method, router.Find(chi.NewRouteContext(), r.Method, cmp.Or(r.URL.RawPath, r.URL.Path))
		if pattern == "" {
			method, pattern = unrouted, unrouted
		}
		reply := &statusWriter{ResponseWriter: w}
		if ctx, span := s.startSpan(r, method, pattern); span != nil {
			r = r.WithContext(ctx)
			defer func() { endSpan(span, reply.sent()) }()
		}
		defer func() { meter.ObserveRequest(method, pattern, reply.sent(), time.Since(began)) }()
		next.ServeHTTP(reply, r)
		reply.status = cmp.Or(reply.status, http.StatusOK)
	})
}

// startSpan returns no span for a GET outside a trace: probes, scrapes and polls would bury the work.
func (s *server) startSpan(r *http.Request, method, pattern string) (context.Context, trace.Span) {
	if s.Tracer == nil {
		return nil, nil
	}
	ctx := telemetry.Extract(r.Context(), r.Header)
	if (method == http.MethodGet || method == http.MethodHead || method == unrouted) && !trace.SpanContextFromContext(ctx).IsValid() {
		return nil, nil
	}
	return s.Tracer.Start(ctx, method+" "+pattern, trace.WithSpanKind(trace.SpanKindServer),
		trace.WithAttributes(telemetry.HTTPMethod.String(method), telemetry.HTTPRoute.String(pattern)))
}

func endSpan(span trace.Span, status int) {
	span.SetAttributes(telemetry.HTTPStatus.Int(status))
	if status >= http.StatusInternalServerError {
		span.SetStatus(codes.Error, "")
	}
	span.End()
}

// originOf returns the trace that a job is stored with: the one that it names, else its request's.
func (s *server) originOf(named string, request telemetry.Origin) telemetry.Origin {
	switch {
	case s.Tracer == nil:
		return ""
	case named == "":
		return request
	}
	return cmp.Or(telemetry.OriginOf(telemetry.Origin(named).Resume(context.Background())), request)
}

// statusWriter notes a reply's status.
type statusWriter struct {
	http.ResponseWriter
	status int
}

// WriteHeader drops the second status that huma sets once a caller has hung up, of which net/http would warn.
func (w *statusWriter) WriteHeader(status int) {
	if w.status == 0 {
		w.status = status
		w.ResponseWriter.WriteHeader(status)
	}
}

func (w *statusWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// sent takes a handler that panicked before it had named a status for a 500.
func (w *statusWriter) sent() int { return cmp.Or(w.status, http.StatusInternalServerError) }
