package engine

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/gridnode/gridnode/pipeline/record"
)

func TestALongQueryWorksOnlyInItsTurn(t *testing.T) {
	for name, test := range map[string]struct {
		rows int
		each time.Duration
	}{"many rows": {20 * rowsPerTurn, 0}, "slow rows": {rowsPerTurn / 2, time.Millisecond}} {
		synctest.Test(t, func(t *testing.T) {
			rt, table := NewRuntime(t.TempDir(), Limits{}), &Table{Name: "t", Columns: []Column{{Name: "n", Kind: record.KindInt}}}
			script, err := Parse("SELECT n FROM t")
			if err != nil {
				t.Fatal(err)
			}
			q, err := script.Select(&Env{Context: t.Context(), Runtime: rt, Partitions: 1, Table: func(string) (*Table, error) { return table, nil }}, 0)
			if err != nil {
				t.Fatal(err)
			}
			inTurn := 0
			input := func(_ *Source, row []record.Value, visit func() error) (err error) {
				for i := 0; i < test.rows && err == nil; i++ {
					time.Sleep(test.each)
					row[0], inTurn = record.Int(int64(i)), inTurn+len(rt.turns)
					err = visit()
				}
				return err
			}
			_, err = q.Partial(t.Context(), rt, []Input{input}, nil, func([]byte) error {
				if len(rt.turns) > 0 {
					t.Errorf("%s: it keeps its turn while it waits for the caller", name)
				}
				return nil
			})
			if err != nil || inTurn < test.rows*9/10 {
				t.Errorf("%s: %d of %d rows were read in a turn, error %v", name, inTurn, test.rows, err)
			}
		})
	}
}
