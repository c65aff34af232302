package gridnode

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"

	"github.com/go-chi/chi/v5"

	"github.com/gridnode/gridnode/client"
	"github.com/gridnode/gridnode/web"
)

// inProcess carries a client's requests straight to the node's handler, so that
// embedding programs and the command line meet the very checks that REST callers do.
type inProcess struct{ node *Node }

// final is an error after which the client is not to try again.
type final struct{ error }

func (f final) Unwrap() []error { return []error{f.error, client.ErrClosed} }

// RoundTrip implements http.RoundTripper.
func (t inProcess) RoundTrip(r *http.Request) (*http.Response, error) {
	if t.node.closing.Err() != nil {
		return nil, final{errStopped}
	}
	if !t.node.started.Load() {
		return nil, final{errors.New("the node has not been started")}
	}
	// If the caller is itself a chi handler, chi would go on with that request's route.
	ctx := context.WithValue(web.Trusted(r.Context()), chi.RouteCtxKey, nil)
	body, pipe := io.Pipe()
	reply := &streamedReply{PipeWriter: pipe, header: http.Header{}, begun: make(chan struct{})}
	go func() {
		defer r.Body.Close()
		defer context.AfterFunc(ctx, func() { pipe.CloseWithError(ctx.Err()) })()
		defer func() {
			// As under net/http, a handler's panic breaks off its reply and no more.
			if cause := recover(); cause != nil {
				reply.WriteHeader(http.StatusInternalServerError)
				pipe.CloseWithError(final{fmt.Errorf("the reply was broken off: %v", cause)})
			}
		}()
		t.node.handler.ServeHTTP(reply, r.WithContext(ctx))
		reply.WriteHeader(http.StatusOK)
		pipe.CloseWithError(io.EOF)
	}()
	<-reply.begun
	if reply.status >= http.StatusInternalServerError && ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return &http.Response{
		StatusCode: reply.status, Status: fmt.Sprint(reply.status, " ", http.StatusText(reply.status)),
		Header: reply.sent, Body: body, ContentLength: -1, Request: r,
	}, nil
}

// streamedReply hands a reply over as it is written, so that a query's rows are never all in memory.
type streamedReply struct {
	*io.PipeWriter
	header, sent http.Header
	status       int
	begin        sync.Once
	begun        chan struct{}
}

func (r *streamedReply) Header() http.Header { return r.header }

func (r *streamedReply) WriteHeader(status int) {
	r.begin.Do(func() {
		r.status, r.sent = status, r.header.Clone()
		close(r.begun)
	})
}

func (r *streamedReply) Write(p []byte) (int, error) {
	r.WriteHeader(http.StatusOK)
	return r.PipeWriter.Write(p)
}
