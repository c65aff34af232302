package telemetry

import (
	"context"
	"log/slog"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"
)

// Scope is the name of gridnode's tracer.
const Scope = "github.com/gridnode/gridnode"

// maxStateBytes is the tracestate that W3C Trace Context asks to be passed on. Every job of a batch stores it.
const maxStateBytes = 512

var (
	w3c    propagation.TraceContext
	noSpan trace.Span = noop.Span{}
)

// Start begins a child of the span in ctx, with that span's provider. Without one it does nothing.
func Start(ctx context.Context, name string, options ...trace.SpanStartOption) (context.Context, trace.Span) {
	parent := trace.SpanFromContext(ctx)
	if !parent.IsRecording() {
		return ctx, noSpan
	}
	return parent.TracerProvider().Tracer(Scope).Start(ctx, name, options...)
}

// End ends a span, as failed if err is not nil. The log and the job have the reason.
func End(span trace.Span, err error) {
	if err != nil {
		span.SetStatus(codes.Error, "")
	}
	span.End()
}

// Origin is the place in a trace that stored work came from: a traceparent,
// and after a space its tracestate if it has one. Empty is none.
type Origin string

// OriginOf returns the span in ctx as an Origin.
func OriginOf(ctx context.Context) Origin {
	if !trace.SpanContextFromContext(ctx).IsValid() {
		return ""
	}
	fields := propagation.MapCarrier{}
	w3c.Inject(ctx, fields)
	if state := fields["tracestate"]; state != "" && len(state) <= maxStateBytes {
		return Origin(fields["traceparent"] + " " + state)
	}
	return Origin(fields["traceparent"])
}

// Resume returns a context whose next span is a child of the origin, if that is valid.
func (o Origin) Resume(ctx context.Context) context.Context {
	parent, state, _ := strings.Cut(string(o), " ")
	return w3c.Extract(ctx, propagation.MapCarrier{"traceparent": parent, "tracestate": state})
}

// LogAttr is the trace's id for a log line. Without a trace it is the empty attribute, which handlers leave out.
func (o Origin) LogAttr() slog.Attr {
	if o == "" {
		return slog.Attr{}
	}
	return slog.String("trace_id", trace.SpanContextFromContext(o.Resume(context.Background())).TraceID().String())
}

// The attributes of gridnode's own spans.
const (
	Job       attribute.Key = "gridnode.job.id"
	Attempt   attribute.Key = "gridnode.job.attempt"
	Outcome   attribute.Key = "gridnode.job.outcome"
	Partition attribute.Key = "gridnode.partition"
	Pipeline  attribute.Key = "gridnode.pipeline"
	Feed      attribute.Key = "gridnode.feed.id"
	Page      attribute.Key = "gridnode.page"
	Target    attribute.Key = "gridnode.target"
	Records   attribute.Key = "gridnode.records"
)
