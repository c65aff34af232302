package gridnode

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-chi/chi/v5"
	"go.uber.org/goleak"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/client"
	"github.com/gridnode/gridnode/config"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T, dir string, work Handler) *Node {
	t.Helper()
	settings := config.Local(dir)
	settings.Partitions = 4
	n, err := Open(settings, WithLogger(slog.New(slog.DiscardHandler)))
	must(t, err)
	t.Cleanup(func() { must(t, n.Close()) })
	n.Handle("work", work)
	must(t, n.Start())
	return n
}

func TestWhatAHandlerReturnsDecidesTheJob(t *testing.T) {
	var waited atomic.Bool
	n := start(t, t.TempDir(), func(_ context.Context, a *Attempt) (any, error) {
		var how string
		if err := a.Decode(&how); err != nil {
			return nil, err
		}
		switch {
		case how == "flaky" && a.Number == 1, how == "broken":
			return nil, errors.New("no luck")
		case how == "permanent":
			return nil, Permanent(errors.New("never"))
		case how == "panic":
			panic("oh dear")
		case how == "wait" && !waited.Swap(true):
			return nil, WaitUntil(time.Time{})
		case how == "unencodable":
			return func() {}, nil
		}
		return a.Number, nil
	})
	for payload, want := range map[any]struct {
		attempts int
		failure  string
	}{
		"fine": {1, ""}, "flaky": {2, ""}, "wait": {1, ""},
		"broken": {3, "no luck"}, "panic": {3, "oh dear"}, "permanent": {1, "never"},
		"unencodable": {1, "encode the result"}, 7: {1, "decode the payload"},
	} {
		id, err := n.Submit(t.Context(), Job{Kind: "work", Payload: payload, MaxAttempts: 3, Backoff: time.Millisecond})
		must(t, err)
		var attempts int
		err = n.Wait(t.Context(), id, &attempts)
		if failed, ok := errors.AsType[*JobError](err); ok {
			attempts = failed.Job.Attempts
		}
		if attempts != want.attempts || (err == nil) != (want.failure == "") || err != nil && !strings.Contains(err.Error(), want.failure) {
			t.Errorf("%v: %d attempts and %v, want %+v", payload, attempts, err, want)
		}
	}
	if _, err := n.Submit(t.Context(), Job{Kind: "play"}); api.StatusOf(err) != http.StatusUnprocessableEntity {
		t.Errorf("an unknown kind gave %v", err)
	}
}

func TestShutdownLetsARunningJobFinishAndCloseDoesNot(t *testing.T) {
	for name, c := range map[string]struct {
		stop func(*Node) error
		want string
	}{
		"Shutdown": {func(n *Node) error { return n.Shutdown(context.Background()) }, "first"},
		"Close":    {(*Node).Close, "second"},
	} {
		t.Run(name, func(t *testing.T) {
			dir, began, self := t.TempDir(), make(chan struct{}), make(chan *Node, 1)
			n := start(t, dir, func(ctx context.Context, _ *Attempt) (any, error) {
				n := <-self
				close(began)
				for tick := time.Tick(time.Millisecond); ctx.Err() == nil; <-tick {
					if name == "Shutdown" && n.leaving.Load() {
						return "first", nil
					}
				}
				return nil, ctx.Err()
			})
			self <- n
			id, err := n.Submit(t.Context(), Job{Kind: "work", Backoff: time.Millisecond})
			must(t, err)
			<-began
			must(t, c.stop(n))
			if _, err := n.Submit(t.Context(), Job{Kind: "work"}); !errors.Is(err, errStopped) {
				t.Errorf("a stopped node answered %v", err)
			}

			n = start(t, dir, func(context.Context, *Attempt) (any, error) { return "second", nil })
			var by string
			must(t, n.Wait(t.Context(), id, &by))
			if by != c.want {
				t.Errorf("the %s node finished the job, want the %s", by, c.want)
			}
		})
	}
}

func TestCallsInFlightEndWhenTheNodeCloses(t *testing.T) {
	n := start(t, t.TempDir(), func(context.Context, *Attempt) (any, error) { return nil, nil })
	distant, err := n.Submit(t.Context(), Job{Kind: "work", RunAt: time.Now().Add(time.Hour)})
	must(t, err)
	var callers, busy sync.WaitGroup
	for _, call := range []func() error{
		func() error { _, err := n.Submit(t.Context(), Job{Kind: "work"}); return err },
		func() error { _, err := n.Client().Jobs(t.Context(), client.JobFilter{}); return err },
		func() error { _, err := n.Client().Job(t.Context(), distant, 0); return err },
	} {
		busy.Add(1)
		callers.Go(func() {
			err := call()
			for busy.Done(); err == nil; {
				err = call()
			}
		})
	}
	callers.Go(func() {
		if n.Wait(t.Context(), distant, nil) == nil {
			t.Error("a job that never ran was reported as done")
		}
	})
	busy.Wait()
	must(t, n.Close())
	callers.Wait()
}

func TestANodeThatNeverStartedReleasesItsFolder(t *testing.T) {
	settings := config.Local(t.TempDir())
	for range 2 {
		n, err := Open(settings)
		must(t, err)
		must(t, n.Close())
	}
}

func TestSubmitFromTheProgramsOwnChiHandler(t *testing.T) {
	n := start(t, t.TempDir(), func(context.Context, *Attempt) (any, error) { return nil, nil })
	err := errors.New("the handler did not run")
	router := chi.NewRouter()
	router.Route("/shop", func(r chi.Router) {
		r.Get("/buy", func(_ http.ResponseWriter, r *http.Request) { _, err = n.Submit(r.Context(), Job{Kind: "work"}) })
	})
	router.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/shop/buy", nil))
	must(t, err)
}

func TestSecrets(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "secrets")
	must(t, os.Mkdir(dir, 0o700))
	for _, name := range []string{"BOTH", "FILE", "../OUTSIDE"} {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte("from file\r\n"), 0o600))
	}
	t.Setenv(SecretPrefix+"BOTH", "from variable")
	t.Setenv("PLAIN", "not a secret")
	for name, want := range map[string]string{"BOTH": "from variable", "FILE": "from file", "PLAIN": "", "../OUTSIDE": ""} {
		if got, err := secrets(dir)(name); got != want || (err == nil) != (want != "") {
			t.Errorf("%s is %q, %v; want %q", name, got, err, want)
		}
	}
}

func TestLinkLocalStaysDeniedUnlessLifted(t *testing.T) {
	for entries, want := range map[string][2]bool{"": {true, false}, "10.0.0.0/8": {true, true}, "none": {false, false}, "none 10.0.0.0/8": {false, true}} {
		list, err := denyList(strings.Fields(entries))
		must(t, err)
		denied := func(address string) bool { return list.Check(netip.MustParseAddr(address)) != nil }
		if got := [2]bool{denied("169.254.1.1"), denied("10.1.1.1")}; got != want {
			t.Errorf("%q denies %v, want %v", entries, got, want)
		}
	}
}
