package feeds

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/grid"
	"github.com/gridnode/gridnode/pipeline"
)

const onlyFirst = "steps: [{validate: id == 1}]"

// rejecting runs a pipeline over a CSV file to its successful end.
func (c *cluster) rejecting(csv string, lines ...string) string {
	c.t.Helper()
	c.write("in.csv", csv)
	return c.ends(c.run(lines...), api.Succeeded).ID
}

func (c *cluster) export(id, format string) string {
	var out bytes.Buffer
	if err := must(c.service().Export(c.ctx(), id, format))(&out); err != nil {
		c.t.Fatal(err)
	}
	return out.String()
}

// tryReplay replays all violations or, given a format and a text, those of a corrected export.
func (c *cluster) tryReplay(id string, file ...string) (replay api.Feed, err error) {
	var req ReplayRequest
	if len(file) > 0 {
		if req.Corrections, err = ReadCorrections([]byte(file[1]), file[0], ""); err != nil {
			return replay, err
		}
	}
	return c.service().Replay(c.ctx(), id, req)
}

func (c *cluster) replay(id string, file ...string) api.Feed {
	c.t.Helper()
	return c.ends(must(c.tryReplay(id, file...)).ID, api.Succeeded)
}

func (c *cluster) refusesReplay(want, id string, file ...string) {
	c.t.Helper()
	if _, err := c.tryReplay(id, file...); err == nil || !strings.Contains(err.Error(), want) {
		c.t.Errorf("the replay gave %v, want %q", err, want)
	}
}

// left lists the records of a feed's violations, and checks its count of them.
func (c *cluster) left(id string) (records string) {
	c.t.Helper()
	items, _, err := c.service().Violations(c.ctx(), id, "", 1000)
	if err != nil {
		c.t.Fatal(err)
	}
	for _, v := range items {
		records += string(v.Record)
	}
	var counted int64
	for _, rule := range c.feed(id).Violations {
		counted += rule.Count
	}
	equal(c.t, "violations counted", counted, int64(len(items)))
	return records
}

func TestAReplayTakesTheNewestVersionAndWipesNothing(t *testing.T) {
	c := startCluster(t, 1)
	id := c.rejecting(csvOf(3), fromCSV, onlyFirst, toBoth)
	c.apply(fromCSV, "steps: [{validate: id < 3}]", toBoth)

	replay := c.replay(id)
	equal(t, "the replay", fmt.Sprint(replay.ReplayOf, replay.Version, replay.Records), fmt.Sprint(id, 2, api.RecordCounts{Read: 2, Rejected: 1, Delivered: 1}))
	equal(t, "the sink", c.sink.received(), linesOf(2))
	equal(t, "the first file", c.read("out.jsonl"), linesOf(1))
	equal(t, "the replay's file", c.read("out.replay-"+replay.ID+".jsonl"), "{\"id\":2}\n")
	equal(t, "left in the origin", c.left(id), "")
	equal(t, "rejected again", c.left(replay.ID), `{"id":"3"}`)
	again, _, _ := c.service().Violations(c.ctx(), replay.ID, "", 1)
	equal(t, "its position", again[0].Position, api.Position{File: "in.csv", Page: 1, Row: 4})
	c.refusesReplay("no violations", id)
	c.vanishes(feedID(id).prefix() + "replay/")
}

func TestAReplayGoesOnlyToTheTargetThatLacksTheRecord(t *testing.T) {
	c := startCluster(t, 1)
	const file = "{file: {path: out.jsonl}"
	id := c.rejecting(csvOf(2), fromCSV, "targets: [{sink: {}}, "+file+", "+onlyFirst+"}]")

	c.apply(fromCSV, "targets: [{file: {path: other.jsonl}}, {sink: {}}]")
	c.refusesReplay("not clear which target", id)

	c.apply(fromCSV, "steps: [{validate: id == 1}]", "targets: ["+file+"}, {sink: {}}]")
	rejectedAgain := c.replay(id)
	c.apply(fromCSV, "targets: [{sink: {}}, "+file+"}]")
	replay := c.replay(rejectedAgain.ID)
	equal(t, "the sink", c.sink.received(), linesOf(2))
	equal(t, "the replay's file", c.read("out.replay-"+replay.ID+".jsonl"), "{\"id\":2}\n")
}

