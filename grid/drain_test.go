package grid_test

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gridnode/gridnode/grid"
	"github.com/gridnode/gridnode/grid/gridtest"
)

func TestIdleNodesOfAStoppingClusterWaitForTheLastJob(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		started := make(chan struct{}, 1)
		c := gridtest.StartWith(t, 3, grid.Config{Handlers: map[string]grid.Handler{
			"test": func(ctx context.Context, _ *grid.Attempt) (grid.Outcome, error) {
				started <- struct{}{}
				time.Sleep(10 * time.Second)
				return grid.Outcome{}, ctx.Err()
			},
		}}, nil)
		id := submit(t, c.Grid(0), grid.Job{Kind: "test", MaxAttempts: 1})[0]
		receive(t, started)
		var stopping sync.WaitGroup
		for i := range 3 {
			stopping.Go(func() {
				c.Grid(i).Drain(t.Context())
				c.Grid(i).Linger(t.Context())
				c.Kill(i)
			})
		}
		stopping.Wait()
		for i := range 3 {
			c.Restart(i)
		}
		await(t, c.Grid(0), id, grid.Succeeded)
	})
}
