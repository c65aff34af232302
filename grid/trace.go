package grid

import (
	"context"

	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/gridnode/gridnode/telemetry"
)

// startSpan begins an attempt's span, under the job's origin or else in a new trace.
func (g *Grid) startSpan(ctx context.Context, a *Attempt) (context.Context, trace.Span) {
	return g.config.Tracer.Start(a.Trace.Resume(ctx), "job "+a.Kind, trace.WithSpanKind(trace.SpanKindConsumer),
		trace.WithAttributes(telemetry.Job.String(a.ID.String()), telemetry.Attempt.Int(a.Number), telemetry.Partition.Int(a.ID.Partition)))
}

func endSpan(span trace.Span, outcome step) {
	span.SetAttributes(telemetry.Outcome.String(Outcomes[outcome]))
	if outcome == stepRetry || outcome == stepFail {
		span.SetStatus(codes.Error, "")
	}
	span.End()
}
