package databases

import (
	"fmt"
	"testing"

	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/targets/targettest"
)

// A restored feed is a copy from its first call on, which finds that the ledger has gone on.
func TestAFeedThatWentBackInTime(t *testing.T) {
	const all, cancelled = -1, -2
	for name, test := range map[string]struct {
		since   int   // calls after the backup
		reread  []int // the ids that the source has after the first
		failure string
	}{
		"the same records":                  {since: 2, reread: []int{2, 3, 4}},
		"the same records, and it finished": {since: all, reread: []int{2, 3, 4}},
		"other records":                     {since: 2, reread: []int{9, 3, 4}, failure: "other records"},
		"other records, and it finished":    {since: all, reread: []int{2, 9, 4}, failure: "other records"},
		"fewer records":                     {since: 2, reread: []int{2}, failure: "other records"},
		"more records, and it finished":     {since: all, reread: []int{2, 3, 4, 5}, failure: "has ended"},
		"it was cancelled":                  {since: cancelled, reread: []int{2, 3, 4}, failure: "has ended"},
		"it was cancelled before its end":   {since: cancelled, failure: "has ended"},
	} {
		for _, keys := range []string{"table: t", "table: t, mode: replace"} {
			t.Run(name+"/"+keys, func(t *testing.T) {
				on(t, func(t *testing.T, d *database) {
					backup := feedOfIDs(t, d.target(keys), 1, 2, 3, 4).Advance(t, 1)
					if test.since == cancelled {
						if err := backup.Target.Abort(t.Context(), backup.Env, backup.State); err != nil {
							t.Fatal(err)
						}
					} else {
						backup.Advance(t, test.since)
					}
					restored := backup.Moved()
					restored.Blocks = feedOfIDs(t, backup.Target, append([]int{1}, test.reread...)...).Blocks[1:]
					if test.failure != "" {
						failsForGood(t, finish(t, restored), test.failure)
						return
					}
					restored.Advance(t, all)
					d.expect("SELECT count(*) * 100 + sum(id) FROM t", "410")
				})
			})
		}
	}
}

func TestADatabaseThatWentBackInTime(t *testing.T) {
	on(t, func(t *testing.T, d *database) {
		feed := feedOfIDs(t, d.target("table: t"), 1, 2, 3).Advance(t, 2)
		d.exec("DELETE FROM t WHERE id = 2", "UPDATE gridnode_ledger SET seq = 1")
		failsForGood(t, finish(t, feed), "has lost rows")
	})
}

func TestARestoredPartThatEndsShortOfTheLedger(t *testing.T) {
	on(t, func(t *testing.T, d *database) {
		part := feedOfIDs(t, d.target("table: t, mode: replace"), 1, 2)
		part.Env.Whole = "whole"
		backup := part.Advance(t, 1)
		backup.Advance(t, 1)
		restored := backup.Moved()
		_, err := restored.Target.Seal(t.Context(), restored.Env, restored.State)
		failsForGood(t, err, "other records")
	}, "sqlite")
}

func TestRowsRefusedSinceABackupAreNotCountedAsDelivered(t *testing.T) {
	on(t, func(t *testing.T, d *database) {
		d.exec("CREATE TABLE t (id int CHECK (id <> 2))")
		backup := feedOfIDs(t, d.target("table: t"), 1, 2, 3).Advance(t, 1)
		state := backup.State
		for i := range backup.Blocks {
			var err error
			if state, _, err = backup.Target.Write(t.Context(), backup.Env, pipeline.Delivery{Blocks: backup.Blocks[i : i+1]}, state); err != nil {
				t.Fatal(err)
			}
		}
		failsForGood(t, finish(t, backup.Moved()), "refused some")
	}, "sqlite")
}

func feedOfIDs(t *testing.T, target pipeline.Target, ids ...int) targettest.Feed {
	f := targettest.Feed{Target: target, Env: newEnv()}
	for i, id := range ids {
		f.Blocks = append(f.Blocks, targettest.Encode(t, target, uint64(i+1), fmt.Sprintf(`{"id":%d}`, id)))
	}
	return f
}

func finish(t *testing.T, f targettest.Feed) (err error) {
	for err == nil && !f.Finished {
		f, err = f.Call(t)
	}
	return err
}
