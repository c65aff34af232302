package pipeline

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gridnode/gridnode/pipeline/record"
)

func TestResultsKeepSourceOrder(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	synctest.Test(t, func(t *testing.T) {
		var chunks []Chunk
		var want, got []any
		for i := range 200 {
			c := Chunk{Bytes: 1, Mark: i}
			if i%10 != 9 {
				c.Parse = func(*record.Block) error { time.Sleep(time.Duration(7-i%7) * time.Second); return nil }
			}
			chunks, want = append(chunks, c), append(want, i)
		}
		start := time.Now()
		err := define(t, "").NewGate(NewPool(0), Env{}).Run(t.Context(), emitting(chunks...), func(r *Result) error {
			got = append(got, r.Mark)
			return nil
		})
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("got %v, %v", got, err)
		}
		if took := time.Since(start); took > 250*time.Second { // one at a time takes 720
			t.Errorf("chunks did not overlap: %v", took)
		}
	})
}

func TestTheGateIsBounded(t *testing.T) {
	for _, c := range []struct {
		name, definition         string
		feeds, bytes, wantInGate int
	}{
		{"by blocks", "", 1, 1, 50},
		{"by concurrency", "concurrency: 3", 1, 1, 3},
		{"by its share of the pool", "", 1, 100, 2},
		{"by the pool, over all feeds", "", 20, 100, 10},
		{"an oversized block runs alone", "", 3, 5000, 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			d, pool, stalled := define(t, c.definition), NewPool(1000), make(chan struct{})
			var parsed atomic.Int64
			chunks := slices.Repeat([]Chunk{{Bytes: c.bytes, Parse: func(*record.Block) error { parsed.Add(1); return nil }}}, 100)
			for range c.feeds {
				go func() {
					if err := d.NewGate(pool, Env{}).Run(t.Context(), emitting(chunks...), func(*Result) error { <-stalled; return nil }); err != nil {
						t.Error(err)
					}
				}()
			}
			if synctest.Wait(); int(parsed.Load()) != c.wantInGate {
				t.Errorf("%s: %d blocks entered, want %d", c.name, parsed.Load(), c.wantInGate)
			}
			close(stalled)
			if synctest.Wait(); int(parsed.Load()) != 100*c.feeds {
				t.Errorf("%s: only %d blocks passed", c.name, parsed.Load())
			}
		})
	}
}

func TestAFailureEndsTheRunInOrderAndFreesEverything(t *testing.T) {
	broken := errors.New("broken")
	for _, where := range []string{"produce", "parse", "panic", "consume", "cancel"} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithCancelCause(t.Context())
			defer cancel(nil)
			pool := NewPool(1000)
			var held atomic.Int64
			consumed := 0
			err := define(t, "").NewGate(pool, Env{}).Run(ctx, func(_ context.Context, emit func(Chunk) error) error {
				for i := 0; i != 5 || where != "produce"; i++ {
					held.Add(1)
					err := emit(Chunk{Bytes: 10, Release: func() { held.Add(-1) }, Parse: func(*record.Block) error {
						if i == 5 && where == "panic" {
							panic(broken)
						} else if i == 5 && where == "parse" {
							return broken
						}
						return nil
					}})
					if err != nil {
						return err
					}
				}
				return broken
			}, func(*Result) error {
				if consumed++; consumed == 5 && where == "consume" {
					return broken
				} else if consumed == 5 && where == "cancel" {
					cancel(broken)
				}
				return nil
			})
			if err == nil || !strings.Contains(err.Error(), "broken") || consumed != 5 && where != "cancel" {
				t.Errorf("%s: got %v after %d results", where, err, consumed)
			}
			if held.Load() != 0 || !pool.bytes.TryAcquire(1000) || len(pool.workspaces) != cap(pool.workspaces) {
				t.Errorf("%s: %d chunks, or some of the pool, were not released", where, held.Load())
			}
		})
	}
}