func TestWhatATargetRefusedIsNotTakenThroughTheStepsTwice(t *testing.T) {
	c := startCluster(t, 1)
	c.sink.refuses = "{\"id\":20}\n"
	id := c.rejecting(csvOf(2), fromCSV, "steps: [{set: {id: id * 10}}]", toSink)
	c.replay(id, "csv", strings.Replace(c.export(id, "csv"), ",20\n", ",21\n", 1))
	equal(t, "the sink", c.sink.received(), "{\"id\":10}\n{\"id\":21}\n")
}

func TestAnExportComesBackUnchanged(t *testing.T) {
	const input = "id;price;note;violation_id\n1;2,50;a;\n2;1.200;=1+1;x\n3;7;'=2;\n4;7;\"-a\r\nb; é \";007\n"
	const from = "source: {file: {path: in.csv, min_age: 0s}}\nschema: {id: int, price: decimal}"
	want := `{"id":1,"price":2.50,"note":"a","violation_id":""}
{"id":2,"price":1200,"note":"=1+1","violation_id":"x"}
{"id":3,"price":7,"note":"=2","violation_id":""}
{"id":4,"price":7,"note":"-a\r\nb; é ","violation_id":"007"}
`
	for _, format := range []string{"csv", "xlsx", "jsonl"} {
		t.Run(format, func(t *testing.T) {
			c := startCluster(t, 1)
			id := c.rejecting(input, from, onlyFirst, toSink)
			exported := c.export(id, format)
			if format == "csv" && !strings.Contains(exported, "-1,in.csv,1,3,id == 1,id,id == 1 is false: id is 2,2,1.200,'=1+1,x\n") {
				t.Errorf("the export is\n%s", exported)
			}
			c.apply(from, toSink)
			c.replay(id, format, exported)
			equal(t, "the sink", c.sink.received(), want)
		})
	}
}

func TestACorrectedExportAsASpreadsheetSavesIt(t *testing.T) {
	c := startCluster(t, 1)
	id := c.rejecting("id,note\n1,a\ntwo,=1+1\nthree,c\n4,d,surplus\n5,e,surplus\n", fromCSV, toSink)
	saved := func(rows ...string) string {
		text := "\uFEFFViolation_ID;violation_reason;ID;note;column_3\r\n"
		for _, row := range rows {
			text += id + "-0000000001-" + row + "\r\n"
		}
		return text
	}
	c.refusesReplay("row 3: it has the same violation_id as row 2", id, "csv", saved("1;;2;;", "1;;3;;"))
	c.refusesReplay("cannot add records", id, "csv", saved("x;;2;;"))
	c.refusesReplay("no rows", id, "csv", saved())
	c.refusesReplay("violation_id", id, "csv", "id,note\n2,b\n")
	c.refusesReplay("violations of feed 0000", id, "csv", strings.ReplaceAll(saved("1;;2;;"), id, strings.Repeat("0", 22)))

	first := saved("3;;4;d, surplus;", "1;whatever;2;'=1+1;", "4;;5;e;surplus")
	replay := c.replay(id, "csv", first)
	equal(t, "left in the origin", c.left(id), `{"id":"three","note":"c"}`)
	equal(t, "a malformed row that was not edited", c.left(replay.ID), `{"id":"5","note":"e","column_3":"surplus"}`)
	c.refusesReplay("none of these", id, "csv", first)

	replay = c.replay(id, "csv", saved("1;;2;again;", "2;;3;c;"))
	equal(t, "warnings", len(replay.Warnings), 1)
	equal(t, "the sink", c.sink.received(), `{"id":1,"note":"a"}
{"id":2,"note":"=1+1"}
{"id":4,"note":"d, surplus"}
{"id":3,"note":"c"}
`)
}

func TestCorrectionsKeepTheTypesOfJSON(t *testing.T) {
	c := startCluster(t, 1)
	c.write("in.jsonl", `{"id":1}`+"\n"+`{"id":2,"n":1.50,"s":"7","ok":true,"o":{"a":[1]},"none":null}`+"\n{\"id\":1,broken\n")
	id := c.ends(c.run("source: {file: {path: in.jsonl, min_age: 0s}}", onlyFirst, toSink), api.Succeeded).ID
	c.replay(id, "csv", strings.NewReplacer(",2,1.50,7,true,", ",1,1.50,8,TRUE,", "[1]", "[2]", `""id"":1,broken"`, `""id"":1}"`).Replace(c.export(id, "csv")))
	equal(t, "the sink", c.sink.received(), `{"id":1}
{"id":1,"n":1.50,"s":"8","ok":true,"o":{"a":[2]},"none":null}
{"id":1}
`)
}

