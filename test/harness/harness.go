// Package harness runs gridnode as real processes on loopback, for tests and
// benchmarks. It knows the product only as a user does: by its flags, signals
// and REST calls. No process outlives the test that started it.
package harness

import (
	"context"
	"time"
)

// Patience bounds every wait. It is far above any healthy duration, so that a
// loaded machine slows a test down without failing it.
const Patience = 90 * time.Second

const pollInterval = 25 * time.Millisecond

// T is the part of testing.TB that the harness uses, so that a benchmark
// program can use it too. Whatever takes a T, or belongs to a Cluster and
// returns no error, must be called from the test's own goroutine.
type T interface {
	Cleanup(func())
	Context() context.Context
	Failed() bool
	Fatalf(format string, args ...any)
	Helper()
	Logf(format string, args ...any)
	TempDir() string
}

// Eventually polls check until it returns nil, and fails with its last error
// once Patience has run out.
func Eventually(t T, what string, check func() error) {
	t.Helper()
	Within(t, Patience, what, check)
}

// Within is Eventually for work that may take longer than Patience.
func Within(t T, limit time.Duration, what string, check func() error) {
	t.Helper()
	deadline := time.Now().Add(limit)
	poll := time.NewTicker(pollInterval)
	defer poll.Stop()
	for {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) || t.Context().Err() != nil {
			t.Fatalf("gave up waiting for %s: %v", what, err)
		}
		<-poll.C
	}
}

// Receive waits for a value from a channel, or for it to close.
func Receive[V any](t T, what string, from <-chan V) (value V) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(Patience):
		t.Fatalf("gave up waiting for %s", what)
	}
	return value
}

// Must fails the test on an error.
func Must(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}
