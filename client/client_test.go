package client_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/client"
)

// scripted is a network without sockets, so that its pauses pass on synctest's
// clock. The cluster at lb has one partition, which the node at n1:1 owns.
type scripted struct {
	// identity is whom n1:1 turns out to lead to.
	identity string
	answer   http.HandlerFunc

	mu sync.Mutex
	// calls are those that reached answer, and told the hosts that saw the token.
	calls []sent
	told  map[string]bool
}

type sent struct {
	host, path, key string
	jobs            []api.JobRequest
	at              time.Time
}

func (s *scripted) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	s.mu.Lock()
	s.told[r.Host] = s.told[r.Host] || r.Header.Get("Authorization") != ""
	s.mu.Unlock()
	switch r.URL.Path {
	case "/healthz":
		reply(w, api.Health{Node: s.identity})
	case "/v1/cluster":
		reply(w, api.Cluster{
			Settled: true, Partitions: []api.Partition{{Owner: "n1"}},
			Nodes: []api.Node{{ID: "id1", Name: "n1", HTTP: "n1:1", State: "alive"}},
		})
	default:
		body, _ := io.ReadAll(r.Body)
		var batch api.Batch
		_ = json.Unmarshal(body, &batch) // Other calls have no jobs.
		s.mu.Lock()
		s.calls = append(s.calls, sent{r.Host, r.URL.Path, r.Header.Get("Idempotency-Key"), batch.Jobs, time.Now()})
		s.mu.Unlock()
		r.ContentLength = int64(len(batch.Jobs))
		s.answer(w, r)
	}
	resp := w.Result()
	resp.Request = r
	return resp, nil
}

func reply(w http.ResponseWriter, value any) { _ = json.NewEncoder(w).Encode(value) }

func accept(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/v1/jobs" {
		reply(w, api.Job{ID: "j0-1"})
		return
	}
	reply(w, api.BatchReply{Items: slices.Repeat([]api.Receipt{{ID: "j0-1"}}, int(r.ContentLength))})
}

func refuse(status int, retryAfter string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", retryAfter)
		w.WriteHeader(status)
	}
}

// inTurn answers with each handler once, and with the last from then on.
func inTurn(handlers ...http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		handlers[0](w, r)
		handlers = handlers[min(1, len(handlers)-1):]
	}
}

func script(t *testing.T, identity string, answer http.HandlerFunc, test func(*testing.T, *scripted, *client.Client)) {
	synctest.Test(t, func(t *testing.T) {
		s := &scripted{identity: identity, answer: answer, told: map[string]bool{}}
		c := client.NewWith("http://lb", &http.Client{Transport: s}, client.Token("secret"))
		defer c.Close()
		test(t, s, c)
	})
}

var noop = api.JobRequest{Kind: "noop"}

func TestALoneJobLeavesAtOnceAndOverlappingOnesTogether(t *testing.T) {
	slow := func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(time.Millisecond)
		accept(w, r)
	}
	script(t, "id1", slow, func(t *testing.T, s *scripted, c *client.Client) {
		begin := time.Now()
		var callers sync.WaitGroup
		submit := func() {
			if _, err := c.SubmitJob(t.Context(), noop); err != nil {
				t.Error(err)
			}
		}
		callers.Go(submit)
		synctest.Wait()
		for range 50 {
			callers.Go(submit)
		}
		withdrawn, withdraw := context.WithCancel(t.Context())
		callers.Go(func() { _, _ = c.SubmitJob(withdrawn, noop) })
		synctest.Wait()
		withdraw()
		callers.Wait()
		if len(s.calls) != 2 || !s.calls[0].at.Equal(begin) || len(s.calls[1].jobs) != 50 || s.calls[1].host != "n1:1" {
			t.Fatalf("the calls were %+v", s.calls)
		}
	})
}

func TestAStalledRequestDoesNotHoldUpTheNext(t *testing.T) {
	first := make(chan struct{}, 1)
	first <- struct{}{}
	stallFirst := func(w http.ResponseWriter, r *http.Request) {
		if len(first) > 0 {
			<-first
			<-r.Context().Done()
		}
		accept(w, r)
	}
	script(t, "id1", stallFirst, func(t *testing.T, _ *scripted, c *client.Client) {
		go func() { _, _ = c.SubmitJob(t.Context(), noop) }()
		synctest.Wait()
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		if _, err := c.SubmitJob(ctx, noop); err != nil {
			t.Fatal(err)
		}
	})
}