func TestReplaysAtOnceAndACrashDeliverEachViolationOnce(t *testing.T) {
	const records = 20_000
	c := startCluster(t, 3)
	id := c.rejecting(csvOf(records), fromCSV, onlyFirst, toSink)
	c.apply(fromCSV, toSink)
	c.sink.fail(errors.New("down"))

	var calls sync.WaitGroup
	replays := make(chan api.Feed, 3)
	for node := range 3 {
		calls.Go(func() {
			if replay, err := c.node(node).Replay(c.ctx(), id, ReplayRequest{IdempotencyKey: fmt.Sprint(node)}); err == nil {
				replays <- replay
			} else if !errors.Is(err, grid.ErrState) {
				t.Error(err)
			}
		})
	}
	calls.Wait()
	equal(t, "replays", len(replays), 1)
	replay := c.until((<-replays).ID, func(f api.Feed) bool { return f.Pages > 0 })
	if _, err := c.service().Dismiss(c.ctx(), id); !errors.Is(err, grid.ErrState) {
		t.Errorf("a dismissal during the replay gave %v", err)
	}
	for node := range 3 {
		if c.Node(node).Self().Name == replay.Node {
			c.crash(node)
			break
		}
	}
	c.sink.fail(nil)
	c.ends(replay.ID, api.Succeeded)
	equal(t, "the sink", c.sink.received(), linesOf(records))
	equal(t, "left", c.left(id), "")
}

func TestAReplayWithTheSameKeyIsTheFirst(t *testing.T) {
	c := startCluster(t, 1)
	id := c.rejecting(csvOf(2), fromCSV, onlyFirst, toSink)
	replay := func() string { return must(c.service().Replay(c.ctx(), id, ReplayRequest{IdempotencyKey: "k"})).ID }
	equal(t, "the repeat", c.ends(replay(), api.Succeeded).ID, replay())
}

func TestACancelledReplayGivesItsViolationsBack(t *testing.T) {
	c := startCluster(t, 1)
	id := c.rejecting(csvOf(3), fromCSV, onlyFirst, toSink)
	c.apply(fromCSV, "steps: [{validate: id < 3}]", toSink)
	c.sink.fail(pipeline.Permanentf("broken"))
	failed := c.ends(must(c.tryReplay(id)).ID, api.Failed)
	c.refusesReplay("retry or cancel", id)
	c.refusesReplay("still has these violations", failed.ID)

	must(c.service().Cancel(c.ctx(), failed.ID))
	equal(t, "left in the origin", c.left(id), `{"id":"2"}{"id":"3"}`)
	equal(t, "left in the replay", c.left(failed.ID), "")
	c.sink.fail(nil)
	c.refusesReplay("could write twice", id)
	c.ends(must(c.service().Replay(c.ctx(), id, ReplayRequest{Force: true})).ID, api.Succeeded)
	equal(t, "the sink", c.sink.received(), linesOf(2))
}

func TestAFailedReplayThatWroteNothingMakesWayForTheNext(t *testing.T) {
	c := startCluster(t, 1)
	id := c.rejecting(csvOf(3), fromCSV, onlyFirst, toFile)
	c.apply(fromCSV, "steps: [{validate: id < 3}]", toFile, "limits: {max_violations: 0}")
	failed := c.ends(must(c.tryReplay(id)).ID, api.Failed)
	c.apply(fromCSV, toFile)
	replay := c.replay(id)
	c.ends(failed.ID, api.Cancelled)
	equal(t, "the files", c.files(), "in.csv out.jsonl out.replay-"+replay.ID+".jsonl")
	equal(t, "delivered", replay.Records.Delivered, 2)
}

func TestAFailedFeedCanBeReplayedAndThenResumed(t *testing.T) {
	c := startCluster(t, 1)
	c.write("in.csv", csvOf(2))
	id := c.ends(c.run(fromCSV, onlyFirst, toSink, "limits: {max_violations: 0}"), api.Failed).ID
	c.apply(fromCSV, toSink)
	c.replay(id)
	c.retry(id, api.FeedRetry{})
	c.ends(id, api.Succeeded)
	equal(t, "the sink", c.sink.received(), linesOf(2))
}

