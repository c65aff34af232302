package httptarget

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gridnode/gridnode/connect/httpclient"
	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/pipeline/record"
	"github.com/gridnode/gridnode/targets/targettest"
)

// receiver takes each key once, as a server that honours Idempotency-Key does.
type receiver struct {
	*httptest.Server
	mu       sync.Mutex
	requests []string // every body that came
	taken    []string
	keys     map[string]string
	// answer may answer a request itself. n counts from 1.
	answer func(n int, w http.ResponseWriter, r *http.Request) (answered bool)
}

func newReceiver(t *testing.T) *receiver {
	rec := &receiver{keys: map[string]string{}}
	rec.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		data, _ := io.ReadAll(r.Body)
		rec.mu.Lock()
		defer rec.mu.Unlock()
		body, key := string(data), r.Header.Get(keyHeader)
		if rec.requests = append(rec.requests, body); rec.answer != nil && rec.answer(len(rec.requests), w, r) {
			return
		}
		if first, seen := rec.keys[key]; !seen {
			rec.keys[key], rec.taken = body, append(rec.taken, body)
		} else if first != body {
			t.Errorf("the key %s came with %s and then with %s", key, first, body)
		}
	}))
	t.Cleanup(rec.Close)
	return rec
}

func (rec *receiver) target(t *testing.T, keys string) *target {
	client := httpclient.New(nil)
	t.Cleanup(client.Close)
	built := targettest.Target(t, Connector(client), "http: {url: "+rec.URL+"/in, "+keys+"}").(*target)
	built.stint = time.Hour
	return built
}

func (rec *receiver) feed(t *testing.T, keys string, blocks ...[]string) targettest.Feed {
	f := targettest.Feed{Target: rec.target(t, keys), Env: targettest.Env(t)}
	for i, objects := range blocks {
		f.Blocks = append(f.Blocks, targettest.Encode(t, f.Target, uint64(i+1), objects...))
	}
	return f
}

func (rec *receiver) rows(t *testing.T) (rows []targettest.Row) {
	for _, body := range rec.taken {
		array, err := record.ParseJSON([]byte(body))
		if err != nil || !array.IsArray() {
			t.Fatalf("the body %s is no array: %v", body, err)
		}
		for _, item := range array.Members {
			var b record.Block
			_ = b.AddJSON([]byte(item.Str()), 0) // it has been parsed
			rows = append(rows, targettest.RowOf(b.Records[0]))
		}
	}
	return rows
}

