package store

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const tableKeys = 3000

// addTable writes many keys, and closes the store so that they form a table.
func addTable(t *testing.T, dir, value string) {
	t.Helper()
	db, stored := open(t, dir)
	space := stored[0].Space
	if space == nil {
		space = db.Create(0)
	}
	for i := range tableKeys {
		space.Put(fmt.Sprint("key", i), []byte(value))
	}
	flush(t, space, value)
	check(t, db.Close())
}

func flip(t *testing.T, path string, at int64) {
	t.Helper()
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	check(t, err)
	b := []byte{0}
	_, err = file.ReadAt(b, at)
	check(t, err)
	_, err = file.WriteAt([]byte{^b[0]}, at)
	check(t, errors.Join(err, file.Close()))
}

func wantDamage(t *testing.T, err error, path string) {
	t.Helper()
	if !errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), path) {
		t.Fatalf("got %v, want damage in %s", err, path)
	}
}

func reopen(dir string) error {
	db, err := Open(dir, nil, slog.New(slog.DiscardHandler))
	if err == nil {
		return db.Close()
	}
	return err
}

// killed returns a copy of an open store's folder, which is what a kill would leave.
func killed(t *testing.T, dir string) string {
	left := t.TempDir()
	check(t, os.CopyFS(left, os.DirFS(dir)))
	return left
}

func TestEveryByteOfATableIsChecked(t *testing.T) {
	dir := t.TempDir()
	db, _ := open(t, dir)
	flush(t, db.Create(0), "head")
	check(t, db.Close())
	path := filepath.Join(dir, "000001.sst")
	info, err := os.Stat(path)
	check(t, err)
	for at := range info.Size() {
		flip(t, path, at)
		wantDamage(t, reopen(dir), path)
		flip(t, path, at)
	}
	check(t, reopen(dir))
}

func TestATableThatGoesBadWhileOpenNeverShowsOlderValues(t *testing.T) {
	for name, use := range map[string]func(*Space) error{
		"get":        func(s *Space) error { _, err := s.Get("key0"); return err },
		"frozen get": func(s *Space) error { f := s.Freeze(); defer f.Release(); _, err := f.Get("key0"); return err },
		"scan":       func(s *Space) error { return s.Scan("", "", true, func(string, []byte) bool { return true }) },
		"compaction": func(s *Space) error { return errors.Join(s.db.compact(), s.db.Err()) },
		"scrub":      func(s *Space) error { return errors.Join(s.db.scrub(), s.db.scrub()) },
		"snapshot": func(s *Space) error {
			_, stream, err := s.Snapshot()
			if err != nil {
				return err
			}
			defer stream.Close()
			_, err = io.Copy(io.Discard, stream)
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			addTable(t, dir, "old")
			addTable(t, dir, "new")
			db, stored := open(t, dir)
			path := filepath.Join(dir, "000002.sst")
			flip(t, path, 20)
			wantDamage(t, use(stored[0].Space), path)
			<-db.Damaged()
			wantDamage(t, db.Drop(0), path)
			check(t, db.Close())
			wantDamage(t, reopen(dir), path)
		})
	}
}

func TestWritesMissingBelowLaterOnesAreNoticed(t *testing.T) {
	dir := t.TempDir()
	addTable(t, dir, "first")
	manifest, err := os.Stat(filepath.Join(dir, "MANIFEST"))
	check(t, err)
	addTable(t, dir, "second")
	_, stored := open(t, dir)
	flush(t, stored[0].Space, "third")
	for _, c := range []struct {
		file   string
		damage func(path string) error
	}{
		{"000001.sst", os.Remove},
		{"000002.sst", os.Remove},
		{"MANIFEST", os.Remove},
		{"MANIFEST", func(path string) error { return os.Truncate(path, manifest.Size()) }},
	} {
		left := killed(t, dir)
		path := filepath.Join(left, c.file)
		check(t, c.damage(path))
		wantDamage(t, reopen(left), path)
		wantDamage(t, reopen(left), path)
	}
}

func TestAPowerCutDuringAFlushLosesNothing(t *testing.T) {
	dir := t.TempDir()
	addTable(t, dir, "first")
	db, stored := open(t, dir)
	stored[0].Space.Put("key0", []byte("second"))
	flush(t, stored[0].Space, "second")
	before := killed(t, dir)
	check(t, db.Close())
	listed, err := os.ReadFile(filepath.Join(dir, "MANIFEST"))
	check(t, err)
	for name, manifest := range map[string][]byte{
		"the table is listed, but its name is lost": listed,
		"the entry is torn":                         append(listed[:len(listed)-3:len(listed)-3], 0xff, 0xff, 0xff),
	} {
		t.Run(name, func(t *testing.T) {
			left := killed(t, before)
			check(t, os.WriteFile(filepath.Join(left, "MANIFEST"), manifest, 0o600))
			_, stored := open(t, left)
			if all := contents(t, stored[0].Space); len(all) != tableKeys || all["key0"] != "second" || all["key1"] != "first" {
				t.Fatalf("%d keys are left, and the first is %q", len(all), all["key0"])
			}
		})
	}
}
