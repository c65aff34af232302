package grid

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gridnode/gridnode/ha"
)

// sluggard is a node whose commits and answers a test can delay. Its jobs take
// as long as their payload says.
type sluggard struct {
	*Grid
	ha.Machine
	// before and after are the times that each Apply loses.
	before, after atomic.Int64
	// answerDelay holds back its answers, and deaf makes it refuse calls.
	answerDelay      atomic.Int64
	deaf             atomic.Bool
	starts, warnings atomic.Int64
}

func (s *sluggard) Apply(entries []ha.Entry) error {
	time.Sleep(time.Duration(s.before.Load()))
	defer time.Sleep(time.Duration(s.after.Load()))
	return s.Machine.Apply(entries)
}

func (s *sluggard) Write(line []byte) (int, error) {
	if strings.Contains(string(line), "lease") {
		s.warnings.Add(1)
	}
	return len(line), nil
}

func (s *sluggard) run(ctx context.Context, a *Attempt) (Outcome, error) {
	s.starts.Add(1)
	length, err := time.ParseDuration(string(a.Payload))
	done := ctx.Done()
	if a.Kind == "stubborn" {
		done = nil
	}
	select {
	case <-time.After(length):
		return Outcome{}, err
	case <-done:
		return Outcome{}, ctx.Err()
	}
}

func startSluggard(t *testing.T, network *ha.MemoryNetwork, name string, join ...string) *sluggard {
	s, dir := &sluggard{}, t.TempDir()
	node, err := ha.Open(ha.Config{Dir: dir, Name: name, Partitions: 1, Weight: 1, Network: network, Join: join})
	if err != nil {
		t.Fatal(err)
	}
	if s.Grid, err = Open(Config{
		Dir: filepath.Join(dir, "grid"), Logger: slog.New(slog.NewTextHandler(s, nil)), Handlers: map[string]Handler{"polite": s.run, "stubborn": s.run},
	}, node); err != nil {
		t.Fatal(err)
	}
	s.Machine = s.machine
	node.Handle(callMethod, func(ctx context.Context, body []byte) ([]byte, error) {
		if s.deaf.Load() {
			return nil, errNotOwner
		}
		defer time.Sleep(time.Duration(s.answerDelay.Load()))
		return s.answer(ctx, body)
	})
	t.Cleanup(func() {
		if err := errors.Join(node.Close(), s.Close()); err != nil {
			t.Error(err)
		}
		time.Sleep(time.Minute) // for the delayed answers and the stubborn jobs
	})
	if err := node.Start(s); err != nil {
		t.Fatal(err)
	}
	time.Sleep(5 * time.Second)
	return s
}

func (s *sluggard) begin(t *testing.T, kind, length string) ID {
	receipt := s.Submit(t.Context(), []Job{{Kind: kind, Payload: []byte(length), MaxAttempts: 1}})[0]
	if receipt.Err != nil {
		t.Fatal(receipt.Err)
	}
	return receipt.ID
}

func (s *sluggard) expect(t *testing.T, id ID, want State) {
	t.Helper()
	if status, err := s.Job(t.Context(), id, 2*time.Minute); err != nil || status.State != want {
		t.Fatalf("the job is %+v (%v), want %v", status, err, want)
	}
}

// handedOver runs a test in which a job runs on one node, and another has become its owner.
func handedOver(t *testing.T, kind, length string, test func(t *testing.T, network *ha.MemoryNetwork, runner, owner *sluggard, id ID)) {
	synctest.Test(t, func(t *testing.T) {
		network := ha.NewMemoryNetwork()
		runner := startSluggard(t, network, "runner")
		id := runner.begin(t, kind, length)
		owner := startSluggard(t, network, "owner", "runner")
		if exit, err := runner.node.Leave(t.Context(), false); err != nil || exit.KeepDisk {
			t.Fatal(exit, err)
		}
		time.Sleep(2 * time.Second)
		test(t, network, runner, owner, id)
	})
}

