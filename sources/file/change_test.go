package file_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/sources/sourcetest"
)

func TestAFileThatChangesIsNeverReadAsAMix(t *testing.T) {
	const before, after = "id\na1\na2\na3\na4\n", "id\nb1\nb2\nb3\nb4\n"
	for name, c := range map[string]struct {
		change  func(*testing.T, pipeline.Env)
		finish  bool // a reader that is open can finish the old version
		failure string
	}{
		"rewritten": {failure: "a.csv changed after the feed began to read it (it was rewritten)", change: func(t *testing.T, env pipeline.Env) {
			put(t, env, "a.csv", after, longAgo.Add(time.Second))
		}},
		"rewritten with its time kept": {failure: "it was rewritten", change: func(t *testing.T, env pipeline.Env) {
			put(t, env, "a.csv", after, longAgo)
		}},
		"grown": {failure: "it went from 15 to 18 bytes", change: func(t *testing.T, env pipeline.Env) {
			put(t, env, "a.csv", before+"a5\n", longAgo)
		}},
		"replaced": {finish: true, failure: "it was rewritten", change: func(t *testing.T, env pipeline.Env) {
			put(t, env, "new", after, longAgo)
			must(t, os.Rename(filepath.Join(env.FilesRoot, "new"), filepath.Join(env.FilesRoot, "a.csv")))
		}},
		"removed": {finish: true, failure: "a.csv was removed", change: func(t *testing.T, env pipeline.Env) {
			must(t, os.Remove(filepath.Join(env.FilesRoot, "a.csv")))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			env, source := folder(t, "a.csv", before), paged(t, "path: a.csv", 6)
			reader, err := source.Open(t.Context(), env, nil)
			must(t, err)
			defer reader.Close()
			first, err := sourcetest.ReadPage(t.Context(), reader)
			must(t, err)
			c.change(t, env)

			_, err = source.Open(t.Context(), env, first.Next)
			wantFailure(t, err, c.failure)
			second, err := sourcetest.ReadPage(t.Context(), reader)
			if !c.finish {
				wantFailure(t, err, c.failure)
			} else if err != nil || !slices.Equal(second.Records, []string{`{"id":"a3"}`, `{"id":"a4"}`}) {
				t.Errorf("the open reader got %q, %v", second.Records, err)
			}
		})
	}
}

func TestFingerprintFollowsTheFiles(t *testing.T) {
	env, source, seen := folder(t), paged(t, "path: '*.csv'", 100), map[string]bool{}
	for i, name := range []string{"a.csv", "a.csv", "b.csv", ""} {
		fingerprint, err := source.Fingerprint(t.Context(), env)
		if must(t, err); seen[fingerprint] {
			t.Errorf("change %d left the fingerprint as it was", i)
		}
		if seen[fingerprint] = true; name != "" {
			put(t, env, name, "id\n", longAgo.Add(time.Duration(i)*time.Second))
		}
	}
}

// Under synctest the clock is not the file system's, so each write sets the file's time.
func TestWaitsForAFileToBeStill(t *testing.T) {
	for name, c := range map[string]struct {
		keys   string
		ahead  time.Duration // of the file's clock
		pieces []string      // added every 100 ms
		wait   time.Duration
		last   string
	}{
		"an old file":           {ahead: -time.Second, last: "19"},
		"a fresh file":          {wait: 500 * time.Millisecond, last: "19"},
		"a longer min_age":      {keys: ", min_age: 1m", wait: time.Minute, last: "19"},
		"a clock that is ahead": {ahead: time.Hour, wait: 500 * time.Millisecond, last: "19"},
		"a slow writer":         {pieces: []string{"9", "", "", "9", "", "", "9\n"}, wait: 1200 * time.Millisecond, last: "19999"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				env, text, began := folder(t), "id,n\n2,19", time.Now()
				put(t, env, "a.csv", text, began.Add(c.ahead))
				go func() {
					for _, piece := range c.pieces {
						if time.Sleep(100 * time.Millisecond); piece != "" {
							text += piece
							put(t, env, "a.csv", text, time.Now())
						}
					}
				}()
				pages, err := sourcetest.Read(t.Context(), paged(t, "path: a.csv"+c.keys, 100), env, nil)
				if got := pages.Records(); err != nil || !slices.Equal(got, []string{`{"id":"2","n":"` + c.last + `"}`}) || time.Since(began) != c.wait {
					t.Errorf("got %q, %v after %s", got, err, time.Since(began))
				}
			})
		})
	}
}

func TestGivesUpOnAFileThatIsNeverStill(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		env, source, failed := folder(t), paged(t, "path: a.csv", 100), make(chan error)
		put(t, env, "a.csv", "id\n", time.Now())
		go func() {
			_, err := sourcetest.Read(t.Context(), source, env, nil)
			failed <- err
		}()
		for {
			select {
			case err := <-failed:
				wantFailure(t, err, "a.csv is still being written: in 10s it was never still for 500ms")
				return
			case <-time.After(130 * time.Millisecond):
				put(t, env, "a.csv", "id\n", time.Now())
			}
		}
	})
}
