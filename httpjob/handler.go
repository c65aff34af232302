// Package httpjob is the http job kind: a durable HTTP call.
//
// It promises that an attempt sends its request once, that only a 2xx answer to
// that very request succeeds, and that being told to wait spends no attempt.
package httpjob

import (
	"context"
	"errors"
	"strconv"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/gridnode/gridnode/connect/httpclient"
	"github.com/gridnode/gridnode/grid"
)

// Kind is the name under which the handler is registered.
const Kind = "http"

// IDHeader carries the job's id in each of its requests.
const IDHeader = "Gridnode-Job-Id"

// maxResultBody bounds what is kept of a reply, since every replica stores it.
const maxResultBody = 4 << 10

// Handler returns the handler of http jobs.
func Handler(client *httpclient.Client) grid.Handler {
	return func(ctx context.Context, attempt *grid.Attempt) (grid.Outcome, error) {
		req, err := parse(attempt.Payload)
		if err != nil {
			return grid.Outcome{Next: grid.Fail(err)}, nil
		}
		req.Timeout, req.Peek = attempt.Timeout, maxResultBody
		req.Header.Set(IDHeader, attempt.ID.String())
		req.Header.Set("Gridnode-Attempt", strconv.Itoa(attempt.Number))
		req.Header.Set("Gridnode-Node", attempt.Node)
		req.Header.Set("Gridnode-Fence", strconv.FormatUint(attempt.Fence, 10))

		reply, err := client.Do(ctx, req)
		if err == nil {
			err = reply.Err()
		}
		if err != nil {
			return afterFailure(err)
		}
		result, err := resultOf(reply)
		return grid.Outcome{Next: grid.Done(result)}, err
	}
}

func afterFailure(err error) (grid.Outcome, error) {
	failure, ok := errors.AsType[*httpclient.Error](err)
	switch {
	case !ok:
		return grid.Outcome{}, err
	case failure.Verdict == httpclient.Fail:
		return grid.Outcome{Next: grid.Fail(err)}, nil
	case failure.Verdict == httpclient.Wait:
		return grid.Outcome{Next: grid.Wait(failure.Until)}, nil
	case !failure.Until.IsZero():
		return grid.Outcome{Next: grid.RetryAt(err, failure.Until)}, nil
	}
	return grid.Outcome{}, err
}

// resultOf is the status, and the body if that is short text or JSON.
func resultOf(reply *httpclient.Reply) ([]byte, error) {
	result := struct {
		Status int `json:"status"`
		Body   any `json:"body,omitzero"`
	}{Status: reply.Status}
	if len(reply.Body) > 0 && !reply.Partial && utf8.Valid(reply.Body) {
		text := reply.Secrets().Redact(string(reply.Body))
		if value := jsontext.Value(text); value.IsValid() {
			result.Body = value
		} else {
			result.Body = text
		}
	}
	return json.Marshal(result)
}
