// Package otlp sets up the export of traces from the standard OTEL_* variables.
// It promises that nothing runs and nothing is sent unless they ask for it.
package otlp

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
)

// complainEvery spaces out the log lines about a collector that takes no spans.
const complainEvery = time.Minute

// FromEnvironment returns the provider of a node's spans, or nil if tracing is off.
// Its Shutdown sends the spans that still wait.
func FromEnvironment(node, version string, log *slog.Logger) (*sdktrace.TracerProvider, error) {
	if on, err := wanted(); !on || err != nil {
		return nil, err
	}
	var options []otlptracehttp.Option
	if _, endpoint := setting("ENDPOINT"); endpoint == "" {
		// The library would default to https, where the specification has http.
		options = append(options, otlptracehttp.WithEndpointURL("http://localhost:4318/v1/traces"))
	}
	ctx := context.Background()
	self, err := resource.New(ctx, resource.WithAttributes(
		attribute.String("service.name", "gridnode"),
		attribute.String("service.version", version),
		attribute.String("service.instance.id", node),
	), resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		return nil, fmt.Errorf("OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	exporter, err := otlptracehttp.New(ctx, options...)
	if err != nil {
		return nil, fmt.Errorf("set up the export of traces: %w", err)
	}
	return sdktrace.NewTracerProvider(sdktrace.WithResource(self), sdktrace.WithBatcher(&logged{SpanExporter: exporter, log: log})), nil
}

func wanted() (bool, error) {
	exporter := strings.ToLower(os.Getenv("OTEL_TRACES_EXPORTER"))
	endpointName, endpoint := setting("ENDPOINT")
	protocolName, protocol := setting("PROTOCOL")
	address, err := url.Parse(endpoint)
	switch {
	case strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true"), exporter == "none", exporter == "" && endpoint == "":
		return false, nil
	case cmp.Or(exporter, "otlp") != "otlp":
		return false, fmt.Errorf("OTEL_TRACES_EXPORTER is %q; it must be otlp or none", exporter)
	case protocol != "" && protocol != "http/protobuf" && protocol != "http/json":
		return false, fmt.Errorf("%s is %q; it must be http/protobuf or http/json, which collectors take on port 4318", protocolName, protocol)
	case endpoint != "" && (err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https"):
		return false, fmt.Errorf("%s must be a URL such as http://localhost:4318", endpointName)
	}
	return true, nil
}

// setting returns the exporter's variable for traces, or else that for all signals.
func setting(suffix string) (name, value string) {
	for _, name = range []string{"OTEL_EXPORTER_OTLP_TRACES_" + suffix, "OTEL_EXPORTER_OTLP_" + suffix} {
		if value = strings.TrimSpace(os.Getenv(name)); value != "" {
			break
		}
	}
	return name, value
}

// logged takes an exporter's errors to the node's log, in place of the library's process-wide handler.
type logged struct {
	sdktrace.SpanExporter
	log        *slog.Logger
	complained time.Time // the SDK exports one batch at a time
}

func (l *logged) ExportSpans(ctx context.Context, spans []sdktrace.ReadOnlySpan) error {
	if err := l.SpanExporter.ExportSpans(ctx, spans); err != nil && time.Since(l.complained) > complainEvery {
		l.complained = time.Now()
		l.log.Error("spans could not be exported", "spans", len(spans), "error", err)
	}
	return nil
}