func expect(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

var three = []string{`{"n":1}`, `{"n":2}`, `{"n":3}`}

func TestSuite(t *testing.T) {
	for _, keys := range []string{"batch: 1", "batch: 100"} {
		t.Run(keys, func(t *testing.T) {
			targettest.Run(t, func(t *testing.T) targettest.Case {
				rec := newReceiver(t)
				return targettest.Case{Target: rec.target(t, keys), Env: targettest.Env(t), Read: func() []targettest.Row { return rec.rows(t) }}
			})
		})
	}
}

func TestBatchesDoNotDependOnHowDeliveriesAreCut(t *testing.T) {
	rec := newReceiver(t)
	f := rec.feed(t, "batch: 2", three, three[:1], three)
	for f.Batch = 1; f.Batch <= 3; f.Batch++ {
		f.Advance(t, -1)
	}
	once := []string{`[{"n":1},{"n":2}]`, `[{"n":3}]`, `[{"n":1}]`, `[{"n":1},{"n":2}]`, `[{"n":3}]`}
	expect(t, rec.taken, once...)

	f.Env.FeedID = "another"
	f.Advance(t, -1)
	expect(t, rec.taken, slices.Repeat(once, 2)...)
}

func TestAWriteGoesOnWhereItStopped(t *testing.T) {
	rec := newReceiver(t)
	rec.answer = func(n int, w http.ResponseWriter, _ *http.Request) bool {
		if n == 2 {
			w.WriteHeader(http.StatusTooManyRequests)
		}
		return n == 2
	}
	f := rec.feed(t, "batch: 1", three)
	write := func() (err error) {
		f.State, _, err = f.Target.Write(t.Context(), f.Env, pipeline.Delivery{Blocks: f.Blocks}, f.State)
		return err
	}
	err := write()
	if _, waits := errors.AsType[*pipeline.WaitError](err); !waits || !errors.Is(err, pipeline.ErrPartial) {
		t.Fatalf("a 429 after one batch gave %v", err)
	}
	f.Target.(*target).stint = 0
	if err := write(); !errors.Is(err, pipeline.ErrPartial) || pipeline.Interruption(err) != nil {
		t.Fatalf("the end of a stint gave %v", err)
	}
	if err := write(); err != nil {
		t.Fatal(err)
	}
	expect(t, rec.requests, `[{"n":1}]`, `[{"n":2}]`, `[{"n":2}]`, `[{"n":3}]`)
}

func TestReplies(t *testing.T) {
	for _, test := range []struct {
		name, rule       string
		status           int
		err              string
		permanent        bool
		refused, reached int
	}{
		{name: "a server error is retried", status: 503, err: "503"},
		{name: "a refusal fails", status: 422, err: "no such sku", permanent: true},
		{name: "a skipped batch is kept as violations", status: 422, rule: "{when: status == 422, do: skip}", refused: 3},
		{name: "an accepted batch is delivered", status: 409, rule: "{when: status == 409, do: accept}"},
		{name: "a rule sees the body", status: 200, rule: "{when: body.error != null, do: fail}", err: "no such sku", permanent: true},
		{name: "a redirect that drops the body is refused", status: 302, err: "without a body", permanent: true},
		{name: "a redirect that keeps it is followed", status: 308, reached: 1},
	} {
		t.Run(test.name, func(t *testing.T) {
			rec := newReceiver(t)
			rec.answer = func(n int, w http.ResponseWriter, r *http.Request) bool {
				if r.Method != http.MethodPut || r.Header.Get("Authorization") != "Bearer s3cret-token" || r.Header.Get("X-Feed") != "1" {
					t.Errorf("the request is a %s with %v", r.Method, r.Header)
				}
				if n == 1 {
					w.Header().Set("Location", "/moved")
					w.WriteHeader(test.status)
					_, _ = io.WriteString(w, `{"error":"no such sku for s3cret-token"}`)
				}
				return n == 1
			}
			f := rec.feed(t, `method: put, headers: {X-Feed: "${feed.id}"}, auth: {bearer: s3cret-token}, on_response: [`+test.rule+"]", three)
			_, refused, err := f.Target.Write(t.Context(), f.Env, pipeline.Delivery{Blocks: f.Blocks}, nil)
			if (err != nil) != (test.err != "") || pipeline.IsPermanent(err) != test.permanent ||
				err != nil && (!strings.Contains(err.Error(), test.err) || strings.Contains(err.Error(), "s3cret")) {
				t.Errorf("the error is %v", err)
			}
			if len(refused) != test.refused || len(rec.rows(t)) != 3*test.reached {
				t.Errorf("refused %+v, and %q arrived", refused, rec.taken)
			}
			for i, v := range refused {
				if string(v.Record) != three[i] || v.Position.Row != int64(i+1) || !strings.Contains(v.Message, "no such sku") {
					t.Errorf("violation %d is %+v", i, v)
				}
			}
		})
	}
}

func TestDefinitionsThatWouldLoseRecords(t *testing.T) {
	for keys, want := range map[string]string{
		"method: GET":                   "ignore the body",
		"headers: {idempotency-key: a}": "its own Idempotency-Key",
		"batch: 0":                      "batch",
	} {
		_, err := targettest.Define(Connector(httpclient.New(nil)), "http: {url: http://127.0.0.1/in, "+keys+"}")
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", keys, err, want)
		}
	}
}
