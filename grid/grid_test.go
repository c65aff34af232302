package grid_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gridnode/gridnode/grid"
	"github.com/gridnode/gridnode/grid/gridtest"
)

const patience = time.Minute

func noop(context.Context, *grid.Attempt) (grid.Outcome, error) { return grid.Outcome{}, nil }

// start runs a cluster with the kinds "noop" and "test".
func start(t *testing.T, nodes int, config grid.Config, handler grid.Handler) *gridtest.Cluster {
	t.Parallel()
	config.Handlers = map[string]grid.Handler{"noop": noop, "test": handler}
	return gridtest.StartWith(t, nodes, config, nil)
}

func submit(t *testing.T, g *grid.Grid, jobs ...grid.Job) (ids []grid.ID) {
	t.Helper()
	for _, receipt := range g.Submit(t.Context(), jobs) {
		if receipt.Err != nil {
			t.Fatal(receipt.Err)
		}
		ids = append(ids, receipt.ID)
	}
	return ids
}

func await(t *testing.T, g *grid.Grid, id grid.ID, want grid.State) grid.Status {
	t.Helper()
	status, err := g.Job(t.Context(), id, patience)
	if err != nil || status.State != want {
		t.Fatalf("job %s is %+v (%v), want %v", id, status, err, want)
	}
	return status
}

func receive[T any](t *testing.T, c <-chan T) (v T) {
	t.Helper()
	select {
	case v = <-c:
	case <-time.After(patience):
		t.Fatal("nothing came")
	}
	return v
}

func nodeOf(a *grid.Attempt) int { return int(a.Node[1] - '1') }

func TestCodesKeepTheirOrderWhileNodesDieAndJoin(t *testing.T) {
	var mu sync.Mutex
	ran := map[string][]string{}
	c := start(t, 3, grid.Config{}, func(_ context.Context, a *grid.Attempt) (grid.Outcome, error) {
		mu.Lock()
		defer mu.Unlock()
		ran[a.Code] = append(ran[a.Code], string(a.Payload))
		return grid.Outcome{}, nil
	})
	const codes, rounds = 20, 90
	var producers sync.WaitGroup
	milestones, entry := make(chan struct{}, rounds), c.Grid(0)
	for code := range codes {
		producers.Go(func() {
			var last grid.Receipt
			for round := range rounds {
				job := grid.Job{Kind: "test", Code: fmt.Sprint(code), Payload: fmt.Appendf(nil, "%03d", round)}
				if last = entry.Submit(t.Context(), []grid.Job{job})[0]; last.Err != nil {
					t.Error(last.Err)
				}
				if code == 0 && round%20 == 10 {
					milestones <- struct{}{}
				}
			}
			if status, err := entry.Job(t.Context(), last.ID, patience); status.State != grid.Succeeded {
				t.Errorf("the last job is %+v (%v)", status, err)
			}
		})
	}
	receive(t, milestones)
	c.Kill(1)
	receive(t, milestones)
	c.Restart(1)
	c.Add()
	producers.Wait()
	for code, payloads := range ran {
		if !slices.IsSorted(payloads) || len(payloads) > rounds+1 || len(slices.Compact(payloads)) != rounds {
			t.Errorf("code %s ran %v", code, payloads)
		}
	}
	if counts, err := c.Grid(3).Counts(t.Context()); counts != (grid.Counts{Succeeded: codes * rounds, Accepted: codes * rounds}) {
		t.Errorf("counts %+v (%v)", counts, err)
	}
}

func TestJobsWithoutACodeUseEveryNode(t *testing.T) {
	var perNode [3]atomic.Int64
	c := start(t, 3, grid.Config{}, func(_ context.Context, a *grid.Attempt) (grid.Outcome, error) {
		perNode[nodeOf(a)].Add(1)
		return grid.Outcome{}, nil
	})
	for _, id := range submit(t, c.Grid(1), slices.Repeat([]grid.Job{{Kind: "test"}}, 160)...) {
		await(t, c.Grid(2), id, grid.Succeeded)
	}
	for i := range perNode {
		if n := perNode[i].Load(); n < 40 {
			t.Errorf("node %d ran %d of 160", i, n)
		}
	}
}

