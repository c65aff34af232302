package grid_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gridnode/gridnode/grid"
	"github.com/gridnode/gridnode/grid/gridtest"
)

func TestARecoveryGivesOutNoIDOrFenceAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		attempts := make(chan *grid.Attempt, 16)
		c := gridtest.StartWith(t, 3, grid.Config{Handlers: map[string]grid.Handler{
			"test": func(_ context.Context, a *grid.Attempt) (grid.Outcome, error) {
				attempts <- a
				return grid.Outcome{}, nil
			},
		}}, nil)
		run := func(node int) *grid.Attempt {
			await(t, c.Grid(node), submit(t, c.Grid(node), grid.Job{Kind: "test", Code: "a"})[0], grid.Succeeded)
			return receive(t, attempts)
		}
		kept := run(0)
		time.Sleep(time.Second)

		// The other two go on, through several terms, and are then lost.
		c.Kill(0)
		for range 4 {
			c.Kill(1)
			c.Restart(2)
			c.Restart(1)
			time.Sleep(time.Second)
		}
		lost := run(1)
		c.Kill(1)
		c.Kill(2)
		c.Restart(0)
		time.Sleep(5 * time.Second)
		if _, err := c.Node(0).Recover(t.Context()); err != nil {
			t.Fatal(err)
		}

		next := run(0)
		if next.ID.Seq <= lost.ID.Seq || next.Fence <= lost.Fence || next.Term <= lost.Term {
			t.Errorf("job %s has fence %d and term %d, after the lost job %s with %d and %d", next.ID, next.Fence, next.Term, lost.ID, lost.Fence, lost.Term)
		}
		await(t, c.Grid(0), kept.ID, grid.Succeeded)
		c.Restart(0)
		await(t, c.Grid(0), next.ID, grid.Succeeded)
	})
}
