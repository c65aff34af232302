package telemetry

import (
	"context"
	"io"
	"net/http"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
)

// The attributes of HTTP spans, as OpenTelemetry's conventions name them.
const (
	HTTPMethod attribute.Key = "http.request.method"
	HTTPRoute  attribute.Key = "http.route"
	HTTPStatus attribute.Key = "http.response.status_code"
	HTTPServer attribute.Key = "server.address"
)

// Extract returns a context that continues the trace which a request's headers name, if they name one.
func Extract(ctx context.Context, header http.Header) context.Context {
	return w3c.Extract(ctx, propagation.HeaderCarrier(header))
}

// Inject names the span in ctx in a request's headers, unless they name one already.
func Inject(ctx context.Context, header http.Header) {
	if header.Get("Traceparent") == "" {
		w3c.Inject(ctx, propagation.HeaderCarrier(header))
	}
}

// RoundTrip sends a request, whose headers it adds to, in a span that lasts until the
// reply's body is closed. Of the URL the span has only the host, as redact leaves it.
func RoundTrip(transport http.RoundTripper, req *http.Request, redact func(string) string) (*http.Response, error) {
	if !trace.SpanContextFromContext(req.Context()).IsValid() {
		return transport.RoundTrip(req)
	}
	ctx, span := Start(req.Context(), req.Method, trace.WithSpanKind(trace.SpanKindClient),
		trace.WithAttributes(HTTPMethod.String(req.Method), HTTPServer.String(redact(req.URL.Hostname()))))
	Inject(ctx, req.Header)
	reply, err := transport.RoundTrip(req)
	if err != nil {
		End(span, err)
		return nil, err
	}
	span.SetAttributes(HTTPStatus.Int(reply.StatusCode))
	if reply.StatusCode >= http.StatusBadRequest {
		span.SetStatus(codes.Error, "")
	}
	reply.Body = spannedBody{reply.Body, span}
	return reply, nil
}

type spannedBody struct {
	io.ReadCloser
	span trace.Span
}

func (b spannedBody) Close() error {
	defer b.span.End()
	return b.ReadCloser.Close()
}
