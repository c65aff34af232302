package main

import (
	"context"
	"log"
	"os"
	"runtime"
	"slices"

	"github.com/gridnode/gridnode/test/harness"
)

// scope is to a measurement what testing.T is to a test: it owns the processes
// and folders, and ends the work at the first failure.
type scope struct {
	ctx      context.Context
	cleanups []func()
	failed   bool
}

// inScope runs work and then its clean-ups, and reports whether it succeeded.
func inScope(ctx context.Context, work func(*scope)) bool {
	ctx, cancel := context.WithCancel(ctx)
	s := &scope{ctx: ctx}
	done := make(chan struct{})
	go func() {
		defer close(done)
		work(s)
	}()
	<-done
	cancel()
	for _, cleanup := range slices.Backward(s.cleanups) {
		cleanup()
	}
	return !s.failed
}

func (s *scope) Cleanup(cleanup func())          { s.cleanups = append(s.cleanups, cleanup) }
func (s *scope) Context() context.Context        { return s.ctx }
func (s *scope) Failed() bool                    { return s.failed }
func (s *scope) Helper()                         {}
func (s *scope) Logf(format string, args ...any) { log.Printf(format, args...) }

func (s *scope) Fatalf(format string, args ...any) {
	log.Printf("FAILED: "+format, args...)
	s.failed = true
	runtime.Goexit()
}

func (s *scope) TempDir() string {
	dir, err := os.MkdirTemp("", "gridnode-bench-")
	harness.Must(s, err)
	s.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}