func TestFailuresAreKeptWithTheirReason(t *testing.T) {
	c := start(t, 1, grid.Config{}, func(ctx context.Context, a *grid.Attempt) (grid.Outcome, error) {
		switch string(a.Payload) {
		case "panic":
			panic("oops")
		case "hang":
			<-ctx.Done()
			return grid.Outcome{}, ctx.Err()
		case "huge":
			return grid.Outcome{Next: grid.Done(make([]byte, grid.MaxResultBytes+1))}, nil
		}
		return grid.Outcome{}, fmt.Errorf("attempt %d broke", a.Number)
	})
	for payload, want := range map[string]string{
		"error": "attempt 3 broke", "panic": "panic: oops", "hang": "timed out after 5ms", "huge": "the result has 1048577 bytes",
	} {
		job := grid.Job{Kind: "test", Payload: []byte(payload), MaxAttempts: 3, Backoff: time.Millisecond, Timeout: 5 * time.Millisecond}
		if status := await(t, c.Grid(0), submit(t, c.Grid(0), job)[0], grid.Failed); !strings.Contains(status.Error, want) {
			t.Errorf("%s failed with %q, want %q", payload, status.Error, want)
		}
	}
}

func TestInvalidJobTakesOnlyItsCodeWithIt(t *testing.T) {
	g := start(t, 1, grid.Config{}, noop).Grid(0)
	receipts := g.Submit(t.Context(), []grid.Job{
		{Kind: "noop", Code: "a"},
		{Kind: "nope", Code: "a"},
		{Kind: "noop", Code: "b"},
		{Kind: "noop", Code: strings.Repeat("x", grid.MaxCodeBytes+1)},
		{Kind: "noop", Payload: make([]byte, grid.MaxPayloadBytes+1)},
		{Kind: "noop", Payload: make([]byte, grid.MaxPayloadBytes)},
	})
	for i, wantInvalid := range []bool{true, true, false, true, true, false} {
		if err := receipts[i].Err; errors.Is(err, grid.ErrInvalid) != wantInvalid || (err != nil) != wantInvalid {
			t.Errorf("job %d: %v", i, err)
		}
	}
}

func TestDelayedJobOutlivesARestartAndIsThenPruned(t *testing.T) {
	began := make(chan time.Time, 5)
	c := start(t, 1, grid.Config{Retention: time.Millisecond}, func(context.Context, *grid.Attempt) (grid.Outcome, error) {
		began <- time.Now()
		return grid.Outcome{}, nil
	})
	due := time.Now().Add(time.Second).Truncate(time.Millisecond)
	id := submit(t, c.Grid(0), grid.Job{Kind: "test", RunAt: due})[0]
	c.Restart(0)
	if at := receive(t, began); at.Before(due) {
		t.Fatalf("it began %v early", due.Sub(at))
	}
	for deadline := time.Now().Add(patience); ; {
		if _, err := c.Grid(0).Job(t.Context(), id, patience); errors.Is(err, grid.ErrNotFound) {
			return
		} else if time.Now().After(deadline) {
			t.Fatalf("the job is still there (%v)", err)
		}
	}
}

func TestCancelInterruptsAndRetryRunsAgain(t *testing.T) {
	began := make(chan *grid.Attempt, 5)
	var runs atomic.Int64
	c := start(t, 3, grid.Config{}, func(ctx context.Context, a *grid.Attempt) (grid.Outcome, error) {
		if runs.Add(1) > 1 {
			return grid.Outcome{Next: grid.Done([]byte("42"))}, nil
		}
		began <- a
		<-ctx.Done()
		return grid.Outcome{}, ctx.Err()
	})
	id := submit(t, c.Grid(0), grid.Job{Kind: "test"})[0]
	other := c.Grid((nodeOf(receive(t, began)) + 1) % 3)
	if _, err := other.Retry(t.Context(), id); !errors.Is(err, grid.ErrState) {
		t.Fatalf("the retry of a running job gave %v", err)
	}
	if _, err := other.Cancel(t.Context(), id); err != nil {
		t.Fatal(err)
	}
	await(t, other, id, grid.Cancelled)
	if _, err := other.Retry(t.Context(), id); err != nil {
		t.Fatal(err)
	}
	if status := await(t, other, id, grid.Succeeded); string(status.Result) != "42" || status.Attempts != 1 {
		t.Fatalf("%+v", status)
	}
	if _, err := other.Cancel(t.Context(), id); !errors.Is(err, grid.ErrState) {
		t.Fatalf("the cancel of a succeeded job gave %v", err)
	}
}