func TestRetryAfterIsKeptWithinTheContext(t *testing.T) {
	full := refuse(http.StatusTooManyRequests, "20")
	script(t, "id1", inTurn(full, full, full, accept, full), func(t *testing.T, s *scripted, c *client.Client) {
		ctx, cancel := context.WithTimeout(t.Context(), 70*time.Second)
		defer cancel()
		if _, err := c.SubmitJob(ctx, noop); err != nil {
			t.Fatal(err)
		}
		for i, call := range s.calls[1:] {
			if gap := call.at.Sub(s.calls[i].at); gap < 20*time.Second || gap > 21*time.Second {
				t.Errorf("try %d came after %v", i+2, gap)
			}
		}
		if _, err := c.SubmitJob(ctx, noop); api.StatusOf(err) != http.StatusTooManyRequests || ctx.Err() != nil {
			t.Fatalf("with too little time left to wait: %v", err)
		}
	})
}

func TestABatchIsRepeatedUnderOneKeyUntilAllAreIn(t *testing.T) {
	partly := func(w http.ResponseWriter, _ *http.Request) {
		reply(w, api.BatchReply{Items: []api.Receipt{{ID: "j0-1"}, {Error: "full", Status: http.StatusTooManyRequests}}})
	}
	script(t, "id1", inTurn(refuse(http.StatusBadGateway, ""), partly, accept), func(t *testing.T, s *scripted, c *client.Client) {
		receipts, err := c.SubmitJobs(t.Context(), []api.JobRequest{noop, noop}, "")
		if err != nil || receipts[1].ID == "" || len(s.calls) != 3 || s.calls[0].key == "" || s.calls[2].key != s.calls[0].key {
			t.Fatalf("%v, %v after %+v", receipts, err, s.calls)
		}
	})
}

func TestWhatMayHaveBeenStoredIsNeverSentUnderAnotherKey(t *testing.T) {
	for _, status := range []int{http.StatusTooManyRequests, http.StatusUnauthorized} {
		script(t, "id1", inTurn(refuse(http.StatusServiceUnavailable, "1"), refuse(status, "1")), func(t *testing.T, s *scripted, c *client.Client) {
			_, err := c.SubmitJob(t.Context(), noop)
			if api.StatusOf(err) != http.StatusServiceUnavailable || slices.ContainsFunc(s.calls, func(call sent) bool { return call.key != s.calls[0].key }) {
				t.Fatalf("%v after %+v", err, s.calls)
			}
		})
	}
}

func TestALongDeadlineOutlastsALongOutage(t *testing.T) {
	script(t, "id1", inTurn(append(slices.Repeat([]http.HandlerFunc{refuse(http.StatusServiceUnavailable, "20")}, 5), accept)...), func(t *testing.T, _ *scripted, c *client.Client) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		if _, err := c.SubmitJob(ctx, noop); err != nil {
			t.Fatal(err)
		}
	})
}

func TestARetryOfAJobIsNotRepeated(t *testing.T) {
	script(t, "id1", refuse(http.StatusServiceUnavailable, "1"), func(t *testing.T, s *scripted, c *client.Client) {
		if _, err := c.RetryJob(t.Context(), "j0-1"); api.StatusOf(err) != http.StatusServiceUnavailable || len(s.calls) != 1 {
			t.Fatalf("%v after %+v", err, s.calls)
		}
	})
}

func TestStrangersGetNeitherJobsNorTheToken(t *testing.T) {
	redirect := func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, "http://sub.lb/v1/jobs", http.StatusTemporaryRedirect)
	}
	script(t, "a node of another cluster", inTurn(accept, redirect), func(t *testing.T, s *scripted, c *client.Client) {
		_, err := c.SubmitJob(t.Context(), noop)
		_, redirected := c.SubmitJob(t.Context(), noop)
		if err != nil || api.StatusOf(redirected) != http.StatusTemporaryRedirect {
			t.Fatal(err, redirected)
		}
		if got := fmt.Sprint(s.told); got != "map[lb:true n1:1:false]" {
			t.Fatalf("the token went to %s", got)
		}
	})
}

func TestAResultWithoutItsEndIsAnError(t *testing.T) {
	const head = `{"columns":["a"],"types":["int"]}` + "\n[1]\n"
	for body, want := range map[string]string{
		head + `{"partitions":1}`: "<nil>",
		head:                      "cut short",
		head + "[2":               "cut short",
		head + `{"error":{"status":503,"detail":"lost"}}`: "lost",
	} {
		script(t, "id1", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body) }, func(t *testing.T, _ *scripted, c *client.Client) {
			rows, err := c.Query(t.Context(), api.QueryRequest{SQL: "SELECT a FROM t"})
			if err != nil || !rows.Next() || string(rows.Row()[0]) != "1" {
				t.Fatal(err)
			}
			if rows.Next() || !strings.Contains(fmt.Sprint(rows.Err()), want) || errors.Is(rows.Err(), io.EOF) {
				t.Errorf("%q ended with %v, want %s", body, rows.Err(), want)
			}
		})
	}
}
