package web

import (
	"errors"
	"io"
	"net/http"
	"os"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humachi"
)

const (
	// roomBytes is about the memory that the requests of one class may take together.
	roomBytes = 256 << 20
	// largestShare is the most that one request counts for, so that the largest finds room beside others.
	largestShare = roomBytes / 2

	// A body may pause for stallTimeout, and take bodyTimeout in all.
	stallTimeout = 20 * time.Second
	bodyTimeout  = 2 * time.Minute
	// replyTimeout ends a request whose caller does not read the reply.
	replyTimeout = 5 * time.Minute
	// discardTimeout is how long the body of a refused request is read, for no other
	// reason than that many clients see no reply until they have sent it all.
	discardTimeout = 2 * time.Second
)

// room is what the requests of one class have taken of roomBytes. Classes have
// rooms of their own, so that a flood of one does not shut the others out.
type room struct {
	what string
	used atomic.Int64
}

// tariff is what a call counts for: a fixed part, and a part for each byte of
// its body, since that is copied and parsed into something larger.
type tariff struct {
	room           *room
	fixed, perByte int64
	most           int64
	patience       time.Duration
}

func (t *tariff) price(bodyBytes int64) int64 {
	return min(t.fixed+t.perByte*min(max(bodyBytes, 0), roomBytes), t.most)
}

// intake refuses the requests that the node has no room for, before it parses them.
type intake struct {
	// byOperation has nil for a call that is always let in.
	byOperation       map[string]*tariff
	read, wait, write *tariff
}

// decoding has a place for each large body that may be parsed at once. More would
// be no faster, and would keep the goroutines that answer peers from a processor.
var decoding = make(chan struct{}, runtime.GOMAXPROCS(0))

func newIntake() *intake {
	submissions, reads, writes := &room{what: "submissions"}, &room{what: "reads"}, &room{what: "changes"}
	jobs := &tariff{submissions, roomBytes / 4096, 3, largestShare, replyTimeout}
	// A page of a list is gathered from every partition.
	lists := &tariff{reads, roomBytes / 64, 0, largestShare, replyTimeout}
	in := &intake{
		read:  &tariff{reads, roomBytes / 1024, 0, largestShare, replyTimeout},
		wait:  &tariff{&room{what: "waiting requests"}, roomBytes / 10_000, 0, largestShare, maxWait + replyTimeout},
		write: &tariff{writes, roomBytes / 1024, 128, largestShare, replyTimeout},
		byOperation: map[string]*tariff{
			"submitJob": jobs, "submitJobs": jobs,
			"listJobs": lists, "listFeeds": lists, "listViolations": lists,
			"submitFeed": {submissions, roomBytes / 1024, 32, largestShare, replyTimeout},
			// A push is stored as it arrives, a few megabytes at a time.
			"pushRecords":      {submissions, roomBytes / 512, 3, 16 << 20, replyTimeout},
			"replayFeed":       {writes, roomBytes / 1024, 8, largestShare, replyTimeout},
			"exportViolations": {reads, roomBytes / 32, 0, largestShare, time.Hour},
			"query":            {&room{what: "queries"}, roomBytes / 256, 32, largestShare, replyTimeout},
		},
	}
	// These are how an overload is seen and ended. A backup and a restore are streams with deadlines of their own.
	for _, id := range []string{
		"healthy", "ready", "getCluster", "cancelJob", "cancelFeed", "pausePipeline",
		"initCluster", "stopCluster", "recoverCluster", "drainNode", "drainNamedNode", "backUpCluster", "restoreCluster",
	} {
		in.byOperation[id] = nil
	}
	return in
}

func (in *intake) tariffOf(ctx huma.Context) *tariff {
	switch t, listed := in.byOperation[ctx.Operation().OperationID]; {
	case listed:
		return t
	case ctx.Method() != http.MethodGet:
		return in.write
	case ctx.Query("wait") != "":
		return in.wait
	}
	return in.read
}

// admit is a huma middleware.
func (in *intake) admit(ctx huma.Context, next func(huma.Context)) {
	t := in.tariffOf(ctx)
	if t == nil {
		next(ctx)
		return
	}
	r, w := humachi.Unwrap(ctx)
	m := &meter{ReadCloser: r.Body, tariff: t, control: http.NewResponseController(w), began: time.Now(), ended: r.ContentLength == 0}
	defer func() { t.room.used.Add(-m.held) }()
	// Neither deadline can be set on a call from within the process, which needs none.
	_ = m.control.SetWriteDeadline(m.began.Add(t.patience))
	// The body is paid for as it arrives: one that is only announced keeps nobody out.
	if t.room.used.Load()+t.price(r.ContentLength) > roomBytes || !m.pay(t.fixed) {
		m.ended = m.ended || r.Header.Get("Expect") != ""
		m.refuse().write(w)
		return
	}
	r.Body = m
	next(ctx)
}

// meter is the body of an admitted request, and holds its share of the room.
type meter struct {
	io.ReadCloser
	tariff  *tariff
	control *http.ResponseController
	began   time.Time
	held    int64
	// ended is set once nothing more will come. A read deadline would then cancel the request.
	ended bool
}

// pay takes more of the room, or gives up all that it holds so that others can finish.
func (m *meter) pay(bytes int64) bool {
	bytes = min(bytes, m.tariff.most-m.held)
	m.held += bytes
	if used := &m.tariff.room.used; used.Add(bytes) > roomBytes && bytes > 0 {
		used.Add(-m.held)
		m.held = 0
		return false
	}
	return true
}

func (m *meter) refuse() *problem {
	if !m.ended {
		_ = m.control.SetReadDeadline(time.Now().Add(discardTimeout))
		_, _ = io.CopyN(io.Discard, m.ReadCloser, maxBatchBytes) // If it fails, the connection is closed after the reply.
	}
	return refuse(http.StatusTooManyRequests, "this node has too many %s under way, and has not acted on this one: send it again", m.tariff.room.what)
}

func (m *meter) Read(into []byte) (int, error) {
	if !m.ended {
		_ = m.control.SetReadDeadline(time.Now().Add(min(stallTimeout, bodyTimeout-time.Since(m.began))))
	}
	n, err := m.ReadCloser.Read(into)
	m.ended = m.ended || err != nil
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return n, refuse(http.StatusRequestTimeout, "the body paused for %s, or took more than %s", stallTimeout, bodyTimeout)
	case !m.pay(int64(n) * m.tariff.perByte):
		return 0, m.refuse()
	}
	return n, err
}

// charge counts memory that the length of the body does not show.
func (c *content) charge(bytes int64) error {
	if m, ok := c.request.Body.(*meter); ok && !m.pay(bytes) {
		return m.refuse()
	}
	return nil
}
