package feeds

import (
	"context"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/pipeline/record"
)

// hugePage is a source of one page that is too big for one command. Each chunk
// is a record and a violation. The first try is longer than the second, and fails.
type hugePage struct{ tries atomic.Int32 }

func (*hugePage) ReadAhead() bool                                           { return true }
func (*hugePage) Close() error                                              { return nil }
func (*hugePage) Fingerprint(context.Context, pipeline.Env) (string, error) { return "", nil }

func (h *hugePage) Open(context.Context, pipeline.Env, pipeline.Cursor) (pipeline.Reader, error) {
	return h, nil
}

func (h *hugePage) Page(_ context.Context, emit func(pipeline.Chunk) error) (pipeline.Page, error) {
	chunks, failure := 5, error(nil)
	if h.tries.Add(1) == 1 {
		chunks, failure = 9, pipeline.Permanentf("cut short")
	}
	schema := record.NewSchema("id", "noise")
	for i := range int64(chunks) {
		err := emit(pipeline.Chunk{Parse: func(b *record.Block) error {
			noise := make([]byte, stageBytes/2)
			_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
			copy(b.Add(schema, i+1), []record.Value{record.Int(i + 1), record.Bytes(noise)})
			b.Reject(i+1, "torn", []byte(`"x"`))
			return nil
		}})
		if err != nil {
			return pipeline.Page{}, err
		}
	}
	return pipeline.Page{}, failure
}

func TestStagedBlocksCountOnlyOnceTheirPageCommits(t *testing.T) {
	t.Parallel()
	source := &hugePage{}
	huge := pipeline.DeclareSource("huge", "One big page.", func(*struct{}, pipeline.At) (pipeline.Source, error) { return source, nil })
	c := startCluster(t, 1, func(cfg *Config) {
		cfg.Connectors = pipeline.NewRegistry(append(cfg.Connectors.Connectors(true), huge)...)
	})
	id := c.run("source: {huge: {}}", toSink)
	equal(t, "counts", c.ends(id, "failed", "cut short").Records, api.RecordCounts{})
	equal(t, "more staged than the next try has", len(c.stored(feedID(id).blocksPrefix())) > 5, true)
	equal(t, "delivered", c.sink.received(), "")
	equal(t, "violations", len(c.violations(id, 100)), 0)

	c.retry(id, api.FeedRetry{})
	equal(t, "counts", c.ends(id, "succeeded").Records, api.RecordCounts{Read: 10, Rejected: 5, Delivered: 5})
	equal(t, "lines", strings.Count(c.sink.received(), "\n"), 5)
	equal(t, "packs", len(c.stored(feedID(id).violationsPrefix(0))), 5)
	c.holdsNoBlocks(id)
}

func TestAFileOfManyPagesArrivesInOrder(t *testing.T) {
	t.Parallel()
	const rows = 800_000
	c := startCluster(t, 1)
	c.write("in.csv", csvOf(rows))
	f := c.ends(c.run(fromCSV, toFile), "succeeded")
	equal(t, "output", c.read("out.jsonl"), linesOf(rows))
	equal(t, "several pages", f.Pages > 1, true)
	equal(t, "requests", f.Requests, 0)
	size := int64(len(c.read("in.csv")))
	equal(t, "progress", *f.Progress, api.Progress{Done: size, Total: size})
}

func TestEachRecordIsCountedOnceOverSeveralTargets(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1)
	c.write("in.csv", csvOf(10)+"eleven\n")
	f := c.ends(c.run(fromCSV, "steps: [{filter: id != 1}]", "targets:",
		"- {sink: {}, steps: [{filter: id > 100}]}",
		"- {file: {path: out.jsonl}, steps: [{filter: id != 2}, {validate: {name: small, rule: id < 9}}]}",
	), "succeeded")
	equal(t, "counts", f.Records, api.RecordCounts{Read: 11, Filtered: 2, Rejected: 3, Delivered: 6})
	equal(t, "the sink's", f.Targets[0].Records, api.RecordCounts{Read: 9, Filtered: 9})
	equal(t, "the file's", f.Targets[1].Records, api.RecordCounts{Read: 9, Filtered: 1, Rejected: 2, Delivered: 6})
}
