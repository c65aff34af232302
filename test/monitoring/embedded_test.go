package monitoring

import (
	"context"
	"log/slog"
	"testing"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/gridnode/gridnode"
	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/config"
	"github.com/gridnode/gridnode/test/harness"
)

func embed(t *testing.T, work gridnode.Handler, options ...gridnode.Option) (_ *gridnode.Node, url string) {
	t.Helper()
	settings := config.Local(t.TempDir())
	settings.Partitions, settings.Workers, settings.HTTP = 2, 1, "127.0.0.1:0"
	n, err := gridnode.Open(settings, append(options, gridnode.WithLogger(slog.New(slog.DiscardHandler)))...)
	harness.Must(t, err)
	t.Cleanup(func() { harness.Must(t, n.Close()) })
	n.Handle("work", work)
	harness.Must(t, n.Start())
	return n, "http://" + n.Addresses().HTTP
}

func TestTwoNodesInOneProcessCountApart(t *testing.T) {
	block := func(ctx context.Context, _ *gridnode.Attempt) (any, error) {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	busy, busyURL := embed(t, block)
	_, idleURL := embed(t, block)
	job := api.JobRequest{Kind: "work", MaxAttempts: 1}
	_, err := busy.Client().SubmitJobs(t.Context(), []api.JobRequest{job, job, job, job}, "")
	harness.Must(t, err)
	harness.Eventually(t, "three jobs to wait for the one worker", func() error {
		return scrapeURLs(t, busyURL).have(sums{"jobs_runnable": 3, "workers_busy": 1, "jobs kind=work state=running": 1})
	})
	harness.Must(t, scrapeURLs(t, idleURL).have(sums{"jobs_runnable": 0, "workers_busy": 0, "jobs kind=work": 0}))
}

func TestAHandlerRunsInTheTraceOfItsSubmitter(t *testing.T) {
	provider := sdktrace.NewTracerProvider()
	seen := make(chan trace.SpanContext, 1)
	work := func(ctx context.Context, _ *gridnode.Attempt) (any, error) {
		seen <- trace.SpanContextFromContext(ctx)
		return nil, nil
	}
	ctx, caller := provider.Tracer("program").Start(t.Context(), "caller")
	defer caller.End()
	submit := func(options ...gridnode.Option) trace.SpanContext {
		n, _ := embed(t, work, options...)
		_, err := n.Submit(ctx, gridnode.Job{Kind: "work"})
		harness.Must(t, err)
		return harness.Receive(t, "the attempt", seen)
	}
	if got, from := submit(gridnode.WithTracerProvider(provider)), caller.SpanContext(); got.TraceID() != from.TraceID() || got.SpanID() == from.SpanID() {
		t.Errorf("the handler has span %v, want a child of %v", got, from)
	}
	if got := submit(); got.IsValid() {
		t.Errorf("tracing is off, but the handler has span %v", got)
	}
}
