package test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/client"
	"github.com/gridnode/gridnode/client/sqldriver"
	"github.com/gridnode/gridnode/test/harness"
)

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func connectThrough(t *testing.T, base string, way roundTripper) *client.Client {
	c := client.NewWith(base, &http.Client{Transport: way})
	t.Cleanup(c.Close)
	return c
}

// connectTraced also returns a function that gives the hosts of the POSTs since its last call.
func connectTraced(t *testing.T, base string) (*client.Client, func() []string) {
	var mu sync.Mutex
	var hosts []string
	c := connectThrough(t, base, func(r *http.Request) (*http.Response, error) {
		if r.Method == http.MethodPost {
			mu.Lock()
			hosts = append(hosts, r.URL.Host)
			mu.Unlock()
		}
		return http.DefaultTransport.RoundTrip(r)
	})
	return c, func() (since []string) {
		mu.Lock()
		defer mu.Unlock()
		since, hosts = hosts, nil
		return since
	}
}

func TestTheClientSendsEachJobToItsOwnerAndFindsNewNodes(t *testing.T) {
	cluster := harness.Start(t, 2, "--partitions", "8")
	c, hosts := connectTraced(t, cluster.Any().URL())
	for _, joining := range []int{0, 1} {
		cluster.Grow(joining)
		view := cluster.WaitSettled()
		harness.Eventually(t, "every job to go straight to its owner", func() error {
			for i := range 60 {
				request := []api.JobRequest{{}, {PartitionCode: fmt.Sprint(i)}, {IdempotencyKey: fmt.Sprint(i)}}[i%3]
				request.Kind = "noop"
				job, err := c.SubmitJob(t.Context(), request)
				harness.Must(t, err)
				if got, owner := hosts(), cluster.Node(view.Partitions[job.Partition].Owner); len(got) != 1 || got[0] != owner.HTTP {
					return fmt.Errorf("%+v went to %v, and its owner is at %s", request, got, owner.HTTP)
				}
			}
			return nil
		})
	}
}

func TestLosingTheGivenNodeCostsTheCallerNothing(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM, syscall.SIGSTOP} {
		t.Run(signal.String(), func(t *testing.T) {
			cluster := harness.Start(t, 3, "--partitions", "8")
			given := cluster.Any()
			c := client.New(given.URL())
			defer c.Close()
			var (
				producers sync.WaitGroup
				accepted  atomic.Int64
				stop      atomic.Bool
				ids       sync.Map
			)
			defer producers.Wait()
			defer stop.Store(true)
			for producer := range 16 {
				request := api.JobRequest{Kind: "noop", PartitionCode: strings.Repeat(fmt.Sprint(producer), producer%2)}
				producers.Go(func() {
					for !stop.Load() {
						job, err := c.SubmitJob(t.Context(), request)
						if _, twice := ids.LoadOrStore(job.ID, true); err != nil || twice {
							t.Errorf("got %+v and %v", job, err)
							return
						}
						accepted.Add(1)
					}
				})
			}
			more := func() {
				goal := accepted.Load() + 2000
				harness.Eventually(t, "more jobs", func() error {
					if accepted.Load() < goal {
						return errors.New("too few")
					}
					return nil
				})
			}
			more()
			if given.Signal(signal); signal == syscall.SIGTERM {
				given.WaitCleanExit()
			}
			more()
			stop.Store(true)
			producers.Wait()
			if got := cluster.WaitIdle(); got != (harness.Counts{Succeeded: int(accepted.Load())}) {
				t.Fatalf("%+v after %d were accepted", got, accepted.Load())
			}
			_, err := c.Stats(t.Context())
			harness.Must(t, err)
		})
	}
}

func TestBehindALoadBalancerThatLosesRepliesNothingIsMadeTwice(t *testing.T) {
	cluster := harness.Start(t, 3, "--partitions", "8")
	var turn atomic.Int64
	var seen sync.Map
	balancer := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(&url.URL{Scheme: "http", Host: cluster.Nodes()[turn.Add(1)%3].HTTP})
		},
	})
	defer balancer.Close()
	c := connectThrough(t, balancer.URL, func(r *http.Request) (*http.Response, error) {
		if "http://"+r.URL.Host != balancer.URL {
			return nil, errors.New("no route to that network")
		}
		resp, err := http.DefaultTransport.RoundTrip(r)
		if _, repeat := seen.LoadOrStore(r.Header.Get("Idempotency-Key"), true); err == nil && r.Method == http.MethodPost && !repeat {
			_ = resp.Body.Close()
			return nil, io.ErrUnexpectedEOF
		}
		return resp, err
	})

	var callers sync.WaitGroup
	for i := range 40 {
		callers.Go(func() {
			// A faulty job shares requests and a code with sound ones, and only it is refused.
			request := api.JobRequest{Kind: "noop", PartitionCode: strings.Repeat("c", i%2), MaxAttempts: i%10 - 1}
			if _, err := c.SubmitJob(t.Context(), request); (err != nil) != (i%10 == 0) || err != nil && !strings.HasPrefix(err.Error(), "body.max_attempts") {
				t.Errorf("job %d: %v", i, err)
			}
		})
	}
	callers.Wait()
	_, err := c.SubmitJobs(t.Context(), []api.JobRequest{{Kind: "noop"}, {Kind: "noop"}, {Kind: "noop", PartitionCode: "c"}}, "")
	harness.Must(t, err)
	if got := cluster.WaitIdle(); got != (harness.Counts{Succeeded: 39}) {
		t.Fatalf("the counts are %+v, want 39 succeeded", got)
	}

	putTable(t, c, "tally", `{"schema": {"id": "int", "n": "int"}, "key": ["id"]}`)
	db := sqldriver.OpenDB(c)
	defer db.Close()
	for _, write := range []string{"INSERT INTO tally VALUES (1, 0)", "UPDATE tally SET n = n + 1 WHERE id = 1"} {
		_, err = db.Exec(write)
		harness.Must(t, err)
	}
	var n int
	if err := db.QueryRow("SELECT n FROM tally").Scan(&n); err != nil || n != 1 {
		t.Fatalf("one increment gave %d and %v", n, err)
	}

	_, err = c.PutPipeline(t.Context(), "p", []byte("{name: p, source: {file: {path: in.csv}}, targets: [{file: {path: out.csv}}]}"))
	harness.Must(t, err)
	_, err = c.SubmitFeed(t.Context(), api.FeedRequest{Pipeline: "p"}, "")
	harness.Must(t, err)
	if feeds := harness.ListAll[harness.Feed](cluster, "/v1/feeds?limit=10"); len(feeds) != 1 {
		t.Fatalf("the feeds are %+v", feeds)
	}
}
