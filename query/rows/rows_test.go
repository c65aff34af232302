package rows_test

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/gridnode/gridnode/grid"
	"github.com/gridnode/gridnode/grid/gridtest"
	"github.com/gridnode/gridnode/pipeline/record"
	"github.com/gridnode/gridnode/query/rows"
	"github.com/gridnode/gridnode/query/value"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Error(err)
	}
}

// onSnapshot runs a function on a snapshot of partition 0 of a real grid.
func onSnapshot(t *testing.T, use func(*grid.Grid, *grid.Snapshot)) {
	c := gridtest.Start(t, 1, func(_ int, g *grid.Grid) {
		g.RegisterReader("test", grid.Reader{Read: func(_ context.Context, _ []byte, s []*grid.Snapshot, _ func([]byte) error) ([]byte, error) {
			use(g, s[0])
			return nil, nil
		}})
	})
	must(t, c.Grid(0).Gather(t.Context(), grid.Gathering{Reader: "test", Partitions: []int{0}}, func([]*grid.Branch) error { return nil }))
}

func keyOf(n int) string { return string(value.AppendKey(nil, record.Int(int64(n)))) }

func TestAPartHoldsWhatAMapWould(t *testing.T) {
	const keys = 6000
	onSnapshot(t, func(g *grid.Grid, s *grid.Snapshot) {
		random, model, top := rand.New(rand.NewPCG(1, 2)), map[string]string{}, 0
		for round := 0; round < 400 && !t.Failed(); round++ {
			// Writes are scattered, or runs that go past the end; some delete a whole stretch.
			batch, size, deletes := map[string][]record.Value{}, 1+random.IntN(1<<random.IntN(11)), []int{0, 0, 0, 30, 100}[random.IntN(5)]
			from, scattered := max(top-random.IntN(2*size), 0), random.IntN(2) == 0
			for i := range size {
				n := (from + i) % keys
				if scattered {
					n = random.IntN(top + 1)
				}
				if top, batch[keyOf(n)] = max(top, n), nil; random.IntN(100) >= deletes {
					batch[keyOf(n)] = []record.Value{record.Int(int64(round)), record.String(strings.Repeat("x", random.IntN(200)))}
				}
			}
			part, err := rows.Open(s, "t")
			must(t, err)
			var change grid.Change
			var written []rows.Row
			for _, key := range slices.Sorted(maps.Keys(batch)) {
				written = append(written, rows.Row{Key: key, Values: batch[key]})
			}
			_, err = part.Write(&change, written, 1, 2)
			must(t, err)
			_, err = g.Commit(t.Context(), 0, change)
			if must(t, err); round%10 == 0 {
				must(t, g.Machine().Sync())
			}

			// The snapshot is from before the commit, whether or not that has reached the disk.
			a, b, c := random.IntN(keys/3), random.IntN(keys/3), random.IntN(keys/3)
			compare(t, part, model, []rows.Range{rows.Only(keyOf(a)), {From: keyOf(a + b + 1), To: keyOf(a + b + c + 2)}})
			if round%5 == 0 {
				compare(t, part, model, rows.Everything)
			}
			for key, values := range batch {
				if delete(model, key); values != nil {
					model[key] = values[0].String() + values[1].String()
				}
			}
			must(t, s.Renew())
		}
		if part, _ := rows.Open(s, "t"); part.Bytes > 4*120*keys {
			t.Errorf("%d rows take %d bytes", len(model), part.Bytes)
		}
	})
}

func compare(t *testing.T, part *rows.Part, model map[string]string, ranges []rows.Range) {
	var want []string
	for _, key := range slices.Sorted(maps.Keys(model)) {
		if slices.ContainsFunc(ranges, func(r rows.Range) bool { return key >= r.From && key < r.To }) {
			want = append(want, key+model[key])
		}
	}
	row := make([]record.Value, 3)
	for _, read := range []func([]rows.Range, []int, []record.Value, func(string) error) error{part.Scan, part.Skim} {
		var got []string
		must(t, read(ranges, rows.All(3), row, func(key string) error {
			got = append(got, key+row[0].String()+row[1].String()+row[2].String())
			return nil
		}))
		if !slices.Equal(got, want) {
			t.Errorf("at version %d, %q has %d rows that differ from the %d wanted", part.Version, ranges, len(got), len(want))
		}
	}
}
