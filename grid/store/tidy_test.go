package store

import (
	"fmt"
	"log/slog"
	"path/filepath"
	"testing"
)

// Badger's collector writes back any value whose version is still in the tree,
// even below a deletion, which a later compaction may then drop.
func TestReclaimBringsNoDeletedKeyBack(t *testing.T) {
	db, err := Open(t.TempDir(), slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	fill := func(prefix string, keys, size int) {
		t.Helper()
		pending, value := transaction{db: db}, make([]byte, size)
		for i := range keys {
			w := write{fmt.Appendf(nil, "%s%05d", prefix, i), value}
			check(pending.add(w.cost(), w))
		}
		check(pending.flush())
	}

	// The first value log file is mostly dead, and the tree large enough for two levels.
	fill("deleted", 1, valueThreshold)
	fill("kept", 1, valueThreshold)
	fill("dead", valueLogFileSize>>20+1, 1<<20)
	fill("small", 8000, valueThreshold-1)
	fill("dead", valueLogFileSize>>20+1, 0)
	check(db.compact())

	fill("deleted", 1, 0)
	check(db.reclaim(t.Context()))
	if logs, _ := filepath.Glob(filepath.Join(db.badger.Opts().Dir, "000001.vlog")); len(logs) > 0 {
		t.Fatal("the first value log file was not rewritten")
	}
	check(db.badger.Flatten(1))
	for key, size := range map[string]int{"deleted00000": 0, "kept00000": valueThreshold} {
		if value, err := db.get([]byte(key)); err != nil || len(value) != size {
			t.Errorf("%s has %d bytes (error %v), want %d", key, len(value), err, size)
		}
	}
}

func TestReclaimBesideWrites(t *testing.T) {
	db, err := Open(t.TempDir(), slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	const rounds = 150
	key := func(i int) []byte { return fmt.Appendf(nil, "k%04d", i) }
	written := make(chan error, 1)
	go func() {
		var err error
		for i, value := 1, make([]byte, 1<<20); i <= rounds && err == nil; i++ {
			err = db.commit([]write{{key(i), value}, {key: key(i - 1)}})
		}
		written <- err
	}()
	for last := false; !last; {
		last = len(written) > 0
		if err := db.reclaim(t.Context()); err != nil {
			t.Error(err)
			break
		}
	}
	if err := <-written; err != nil {
		t.Fatal(err)
	}
	for i := range rounds + 1 {
		if value, err := db.get(key(i)); err != nil || (value != nil) != (i == rounds) {
			t.Errorf("key %d has %d bytes (error %v)", i, len(value), err)
		}
	}
}

func TestReclaimCutShortByACrashIsEndedAtTheNextStart(t *testing.T) {
	dir := t.TempDir()
	db, _ := open(t, dir)
	check(t, db.commit([]write{{reclaimingKey, reclaimingKey}}))
	check(t, db.Close())

	db, _ = open(t, dir)
	if !db.keepsVersions {
		t.Fatal("deletions may be discarded before they have met what was written back")
	}
	check(t, db.Tidy(t.Context(), false))
	if mark, err := db.get(reclaimingKey); db.keepsVersions || mark != nil || err != nil {
		t.Fatalf("the reclaim has not ended (error %v)", err)
	}
}
