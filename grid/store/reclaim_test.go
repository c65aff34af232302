package store

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func shelfFiles(t *testing.T, dir string) (paths []string, size int64) {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(dir, "*"+shelfSuffix))
	check(t, err)
	for _, path := range paths {
		info, err := os.Stat(path)
		check(t, err)
		size += info.Size()
	}
	return paths, size
}

func TestDeletedBlocksGiveTheirRoomBack(t *testing.T) {
	dir := t.TempDir()
	db, _ := open(t, dir)
	space, block := db.Create(0), make([]byte, 8<<20)
	space.Put("kept", bytes.Repeat([]byte("k"), 2*shelveFrom))
	for i := range reclaimBytes/len(block) + 1 {
		space.Put(fmt.Sprint("block", i), block)
		space.Put(fmt.Sprint("block", i-1), nil)
		flush(t, space, "")
	}
	check(t, db.Tidy(t.Context(), false))
	if paths, size := shelfFiles(t, dir); size > 2*int64(len(block)) {
		t.Fatalf("one live block takes %d bytes in %q", size, paths)
	}
	if all := contents(t, space); len(all) != 2 || all["kept"] != strings.Repeat("k", 2*shelveFrom) {
		t.Fatalf("%d keys remain", len(all))
	}
}

func TestFrozenSpaceKeepsItsFilesUntilReleased(t *testing.T) {
	dir := t.TempDir()
	db, _ := open(t, dir)
	space, block := db.Create(0), strings.Repeat("b", 2*smallFile)
	space.Put("block", []byte(block))
	flush(t, space, "")
	frozen := space.Freeze()
	space.Put("block", nil)
	flush(t, space, "")
	check(t, db.Tidy(t.Context(), true))
	if got := contents(t, frozen)["block"]; got != block {
		t.Fatalf("the frozen block has %d bytes", len(got))
	}
	frozen.Release()
	check(t, db.Tidy(t.Context(), false))
	if paths, _ := shelfFiles(t, dir); len(paths) > 0 {
		t.Fatalf("%q remain", paths)
	}
}

func TestReclaimBesideWritesChangesNoValue(t *testing.T) {
	dir := t.TempDir()
	db, _ := open(t, dir)
	space, model := db.Create(0), map[string]string{}
	done, reclaimed := make(chan struct{}), make(chan error)
	go func() {
		for {
			select {
			case <-done:
				close(reclaimed)
				return
			default:
			}
			if err := db.reclaim(t.Context()); err != nil {
				reclaimed <- err
				return
			}
		}
	}()
	random := rand.New(rand.NewPCG(3, 4))
	for step := range 300 {
		for range 8 {
			key := fmt.Sprint("key", random.IntN(40))
			model[key] = strings.Repeat(fmt.Sprint(step), random.IntN(3)*random.IntN(8000))
			space.Put(key, []byte(model[key]))
		}
		maps.DeleteFunc(model, func(_, value string) bool { return value == "" })
		flush(t, space, "")
		if !maps.Equal(contents(t, space), model) {
			t.Errorf("the contents differ after step %d", step)
			break
		}
	}
	close(done)
	check(t, <-reclaimed)
	if db.shelf.lastNumber < 3 {
		t.Errorf("only %d files were written, so little was reclaimed", db.shelf.lastNumber)
	}
	check(t, db.Close())
	if _, stored := open(t, dir); !maps.Equal(contents(t, stored[0].Space), model) {
		t.Error("the contents differ after a restart")
	}
}

func TestRestartsLeaveNoHeapOfSmallFiles(t *testing.T) {
	dir := t.TempDir()
	for i := range 5 {
		db, _ := open(t, dir)
		space := db.Create(i)
		space.Put("key", make([]byte, shelveFrom))
		flush(t, space, "")
		check(t, db.Close())
	}
	db, stored := open(t, dir)
	check(t, db.Tidy(t.Context(), true))
	if paths, size := shelfFiles(t, dir); len(paths) != 1 || size != 5*shelveFrom || len(contents(t, stored[0].Space)["key"]) != shelveFrom {
		t.Fatalf("five values take %d bytes in %q", size, paths)
	}
}

func TestDeletedKeysLeaveTheTree(t *testing.T) {
	db, _ := open(t, t.TempDir())
	space := db.Create(0)
	for _, value := range [][]byte{make([]byte, shelveFrom-1), nil} {
		for i := range 2 * compactFrom {
			space.Put(fmt.Sprint("key", i), value)
		}
		flush(t, space, "")
	}
	check(t, db.Tidy(t.Context(), true))
	if size := db.treeBytes(); size > 1<<20 {
		t.Fatalf("an empty tree takes %d bytes", size)
	}
}

func TestDamagedValueNamesItsFile(t *testing.T) {
	for name, damage := range map[string]func(path string) error{
		"changed": func(path string) error { return os.WriteFile(path, bytes.Repeat([]byte("x"), shelveFrom), 0o600) },
		"cut":     func(path string) error { return os.Truncate(path, 10) },
		"missing": os.Remove,
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			db, _ := open(t, dir)
			space := db.Create(0)
			space.Put("key", make([]byte, shelveFrom))
			flush(t, space, "")
			check(t, db.Close())
			paths, _ := shelfFiles(t, dir)
			check(t, damage(paths[0]))
			_, stored := open(t, dir)
			if _, err := stored[0].Space.Get("key"); !errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), paths[0]) {
				t.Fatalf("the read ended with %v", err)
			}
		})
	}
}

func TestFailedPutsBeginNoFiles(t *testing.T) {
	dir := t.TempDir()
	s, err := openShelf(dir)
	check(t, err)
	defer s.close()
	first, err := s.put([][]byte{[]byte("first")})
	check(t, err)

	file, writable := s.open, s.open.File
	file.File, err = os.Open(writable.Name())
	check(t, err)
	for range 3 {
		if _, err := s.put([][]byte{[]byte("refused")}); err == nil {
			t.Fatal("a put went to another file than the one that refuses it")
		}
	}
	check(t, file.Close())
	file.File = writable

	second, err := s.put([][]byte{[]byte("second")})
	check(t, err)
	for want, at := range map[string]place{"first": first[0], "second": second[0]} {
		if got, err := s.get(at, nil); string(got) != want {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
	if paths, size := shelfFiles(t, dir); len(paths) != 1 || size != int64(len("firstsecond")) {
		t.Errorf("%q hold %d bytes", paths, size)
	}
}