func TestCutOffRunnerStopsBeforeItsSuccessorStartsAndCommitsNothing(t *testing.T) {
	began := make(chan *grid.Attempt, 5)
	var firstCtx atomic.Value
	c := start(t, 3, grid.Config{}, func(ctx context.Context, a *grid.Attempt) (grid.Outcome, error) {
		if a.Number > 1 {
			if firstCtx.Load().(context.Context).Err() == nil {
				t.Error("the attempts overlap")
			}
			began <- a
			return grid.Outcome{}, nil
		}
		firstCtx.Store(ctx)
		began <- a
		<-ctx.Done()
		return grid.Outcome{Change: grid.Change{Ops: []grid.KeyOp{grid.Put("late", []byte("x"))}}}, nil
	})
	id := submit(t, c.Grid(0), grid.Job{Kind: "test"})[0]
	first := receive(t, began)
	c.Isolate(nodeOf(first), true)
	if second := receive(t, began); second.Fence <= first.Fence || second.Node == first.Node {
		t.Fatalf("%+v followed %+v", second, first)
	}
	c.Isolate(nodeOf(first), false)
	g := c.Grid(nodeOf(first))
	if err := first.Commit(t.Context(), grid.Change{}); !errors.Is(err, grid.ErrFenced) {
		t.Fatalf("the old attempt's commit gave %v", err)
	}
	g.Drain(t.Context())
	view, err := g.Read(t.Context(), id.Partition, grid.Query{Keys: []string{"late"}})
	if err != nil || view.Values[0] != nil {
		t.Fatalf("the old attempt wrote %q (%v)", view.Values, err)
	}
}

func TestAClosingNodeIsNotTakenForEndedWhileAHandlerRuns(t *testing.T) {
	began, ask := make(chan *grid.Attempt, 2), make(chan func(), 1)
	c := start(t, 3, grid.Config{}, func(ctx context.Context, a *grid.Attempt) (grid.Outcome, error) {
		if began <- a; a.Number == 1 {
			<-ctx.Done()
			(<-ask)()
		}
		return grid.Outcome{}, nil
	})
	id := submit(t, c.Grid(0), grid.Job{Kind: "test"})[0]
	runner := nodeOf(receive(t, began))
	who, peer := c.Node(runner).Self(), c.Node((runner+1)%3)
	ask <- func() {
		// The second call dials anew, and would be refused if the port were closed.
		for range 2 {
			_, _ = peer.Call(t.Context(), who.ID, "any", nil)
		}
		if peer.Ended(who.ID, who.Boot) {
			t.Error("the job may start again while its handler still runs")
		}
	}
	c.Kill(runner)
	await(t, c.Grid((runner+1)%3), id, grid.Succeeded)
}

func TestLongJobsFinishWhereTheyAreAfterAHandOver(t *testing.T) {
	began, finish := make(chan *grid.Attempt, 100), make(chan struct{})
	c := start(t, 1, grid.Config{}, func(ctx context.Context, a *grid.Attempt) (grid.Outcome, error) {
		began <- a
		select {
		case <-finish:
		case <-ctx.Done():
		}
		return grid.Outcome{}, ctx.Err()
	})
	ids := submit(t, c.Grid(0), slices.Repeat([]grid.Job{{Kind: "test"}}, gridtest.Partitions)...)
	var attempts []*grid.Attempt
	for range ids {
		attempts = append(attempts, receive(t, began))
	}
	c.Add()
	c.Add()
	c.WaitSettled()
	if !slices.ContainsFunc(attempts, (*grid.Attempt).ShouldYield) {
		t.Fatal("no job was told that its partition moved")
	}
	// A job that is due after any lease has run out shows that the leases were renewed.
	await(t, c.Grid(1), submit(t, c.Grid(1), grid.Job{Kind: "noop", RunAt: time.Now().Add(7 * time.Second)})[0], grid.Succeeded)
	close(finish)
	for _, id := range ids {
		if status := await(t, c.Grid(2), id, grid.Succeeded); status.Attempts != 1 || status.Node != "n1" {
			t.Errorf("%+v", status)
		}
	}
}

func TestPartitionsShareTheWorkers(t *testing.T) {
	began, proceed := make(chan string), make(chan struct{})
	g := start(t, 1, grid.Config{Workers: 1}, func(ctx context.Context, a *grid.Attempt) (grid.Outcome, error) {
		select {
		case began <- a.Code:
			<-proceed
		case <-ctx.Done():
		}
		return grid.Outcome{}, nil
	}).Grid(0)
	lone := grid.Job{Kind: "test", Code: "lone"}
	partition, err := g.Place(t.Context(), lone.Code, "")
	if err != nil {
		t.Fatal(err)
	}
	backlog := slices.Repeat([]grid.Job{{Kind: "test", MaxAttempts: 1}}, 500)
	if _, err := g.Commit(t.Context(), (partition+1)%gridtest.Partitions, grid.Change{Enqueue: backlog}); err != nil {
		t.Fatal(err)
	}
	receive(t, began)
	submit(t, g, lone)
	close(proceed)
	if first, second := receive(t, began), receive(t, began); first != lone.Code && second != lone.Code {
		t.Fatal("one partition's backlog kept the worker")
	}
}