func TestAJobWaitsForALeaseThatSlowCommitsHaveSpent(t *testing.T) {
	for _, c := range []struct{ before, after time.Duration }{{4800 * time.Millisecond, time.Second}, {3 * time.Second, 3 * time.Second}, {7 * time.Second, 0}} {
		synctest.Test(t, func(t *testing.T) {
			s := startSluggard(t, ha.NewMemoryNetwork(), "alone")
			s.before.Store(int64(c.before))
			s.after.Store(int64(c.after))
			id := s.begin(t, "polite", "2500ms")
			time.Sleep(time.Minute)
			if s.starts.Load() != 1 {
				t.Errorf("%+v: the job started %d times", c, s.starts.Load())
			}
			s.before.Store(0)
			s.after.Store(0)
			s.expect(t, id, Succeeded)
		})
	}
}

func TestSlowRenewalsKeepALease(t *testing.T) {
	handedOver(t, "polite", "1m", func(t *testing.T, _ *ha.MemoryNetwork, _, owner *sluggard, id ID) {
		owner.answerDelay.Store(int64(3 * time.Second))
		owner.expect(t, id, Succeeded)
	})
}

func TestAnOwnerThatIsSlowToBeConfirmedRevokesNothing(t *testing.T) {
	handedOver(t, "stubborn", "1m", func(t *testing.T, _ *ha.MemoryNetwork, runner, owner *sluggard, id ID) {
		owner.after.Store(int64(answeringLease + 5*time.Second))
		owner.begin(t, "polite", "0s")
		owner.after.Store(0)
		owner.expect(t, id, Succeeded)
		if n := runner.warnings.Load(); n != 1 {
			t.Errorf("the runner warned %d times of its lost lease", n)
		}
	})
}

func TestAnOwnerDoesNotCountItsOwnStall(t *testing.T) {
	handedOver(t, "polite", "1m", func(t *testing.T, _ *ha.MemoryNetwork, _, owner *sluggard, id ID) {
		owner.deaf.Store(true)
		synctest.Wait()
		// To a process, its stall is a leap of the clock.
		owner.opened = owner.opened.Add(-time.Minute)
		time.Sleep(time.Second)
		owner.deaf.Store(false)
		owner.expect(t, id, Succeeded)
	})
}

func TestALeavingRunnerKeepsItsResultUntilItFindsTheOwner(t *testing.T) {
	handedOver(t, "polite", "9s", func(t *testing.T, _ *ha.MemoryNetwork, runner, owner *sluggard, id ID) {
		owner.deaf.Store(true)
		time.AfterFunc(12*time.Second, func() { owner.deaf.Store(false) })
		runner.Drain(t.Context())
		if err := runner.node.Close(); err != nil {
			t.Fatal(err)
		}
		owner.expect(t, id, Succeeded)
	})
}

func TestALeaseThatIsNotRenewedIsRevokedInTime(t *testing.T) {
	for silent, lease := range map[bool]time.Duration{true: ownerLease, false: answeringLease} {
		handedOver(t, "polite", "1m", func(t *testing.T, network *ha.MemoryNetwork, runner, owner *sluggard, id ID) {
			began := time.Now()
			owner.deaf.Store(true)
			network.Isolate("runner", silent)
			owner.expect(t, id, Failed)
			if took := time.Since(began); took < lease-renewAfter-leaseTick || took > lease+2*leaseTick {
				t.Errorf("a lease of %v was revoked after %v", lease, took)
			}
			synctest.Wait()
			if lost, revoked := runner.warnings.Load(), owner.warnings.Load(); lost != 1 || revoked != 1 {
				t.Errorf("the runner warned %d times and the owner %d", lost, revoked)
			}
		})
	}
}

func TestWarningsOfLeasesAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := startSluggard(t, ha.NewMemoryNetwork(), "alone")
		for _, want := range []int64{leaseWarnings, leaseWarnings + 3} {
			synctest.Wait()
			if s.warnOf(lostMessage, make([]lapse, 100)); s.warnings.Load() != want {
				t.Errorf("%d warnings, want %d", s.warnings.Load(), want)
			}
			time.Sleep(3 * time.Second)
		}
	})
}
