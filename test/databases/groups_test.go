package databases

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/pipeline/record"
	sqltarget "github.com/gridnode/gridnode/targets/sql"
	"github.com/gridnode/gridnode/targets/targettest"
	"github.com/gridnode/gridnode/test/harness"
)

const (
	lineSteps = "steps: [{explode: {field: lines, as: line}}, {filter: line != 'skip'}, {validate: line != 'bad'}, " +
		"{filter: 'id != 9 || day == 1'}, {set: {order_id: id, sku: line}}, {select: [order_id, day, sku]}]"
	allLines = "SELECT order_id, sku FROM l ORDER BY order_id, sku"
)

func order(id, day int, lines string) string {
	return fmt.Sprintf(`{"id":%d,"day":%d,"lines":%s}`, id, day, lines)
}

// exploded takes blocks of orders through the gate, and returns the feed of the first target.
func (d *database) exploded(keys, siblings string, blocks ...[]string) targettest.Feed {
	d.t.Helper()
	none := pipeline.DeclareSource("none", "", func(*struct{}, pipeline.At) (pipeline.Source, error) { return struct{ pipeline.Source }{}, nil })
	text := fmt.Sprintf("name: t\nsource: {none: {}}\ntargets: [{%s, %s}, %s]", d.yaml("table: l, "+keys), lineSteps, siblings)
	definition, err := pipeline.Parse("t.yaml", []byte(text), pipeline.NewRegistry(sqltarget.Connector(d.pool), none))
	harness.Must(d.t, err)
	feed := targettest.Feed{Target: definition.Targets[0].Target, Env: newEnv()}
	harness.Must(d.t, definition.NewGate(pipeline.NewPool(0), feed.Env).Run(d.t.Context(), func(_ context.Context, emit func(pipeline.Chunk) error) error {
		for _, orders := range blocks {
			if err := emit(pipeline.Chunk{Parse: func(b *record.Block) error { b.Records = block(orders...).Records; return nil }}); err != nil {
				return err
			}
		}
		return nil
	}, func(r *pipeline.Result) error {
		if out := r.Outputs[0]; out.Data != nil {
			feed.Blocks = append(feed.Blocks, pipeline.Encoded{Seq: uint64(len(feed.Blocks) + 1), Records: out.Records, Data: out.Data})
		}
		return nil
	}))
	return feed
}

func TestALaterCopyOfARecordReplacesItsRows(t *testing.T) {
	on(t, func(t *testing.T, d *database) {
		for _, keys := range []string{"replace_by: order_id", "replace_by: [day, order_id], key: [order_id, sku]"} {
			for batch := 1; batch <= 4; batch++ {
				d.exec("DROP TABLE IF EXISTS l")
				feed := d.exploded(keys, "",
					[]string{order(4, 1, `[]`)},
					[]string{order(1, 1, `["x"]`), order(2, 1, `["a"]`), order(1, 1, `["x","z"]`), order(3, 1, `["c"]`), order(5, 1, `["e"]`)},
					[]string{order(3, 1, `null`)},
					[]string{order(2, 1, `["b"]`), order(4, 1, `["d"]`), order(5, 1, `["f","bad"]`)})
				for feed.Batch = batch; !feed.Finished; feed = feed.Moved().Advance(t, 1) {
					feed.Advance(t, 1) // and crashes before it commits
				}
				d.expect(allLines, "1|x 1|z 2|b 4|d 5|e")
				same(t, d.stagingTables())
			}
		}
	})
}

func TestARecordWithoutItemsEmptiesItsGroup(t *testing.T) {
	on(t, func(t *testing.T, d *database) {
		const keys = "replace_by: order_id"
		d.exploded(keys, "", series(9, func(i int) string { return order(i, 1, `["x"]`) })).Advance(t, -1)
		replay := d.exploded(keys, "", []string{order(6, 1, `[]`)}, []string{order(7, 1, `["y"]`), order(7, 1, `["z"]`)})
		replay.Env.Replay = true
		replay.Advance(t, -1)
		d.exploded(keys, "", []string{
			order(1, 1, `[]`), order(2, 1, `null`), order(3, 1, `["skip"]`), order(4, 1, `["bad"]`), `{"id":5,"day":1}`, order(9, 2, `[]`),
			`{"id":null,"day":1,"lines":[]}`,
		}).Advance(t, -1)
		d.expect(allLines, "4|x 5|x 6|x 7|x 7|y 7|z 8|x 9|x")
	})
}

func TestRecordsThatShareAGroupKeepTheirRows(t *testing.T) {
	on(t, func(t *testing.T, d *database) {
		for _, c := range [][2]string{
			{"replace_by: day", ""},
			{"replace_by: day", "{" + d.yaml("table: days, key: day") + ", steps: [{select: [day]}]}"},
			{"replace_by: sku", ""},
			{"replace_by: [order_id, sku]", ""},
			{"replace_by: order_id", "{" + d.yaml("table: o, key: [id, day]") + "}"},
		} {
			d.exec("DROP TABLE IF EXISTS l")
			d.exploded(c[0], c[1], []string{order(1, 1, `["x"]`), order(2, 1, `["x"]`)}, []string{order(1, 2, `["y"]`), order(2, 1, `[]`)}).Advance(t, -1)
			d.expect(allLines, "1|x 1|y 2|x")
		}
	})
}

func TestOrderLinesFollowTheirOrders(t *testing.T) {
	on(t, func(t *testing.T, d *database) {
		folder := t.TempDir()
		run := func(orders string) harness.Feed {
			text := fmt.Sprintf("name: orders\nsource: {file: {path: in.jsonl}}\ntargets:\n- {%s, steps: [{drop: [lines]}]}\n- {%s, steps: %s}\n",
				d.yaml("table: o, key: [number]"), d.yaml("table: l, replace_by: [order_id]"),
				"[{explode: {field: lines, as: line}}, {set: {order_id: number, sku: line.sku}}, {select: [order_id, sku]}]")
			harness.Must(t, os.WriteFile(filepath.Join(folder, "p.yaml"), []byte(text), 0o644))
			harness.Must(t, os.WriteFile(filepath.Join(folder, "in.jsonl"), []byte(orders), 0o644))
			return runFeed(t, filepath.Join(folder, "p.yaml"))
		}
		run(`{"number":1,"lines":[{"sku":"x"}]}
{"number":2,"lines":[{"sku":"y"}]}
{"number":1,"lines":[{"sku":"x"},{"sku":"z"}]}`)
		d.expect(allLines, "1|x 1|z 2|y")
		run(`{"number":1,"lines":[]}`)
		d.expect(allLines, "2|y")
	})
}
