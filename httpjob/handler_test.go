package httpjob_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gridnode/gridnode/connect/httpclient"
	"github.com/gridnode/gridnode/grid"
	"github.com/gridnode/gridnode/grid/gridtest"
	"github.com/gridnode/gridnode/httpjob"
)

// call is a request as the server saw it.
type call struct {
	*http.Request
	body string
	at   time.Time
}

// runJob runs a job of three attempts to its end, against a server that answers
// with the handlers in turn and then stays with the last. URL in the payload
// stands for the server.
func runJob(t *testing.T, g *grid.Grid, job grid.Job, answers ...http.HandlerFunc) (grid.Status, []call) {
	t.Helper()
	var (
		mu    sync.Mutex
		calls []call
	)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mu.Lock()
		answer := answers[min(len(calls), len(answers)-1)]
		calls = append(calls, call{r, string(body), time.Now()})
		mu.Unlock()
		answer(w, r)
	}))
	job.Kind, job.MaxAttempts, job.Backoff = httpjob.Kind, 3, time.Millisecond
	job.Payload = []byte(strings.ReplaceAll(string(job.Payload), "URL", server.URL))
	receipt := g.Submit(t.Context(), []grid.Job{job})[0]
	if receipt.Err != nil {
		t.Fatal(receipt.Err)
	}
	status, err := g.Job(t.Context(), receipt.ID, 30*time.Second)
	server.Close()
	if err != nil {
		t.Fatal(err)
	}
	return status, calls
}

func answer(status int, body string, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for i := 0; i < len(header); i += 2 {
			w.Header().Set(header[i], header[i+1])
		}
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

func startGrid(t *testing.T) *grid.Grid {
	client := httpclient.New(httpclient.LinkLocal())
	t.Cleanup(client.Close)
	return gridtest.Start(t, 1, func(_ int, g *grid.Grid) { g.Register(httpjob.Kind, httpjob.Handler(client)) }).Grid(0)
}

func TestRequestDescribesTheAttempt(t *testing.T) {
	job := grid.Job{Payload: []byte(`{"url": "URL/hook?a=1", "headers": {"x-own": "v"}, "body": {"z":1.10,"a":9007199254740993}}`)}
	status, calls := runJob(t, startGrid(t), job, answer(503, "", "Retry-After", "0.2"), answer(200, ""))
	if len(calls) != 2 || calls[1].at.Sub(calls[0].at) < 190*time.Millisecond {
		t.Fatalf("want a second call after Retry-After, got %v", calls)
	}
	var lastFence uint64
	for i, c := range calls {
		header := c.Header.Get
		got := fmt.Sprintln(c.Method, c.RequestURI, c.body, header("Content-Type"), header("X-Own"),
			header("Gridnode-Job-Id"), header("Gridnode-Attempt"), header("Gridnode-Node"))
		want := fmt.Sprintln(`POST /hook?a=1 {"z":1.10,"a":9007199254740993} application/json v`, status.ID, i+1, status.Node)
		fence, err := strconv.ParseUint(header("Gridnode-Fence"), 10, 64)
		if got != want || err != nil || fence <= lastFence {
			t.Errorf("got %swant %sfence %q after %d", got, want, header("Gridnode-Fence"), lastFence)
		}
		lastFence = fence
	}
}

func TestOutcomes(t *testing.T) {
	g := startGrid(t)
	type answers = []http.HandlerFunc
	throttled := answer(429, "", "Retry-After", "0")
	hangUp := func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }
	const echo = `{"seen":"token-of-mine, query-secret"}`
	for _, c := range []struct {
		name            string
		answers         answers
		state           grid.State
		attempts, calls int
		want            string // the result, or part of the error
	}{
		{"no body", answers{answer(204, "")}, grid.Succeeded, 1, 1, `{"status":204}`},
		{"a JSON body", answers{answer(201, `{"id": 1.50}`)}, grid.Succeeded, 1, 1, `{"status":201,"body":{"id":1.50}}`},
		{"a text body", answers{answer(200, "ok")}, grid.Succeeded, 1, 1, `{"status":200,"body":"ok"}`},
		{"a long body", answers{answer(200, strings.Repeat("x", 5000))}, grid.Succeeded, 1, 1, `{"status":200}`},
		{"a body that breaks off", answers{answer(200, "a", "Content-Length", "9")}, grid.Succeeded, 1, 1, `{"status":200}`},
		{"an echo in the result", answers{answer(200, echo)}, grid.Succeeded, 1, 1, `{"status":200,"body":{"seen":"[redacted], [redacted]"}}`},
		{"an echo in an error", answers{answer(400, echo)}, grid.Failed, 1, 1, `/hook: 400 Bad Request: {"seen":"[redacted], [redacted]"}`},
		{"server errors", answers{answer(500, "oops")}, grid.Failed, 3, 3, "500 Internal Server Error: oops"},
		{"a kept connection that dies", answers{answer(500, ""), hangUp}, grid.Failed, 3, 3, "connection"},
		{"more waits than attempts", answers{throttled, throttled, throttled, throttled, answer(204, "")}, grid.Succeeded, 1, 5, `{"status":204}`},
		{"too long a wait", answers{answer(429, "", "Retry-After", "7200")}, grid.Failed, 1, 1, "7200 seconds"},
		{"a redirect that drops the body", answers{answer(302, "", "Location", "/login"), answer(200, "")}, grid.Failed, 1, 1, "into a GET"},
	} {
		t.Run(c.name, func(t *testing.T) {
			job := grid.Job{Payload: []byte(`{"url": "URL/hook?k=query-secret", "headers": {"Authorization": "Bearer token-of-mine", "Idempotency-Key": "k"}}`)}
			status, calls := runJob(t, g, job, c.answers...)
			if status.State != c.state || status.Attempts != c.attempts || len(calls) != c.calls {
				t.Errorf("%s after %d attempts and %d calls: %s", status.State, status.Attempts, len(calls), status.Error)
			}
			if c.state == grid.Succeeded && string(status.Result) != c.want || c.state == grid.Failed && !strings.Contains(status.Error, c.want) {
				t.Errorf("result %s, error %q, want %s", status.Result, status.Error, c.want)
			}
		})
	}
}

func TestTimeoutEndsASilentCall(t *testing.T) {
	job := grid.Job{Payload: []byte(`{"url": "URL"}`), Timeout: 30 * time.Millisecond}
	status, _ := runJob(t, startGrid(t), job, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	if status.State != grid.Failed || status.Attempts != 3 || !strings.Contains(status.Error, "30ms") {
		t.Errorf("%s after %d attempts: %s", status.State, status.Attempts, status.Error)
	}
}

func TestInvalidPayloadFailsAtOnce(t *testing.T) {
	status, _ := runJob(t, startGrid(t), grid.Job{Payload: []byte(`{}`)})
	if status.State != grid.Failed || status.Attempts != 1 || status.Error != "payload.url is required" {
		t.Errorf("%s after %d attempts: %s", status.State, status.Attempts, status.Error)
	}
}
