package httpcall

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/gridnode/gridnode/connect/httpclient"
	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/pipeline/record"
)

// Response is a reply that succeeded, or that a rule said to skip.
type Response struct {
	*httpclient.Reply
	Skipped bool

	parsed  bool
	json    record.Value
	jsonErr error
}

// Call sends the request and reads the reply by the rules, or else by its status.
// Its error is classified.
func (e *Endpoint) Call(ctx context.Context, client *httpclient.Client, env pipeline.Env, req httpclient.Request) (*Response, error) {
	reply, err := client.Do(ctx, req)
	if err != nil {
		return nil, Classify(err)
	}
	resp := &Response{Reply: reply}
	for i, rule := range e.OnResponse {
		matched, err := rule.apply(env, resp)
		if err != nil {
			return nil, Classify(fmt.Errorf("on_response rule %d: %w", i+1, err))
		}
		if matched {
			return resp, nil
		}
	}
	return resp, Classify(reply.Err())
}

// JSON is the body as JSON, whatever its Content-Type says. It is parsed once.
func (r *Response) JSON() (record.Value, error) {
	if !r.parsed {
		r.parsed = true
		r.json, r.jsonErr = record.ParseJSON(bytes.TrimPrefix(r.Body, []byte("\uFEFF")))
	}
	return r.json, r.jsonErr
}

// Eval evaluates an expression over status, headers and body. A body that is not
// JSON is a string. Its error is an *httpclient.Error.
func (r *Response) Eval(env pipeline.Env, e *pipeline.Expression) (record.Value, error) {
	vars := map[string]record.Value{"status": record.Int(int64(r.Status))}
	if e.Uses("headers") {
		vars["headers"] = r.headers()
	}
	if e.Uses("body") {
		body, err := r.JSON()
		if err != nil {
			body = record.String(strings.ToValidUTF8(record.View(r.Body), "?"))
		}
		vars["body"] = body
	}
	env.Started = time.Now() // what now() gives
	value, err := e.Eval(env, vars)
	switch {
	case err == nil:
		return value, nil
	case r.Secrets().In(vars["body"].Str()) || r.Secrets().In(vars["headers"].Str()):
		// The error quotes values cut short, and half a secret would not be recognised.
		return value, r.Unusable(httpclient.Fail, fmt.Sprintf("%s: cannot be evaluated for the reply %s", e, r.Excerpt()))
	}
	return value, r.Unusable(httpclient.Fail, r.Secrets().Excerpt([]byte(err.Error())))
}

// Test is Eval for a condition: the result is true, false or null.
func (r *Response) Test(env pipeline.Env, e *pipeline.Expression) (record.Value, error) {
	value, err := r.Eval(env, e)
	if err == nil && !value.IsNull() && value.Kind() != record.KindBool {
		err = r.Unusable(httpclient.Fail, fmt.Sprintf("`%s` must be true or false, but is %s", e, r.Show(value)))
	}
	return value, err
}

// Show makes a value from the reply fit for a message.
func (r *Response) Show(value record.Value) string { return r.Secrets().Excerpt(value.AppendJSON(nil)) }

func (r *Response) headers() record.Value {
	names := slices.Sorted(maps.Keys(r.Header))
	values := make([]record.Value, len(names))
	for i, name := range names {
		values[i] = record.String(strings.ToValidUTF8(strings.Join(r.Header[name], ", "), "?"))
		names[i] = strings.ToLower(name)
	}
	return record.Object(record.Record{Schema: record.NewSchema(names...), Values: values})
}