func TestListingPagesThroughEveryMatchNewestFirst(t *testing.T) {
	g := start(t, 3, grid.Config{}, noop).Grid(1)
	never := time.Now().Add(time.Hour)
	var all, rare, coded []grid.ID
	for round := range 12 {
		rare = append(rare, submit(t, g, grid.Job{Kind: "test"})...)
		await(t, g, rare[round], grid.Succeeded)
		all = append(all, submit(t, g, slices.Repeat([]grid.Job{{Kind: "noop", RunAt: never}}, 50)...)...)
		coded = append(coded, submit(t, g, slices.Repeat([]grid.Job{{Kind: "noop", RunAt: never, Code: "hot"}}, 400)...)...)
	}
	for _, test := range []struct {
		filter grid.Filter
		want   []grid.ID
	}{
		{grid.Filter{Limit: 333}, slices.Concat(all, rare, coded)},
		{grid.Filter{Limit: 5, Kind: "test"}, rare},
		{grid.Filter{Limit: 5, State: grid.Succeeded}, rare},
		{grid.Filter{Limit: 1000, Code: "hot"}, coded},
		{grid.Filter{State: grid.Failed}, nil},
	} {
		var listed []grid.Status
		for filter, more := test.filter, true; more; more = filter.After != "" {
			page, next, err := g.Jobs(t.Context(), filter)
			if err != nil {
				t.Fatal(err)
			}
			listed, filter.After = append(listed, page...), next
		}
		missing := map[grid.ID]bool{}
		for _, id := range test.want {
			missing[id] = true
		}
		for _, status := range listed {
			delete(missing, status.ID)
		}
		newestFirst := slices.IsSortedFunc(listed, func(a, b grid.Status) int { return b.CreatedAt.Compare(a.CreatedAt) })
		if len(listed) != len(test.want) || len(missing) > 0 || !newestFirst {
			t.Errorf("%+v listed %d of %d, missing %d; in order: %v", test.filter, len(listed), len(test.want), len(missing), newestFirst)
		}
	}
	if _, _, err := g.Jobs(t.Context(), grid.Filter{After: "AAAA"}); !errors.Is(err, grid.ErrInvalid) {
		t.Errorf("a made-up cursor gave %v", err)
	}
}

func TestChangesAreCheckedAndScansMergeThePartitions(t *testing.T) {
	g := start(t, 3, grid.Config{}, noop).Grid(2)
	var want []string
	for i := range 40 {
		key := fmt.Sprintf("row/%02d", i)
		want = append(want, key)
		change := grid.Change{If: []grid.Check{{Key: key}}, Ops: []grid.KeyOp{grid.Put(key, make([]byte, 100)), grid.Add("sum", 2)}}
		for _, wantErr := range []error{nil, grid.ErrConflict} {
			if _, err := g.Commit(t.Context(), i/7, change); !errors.Is(err, wantErr) {
				t.Fatalf("commit %d gave %v, want %v", i, err, wantErr)
			}
		}
	}
	if view, err := g.Read(t.Context(), 0, grid.Query{Keys: []string{"sum"}}); err != nil || grid.Counter(view.Values[0]) != 14 {
		t.Fatalf("the counter is %v (%v)", view.Values, err)
	}
	var got []string
	for span, more := (grid.Range{Prefix: "row/", Limit: 9, MaxBytes: 250}), true; more; span.After = got[len(got)-1] {
		rows, err := g.Scan(t.Context(), span)
		if err != nil {
			t.Fatal(err)
		}
		for _, row := range rows.Rows {
			got = append(got, row.Key)
		}
		more = rows.More
	}
	if !slices.Equal(got, want) {
		t.Fatalf("scanned %q", got)
	}
}

func TestIDsSurviveTheirText(t *testing.T) {
	id := grid.ID{Partition: 17, Seq: 2041}
	if parsed, err := grid.ParseID("j17-2041"); parsed != id || err != nil {
		t.Errorf("parsed %v (%v)", parsed, err)
	}
	for _, bad := range []string{"", "j", "17-2041", "j17-0", "j017-1", "j1024-1", "j1--1", "j1-99999999999999999999"} {
		if _, err := grid.ParseID(bad); !errors.Is(err, grid.ErrNotFound) {
			t.Errorf("%q gave %v", bad, err)
		}
	}
}
