package feeds

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/pipeline/record"
)

const (
	secretToken = "s3cr3t-t0ken"
	perPage     = 3
)

// pagedAPI serves the ids from 1, perPage at a time, behind a cursor.
type pagedAPI struct {
	url      string
	requests atomic.Int64
	// stalled gets the node that sent each request which stall holds.
	stalled chan int
}

// intercept may answer a request for a page itself. try counts from 1.
type intercept func(a *pagedAPI, w http.ResponseWriter, r *http.Request, page, try int) (answered bool)

func serveAPI(t testing.TB, pages int, intercepts ...intercept) *pagedAPI {
	a := &pagedAPI{stalled: make(chan int, 16)}
	var mu sync.Mutex
	tries := map[int]int{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		a.requests.Add(1)
		page, _ := strconv.Atoi(r.URL.Query().Get("cursor"))
		page = max(page, 1)
		mu.Lock()
		tries[page]++
		try := tries[page]
		mu.Unlock()
		for _, intercept := range intercepts {
			if intercept(a, w, r, page, try) {
				return
			}
		}
		next, first := "null", (page-1)*perPage
		if page < pages {
			next = strconv.Itoa(page + 1)
		}
		fmt.Fprintf(w, `{"data":[{"id":%d},{"id":%d},{"id":%d}],"next":%s}`, first+1, first+2, first+3, next)
	}))
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	a.url = server.URL
	return a
}

func (a *pagedAPI) source() string {
	return `source: {http: {url: "` + a.url + `", records: $.data, paginate: {by: cursor, from: $.next, param: cursor},` +
		` headers: {Node: "${secrets.NODE}"}, query: {token: "${secrets.TOKEN}"}}}`
}

// stall leaves the first tries of a page unanswered until the caller goes away.
func stall(at, tries int) intercept {
	return func(a *pagedAPI, _ http.ResponseWriter, r *http.Request, page, try int) bool {
		if page != at || try > tries {
			return false
		}
		a.stalled <- must(strconv.Atoi(strings.TrimPrefix(r.Header.Get("Node"), "node-")))
		<-r.Context().Done()
		return true
	}
}

// answer gives the first tries of a page a status, and pairs of header names and values.
func answer(at, tries, status int, header ...string) intercept {
	return func(_ *pagedAPI, w http.ResponseWriter, _ *http.Request, page, try int) bool {
		if page != at || try > tries {
			return false
		}
		for i := 0; i < len(header); i += 2 {
			w.Header().Set(header[i], header[i+1])
		}
		w.WriteHeader(status)
		return true
	}
}

// sink is a destination that can be taken down, and that refuses the line it is told to.
// Like a table with a ledger, it ignores a block that it has had.
type sink struct {
	mu       sync.Mutex
	down     error
	refuses  string
	last     map[string]uint64
	lines    []byte
	finished int
	aborted  int
}

func (s *sink) connector() pipeline.Connector {
	return pipeline.DeclareTarget("sink", "A destination in memory.", func(*struct{}, pipeline.At) (pipeline.Target, error) { return s, nil })
}

func (s *sink) with(use func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	use()
}

func (s *sink) fail(err error) { s.with(func() { s.down = err }) }

func (s *sink) received() (lines string) {
	s.with(func() { lines = string(s.lines) })
	return lines
}

func (s *sink) Encode(dst []byte, b *record.Block) ([]byte, []pipeline.Refusal) {
	for _, r := range b.Records {
		dst = append(r.AppendJSON(dst), '\n')
	}
	return dst, nil
}

func (s *sink) Write(_ context.Context, env pipeline.Env, d pipeline.Delivery, state pipeline.State) (pipeline.State, []pipeline.Violation, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.down != nil {
		return nil, nil, s.down
	}
	if s.last == nil {
		s.last = map[string]uint64{}
	}
	var refused []pipeline.Violation
	for _, block := range d.Blocks {
		for line := range bytes.Lines(block.Data) {
			if string(line) == s.refuses {
				refused = append(refused, pipeline.Violation{Rule: pipeline.RuleTarget, Message: "refused", Record: bytes.Clone(line)})
			} else if block.Seq > s.last[env.FeedID] {
				s.lines = append(s.lines, line...)
			}
		}
		s.last[env.FeedID] = max(s.last[env.FeedID], block.Seq)
	}
	return state, refused, nil
}

func (s *sink) Seal(_ context.Context, _ pipeline.Env, state pipeline.State) (pipeline.State, error) {
	return state, nil
}

func (s *sink) Finish(context.Context, pipeline.Env, pipeline.State) error {
	s.with(func() { s.finished++ })
	return nil
}

func (s *sink) Abort(context.Context, pipeline.Env, pipeline.State) error {
	s.with(func() { s.aborted++ })
	return nil
}
