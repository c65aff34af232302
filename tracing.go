package gridnode

import (
	"context"
	"fmt"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/gridnode/gridnode/telemetry"
	"github.com/gridnode/gridnode/telemetry/otlp"
)

// flushPatience is how long a node that stops waits for a collector to take its last spans.
const flushPatience = 3 * time.Second

// tracing is where a node's spans go.
type tracing struct {
	// tracer is nil if tracing is off.
	tracer trace.Tracer
	// flush is set if the provider is the node's own.
	flush func(context.Context) error
}

// WithTracerProvider sends the node's spans to the program's own provider, whatever
// the OTEL_* variables say. The program shuts it down, after the node.
func WithTracerProvider(provider trace.TracerProvider) Option {
	return func(n *Node) { n.tracer = provider.Tracer(telemetry.Scope) }
}

func (n *Node) openTracing() error {
	if n.tracer != nil {
		return nil
	}
	provider, err := otlp.FromEnvironment(n.settings.Name, Version(), n.log)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrSettings, err)
	}
	if provider != nil {
		n.tracer, n.flush = provider.Tracer(telemetry.Scope), provider.Shutdown
	}
	return nil
}

func (n *Node) closeTracing() {
	if n.flush == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), flushPatience)
	defer cancel()
	if err := n.flush(ctx); err != nil {
		n.log.Error("the last spans could not be exported", "error", err)
	}
}
