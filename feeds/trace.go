package feeds

import (
	"context"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/gridnode/gridnode/telemetry"
)

// label names the feed in the span in ctx.
func (f *feed) label(ctx context.Context) {
	if span := trace.SpanFromContext(ctx); span.IsRecording() {
		span.SetAttributes(telemetry.Pipeline.String(f.spec.Pipeline), telemetry.Feed.String(string(f.id)))
	}
}

// traced does a piece of the feed's work in a span of its own.
func (f *feed) traced(ctx context.Context, name string, work func(context.Context) error, attributes ...attribute.KeyValue) error {
	ctx, span := telemetry.Start(ctx, name)
	span.SetAttributes(attributes...)
	f.label(ctx)
	err := work(ctx)
	telemetry.End(span, err)
	return err
}

// call is traced for a call to the distribution's target.
func (d *distribution) call(ctx context.Context, verb string, work func(context.Context) error, attributes ...attribute.KeyValue) error {
	return d.traced(ctx, verb+" "+d.spec.Targets[d.index], work, append(attributes, telemetry.Target.Int(d.index+1))...)
}
