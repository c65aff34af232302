package gridnode

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/go-chi/chi/v5"
)

// inProcess carries a client's requests straight to the node's handler, so that
// embedding programs and the command line meet the very checks that REST callers do.
type inProcess struct{ node *Node }

// RoundTrip implements http.RoundTripper.
func (t inProcess) RoundTrip(r *http.Request) (*http.Response, error) {
	defer r.Body.Close()
	if t.node.closing.Err() != nil {
		return nil, errStopped
	}
	if !t.node.started.Load() {
		return nil, errors.New("the node has not been started")
	}
	// If the caller is itself a chi handler, chi would go on with that request's route.
	ctx := context.WithValue(r.Context(), chi.RouteCtxKey, nil)
	reply := &recorder{header: http.Header{}}
	t.node.handler.ServeHTTP(reply, r.WithContext(ctx))
	status := cmp.Or(reply.status, http.StatusOK)
	if status >= http.StatusInternalServerError && ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return &http.Response{
		StatusCode: status, Status: fmt.Sprint(status, " ", http.StatusText(status)),
		Header: reply.header, Body: io.NopCloser(&reply.Buffer), ContentLength: int64(reply.Len()), Request: r,
	}, nil
}

type recorder struct {
	bytes.Buffer
	header http.Header
	status int
}

func (r *recorder) Header() http.Header    { return r.header }
func (r *recorder) WriteHeader(status int) { r.status = status }