func TestRetentionStartsWhenTheLastViolationIsReplayed(t *testing.T) {
	c := startClusterWith(t, 1, grid.Config{Retention: 50 * time.Millisecond})
	id := c.rejecting(csvOf(2), fromCSV, onlyFirst, toFile)
	if err := os.Remove(filepath.Join(c.root, "in.csv")); err != nil {
		t.Fatal(err)
	}
	c.apply(fromCSV, toFile)
	_, err := c.tryReplay(id)
	if err != nil && !errors.Is(err, grid.ErrNotFound) { // the replay itself may be gone by then
		t.Fatal(err)
	}
	c.vanishes("feed/")
}

// An export has commas whatever the source had, so it cannot say what 1.200 means.
func TestACorrectedNumberIsNotReadByTheExportsMark(t *testing.T) {
	const from = "source: {file: {path: in.csv, min_age: 0s}}\nschema: {id: int, price: decimal}"
	c := startCluster(t, 1)
	id := c.rejecting("id;price\n1;3,50\n2;1.200;surplus\n3;1.3oo\n4;2,5o\n5\n", from, toSink)
	edits := strings.NewReplacer(",surplus\n", ",\n", ",1.3oo,", ",1.300,", `,"2,5o",`, ",2.50,", ",5,,\n", ",5,1.400,\n")
	replay := c.replay(id, "csv", edits.Replace(c.export(id, "csv")))
	equal(t, "the sink", c.sink.received(), `{"id":1,"price":3.50}
{"id":2,"price":1200}
{"id":4,"price":2.50}
`)
	equal(t, "ambiguous", c.left(replay.ID), `{"id":"3","price":"1.300"}{"id":"5","price":"1.400"}`)

	id = c.rejecting("id,price\n6,1.250,surplus\n7,1.3oo\n", from, toSink)
	equal(t, "from a file with commas", c.replay(id, "csv", edits.Replace(c.export(id, "csv"))).Records.Delivered, 2)
}

func TestReplayOfAPush(t *testing.T) {
	c := startCluster(t, 1)
	c.apply("source: {push: {}}", "schema: {id: int}", toSink)
	id := c.ends(must(c.push("", "csv", strings.NewReader("id\n1\ntwo\nthree\n"))).ID, api.Succeeded).ID
	first := c.replay(id, "csv", strings.Replace(c.export(id, "csv"), ",two\n", ",2\n", 1))
	c.replay(first.ID, "csv", strings.Replace(c.export(first.ID, "csv"), ",three\n", ",3\n", 1))
	c.ends(must(c.push("", "csv", strings.NewReader("id\n4\n"))).ID, api.Succeeded)
	equal(t, "the sink", c.sink.received(), linesOf(4))
	equal(t, "left", c.left(id)+c.left(first.ID), "")
}

func TestReplayOfASplitFeed(t *testing.T) {
	const from = "source: {file: {path: in.csv, min_age: 0s, split: 4}}\nschema: {id: int}"
	c := startCluster(t, 1)
	id := c.rejecting(csvOf(200), from, onlyFirst, toFile)
	c.apply(from, toFile)
	lines := strings.SplitAfter(c.export(id, "csv"), "\n")
	some := c.replay(id, "csv", strings.Join(lines[:120], ""))
	rest := c.replay(id)
	equal(t, "the files", c.read("out.jsonl")+c.read("out.replay-"+some.ID+".jsonl")+c.read("out.replay-"+rest.ID+".jsonl"), linesOf(200))
	c.refusesReplay("no violations", id)
}

func TestARecordAtTheNestingLimitHidesNoOtherViolation(t *testing.T) {
	c := startCluster(t, 1)
	c.write("in.jsonl", `{"id":2,"a":`+strings.Repeat("[", 9999)+strings.Repeat("]", 9999)+"}\n{\"id\":3}\n")
	id := c.ends(c.run("source: {file: {path: in.jsonl, min_age: 0s}}", onlyFirst, toSink), api.Succeeded).ID
	equal(t, "exported", strings.Count(c.export(id, "jsonl"), "\n"), 2)
	equal(t, "replayed", c.replay(id).Records.Read, 2)
}
