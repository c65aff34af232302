package file_test

import (
	"os"
	"testing"

	"github.com/gridnode/gridnode/connect/httpclient"
	"github.com/gridnode/gridnode/targets/file"
	"github.com/gridnode/gridnode/targets/targettest"
)

func TestAReplayWritesAFileOfItsOwn(t *testing.T) {
	for path, want := range map[string]string{
		"out.jsonl":            "out.replay-1.jsonl",
		"out.jsonl.gz":         "out.replay-1.jsonl.gz",
		"out-${feed.id}.jsonl": "out-1.jsonl",
		"out-${part}.jsonl":    "out-replay.replay-1.jsonl",
	} {
		f := targettest.Feed{Target: targettest.Target(t, file.Connector(httpclient.New(nil)), `file: {path: "`+path+`"}`), Env: targettest.Env(t)}
		f.Env.Replay, f.Blocks = true, append(f.Blocks, targettest.Encode(t, f.Target, 1, `{"id":1}`))
		f.Advance(t, -1)
		if entries, err := os.ReadDir(f.Env.FilesRoot); err != nil || len(entries) != 1 || entries[0].Name() != want {
			t.Errorf("a replay into %s wrote %v (%v), want %s", path, entries, err, want)
		}
	}
}
