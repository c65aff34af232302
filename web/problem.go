package web

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/grid"
	"github.com/gridnode/gridnode/ha"
	"github.com/gridnode/gridnode/pipeline"
)

const (
	problemType = "application/problem+json"
	// retryAfter, in seconds, is the shortest wait that the header can say. Full
	// queues and elections usually clear faster.
	retryAfter = "1"
	// A problem may quote a request, and stays readable however long that is.
	maxDetailBytes, maxMessageBytes = 16 << 10, 2 << 10
)

// problem is an api.Problem with the methods by which huma writes an error.
type problem struct{ api.Problem }

func (p *problem) GetStatus() int            { return p.Status }
func (p *problem) ContentType(string) string { return problemType }

func (p *problem) GetHeaders() http.Header {
	if p.Status == http.StatusTooManyRequests || p.Status == http.StatusServiceUnavailable {
		return http.Header{"Retry-After": {retryAfter}}
	}
	return nil
}

// write answers a request that huma does not handle.
func (p *problem) write(w http.ResponseWriter) {
	maps.Copy(w.Header(), p.GetHeaders())
	w.Header().Set("Content-Type", problemType)
	w.WriteHeader(p.Status)
	_ = encode(w, p) // The caller has gone if this fails.
}

func refuse(status int, format string, args ...any) *problem {
	return &problem{api.Problem{Title: http.StatusText(status), Status: status, Detail: abridge(fmt.Sprintf(format, args...), maxDetailBytes)}}
}

// abridge leaves out the middle of a message, which is where it quotes the request.
func abridge(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit/2]+"…"+text[len(text)-limit/2:], "")
}

func faulty(status int, faults ...api.Fault) *problem {
	lines := make([]string, len(faults))
	for i, f := range faults {
		faults[i].Message = abridge(f.Message, maxMessageBytes)
		lines[i] = f.Location + ": " + faults[i].Message
	}
	p := refuse(status, "%s", strings.Join(lines, "\n"))
	p.Errors = faults
	return p
}

func invalid(location, format string, args ...any) *problem {
	return faulty(http.StatusUnprocessableEntity, api.Fault{Location: location, Message: fmt.Sprintf(format, args...)})
}

var statuses = []struct {
	err    error
	status int
}{
	{grid.ErrInvalid, http.StatusUnprocessableEntity},
	{grid.ErrNotFound, http.StatusNotFound},
	{grid.ErrState, http.StatusConflict},
	{grid.ErrConflict, http.StatusConflict},
	{ha.ErrLastNode, http.StatusConflict},
	{ha.ErrMember, http.StatusConflict},
	{grid.ErrFull, http.StatusTooManyRequests},
	{grid.ErrDiskFull, http.StatusInsufficientStorage},
	{grid.ErrUnavailable, http.StatusServiceUnavailable},
	{ha.ErrNotMember, http.StatusServiceUnavailable},
	{ha.ErrUnreachable, http.StatusServiceUnavailable},
	{ha.ErrClosed, http.StatusServiceUnavailable},
	{context.Canceled, http.StatusServiceUnavailable},
	{context.DeadlineExceeded, http.StatusServiceUnavailable},
}

// ProblemOf returns the document by which the API would report an error.
func ProblemOf(err error) *api.Problem {
	if p, ok := errors.AsType[*problem](err); ok {
		return &p.Problem
	}
	if p, ok := errors.AsType[*api.Problem](err); ok {
		return p
	}
	if problems, ok := errors.AsType[pipeline.Problems](err); ok {
		faults := make([]api.Fault, len(problems))
		for i, p := range problems {
			faults[i] = api.Fault{Location: fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Column), Message: p.Message}
		}
		return &faulty(http.StatusUnprocessableEntity, faults...).Problem
	}
	for _, known := range statuses {
		if errors.Is(err, known.err) {
			return &refuse(known.status, "%v", err).Problem
		}
	}
	return &refuse(http.StatusInternalServerError, "%v", err).Problem
}

func (s *server) problemOf(ctx context.Context, err error) *problem {
	p := &problem{*ProblemOf(err)}
	if p.Status == http.StatusInternalServerError {
		s.Logger.ErrorContext(ctx, "a request failed", "error", err)
	}
	return p
}

// restateHumaError gives huma's own refusals, which are of parameters, the shape
// of the others. Replacing huma.NewError would change it for an embedding program too.
func restateHumaError(_ huma.Context, _ string, body any) (any, error) {
	model, ok := body.(*huma.ErrorModel)
	if !ok {
		return body, nil
	}
	if len(model.Errors) == 0 {
		return refuse(model.Status, "%s", model.Detail), nil
	}
	faults := make([]api.Fault, len(model.Errors))
	for i, detail := range model.Errors {
		faults[i] = api.Fault{Location: detail.Location, Message: detail.Message}
	}
	return faulty(model.Status, faults...), nil
}
