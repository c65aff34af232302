package store

import (
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, dir string) (*DB, map[int]Stored) {
	t.Helper()
	db, err := Open(dir, nil, slog.New(slog.DiscardHandler))
	check(t, err)
	t.Cleanup(func() { check(t, db.Close()) })
	stored, err := db.Load()
	check(t, err)
	return db, stored
}

func flush(t *testing.T, s *Space, head string) {
	t.Helper()
	check(t, s.db.Write([]Batch{s.Seal([]byte(head))}))
	s.Settle()
}

func contents(t *testing.T, s *Space) map[string]string {
	t.Helper()
	all := map[string]string{}
	check(t, s.Scan("", "", true, func(key string, value []byte) bool {
		all[key] = string(value)
		return true
	}))
	return all
}

func TestSpaceReadsLikeAMapWhileWritesAreUnderWay(t *testing.T) {
	db, _ := open(t, t.TempDir())
	random := rand.New(rand.NewPCG(1, 2))
	neighbour := db.Create(1)
	neighbour.Put("a1", []byte("other"))
	flush(t, neighbour, "")
	space, model := db.Create(0), map[string]string{}
	key := func() string { return fmt.Sprintf("%c%d", 'a'+random.IntN(3), random.IntN(12)) }
	var sealed *Batch
	for step := range 4000 {
		switch k := key(); random.IntN(20) {
		case 0:
			if sealed == nil {
				sealed = new(space.Seal(nil))
			} else {
				check(t, db.Write([]Batch{*sealed}))
				space.Settle()
				sealed = nil
			}
		case 1, 2, 3, 4:
			space.Put(k, nil)
			delete(model, k)
		case 5, 6, 7, 8, 9:
			model[k] = strings.Repeat(fmt.Sprint(step), 1+random.IntN(2)*shelveFrom)
			space.Put(k, []byte(model[k]))
		default:
			value, err := space.Get(k)
			check(t, err)
			if string(value) != model[k] {
				t.Fatalf("step %d: %s holds %.20q, want %.20q", step, k, value, model[k])
			}
			prefix, limit := key()[:random.IntN(2)], 1+random.IntN(20)
			var got []string
			check(t, space.Scan(prefix, k, false, func(key string, _ []byte) bool {
				got = append(got, key)
				return len(got) < limit
			}))
			want := slices.DeleteFunc(slices.Sorted(maps.Keys(model)), func(key string) bool {
				return key < k || !strings.HasPrefix(key, prefix)
			})
			if want = want[:min(limit, len(want))]; !slices.Equal(got, want) {
				t.Fatalf("step %d: scan of %q from %q gave %q, want %q", step, prefix, k, got, want)
			}
		}
	}
}

func TestBatchLargerThanATransactionIsWholeAfterACrash(t *testing.T) {
	dir := t.TempDir()
	db, _ := open(t, dir)
	space := db.Create(3)
	const keys = 60_000
	for i := range keys {
		space.Put(fmt.Sprint("key", i), []byte("old"))
	}
	flush(t, space, "first")
	for i := range keys {
		space.Put(fmt.Sprint("key", i), bytes.Repeat([]byte("new"), i%2))
	}
	// The node dies with the journal stored and none of it applied.
	_, err := db.writeJournal(space.Seal([]byte("second")).writes)
	check(t, err)
	check(t, db.Close())
	check(t, os.WriteFile(filepath.Join(dir, "00099.mem"), nil, 0o600))

	_, stored := open(t, dir)
	all := contents(t, stored[3].Space)
	if string(stored[3].Head) != "second" || len(all) != keys/2 || all["key1"] != "new" {
		t.Fatalf("head %q with %d keys, key1 %q", stored[3].Head, len(all), all["key1"])
	}
}

func TestSnapshotCarriesWhatWasOnDiskAndRefusesDamage(t *testing.T) {
	sender, _ := open(t, t.TempDir())
	space := sender.Create(5)
	for i := range 3000 {
		space.Put(fmt.Sprint("key", i), bytes.Repeat([]byte{byte(i)}, 1+i*3))
	}
	flush(t, space, "head")
	want := contents(t, space)
	_, stream, err := space.Snapshot()
	check(t, err)
	space.Put("key7", []byte("later"))
	flush(t, space, "later")
	sent, err := io.ReadAll(stream)
	check(t, err)
	check(t, stream.Close())

	receiver, _ := open(t, t.TempDir())
	flipped := bytes.Clone(sent)
	flipped[len(sent)/2] ^= 1
	for name, bad := range map[string][]byte{"empty": nil, "cut": sent[:len(sent)-1], "half": sent[:len(sent)/2], "flipped": flipped} {
		if _, err := receiver.Receive(5, bytes.NewReader(bad)); err == nil {
			t.Errorf("a snapshot that was %s was accepted", name)
		}
	}
	got, err := receiver.Receive(5, bytes.NewReader(sent))
	check(t, err)
	check(t, receiver.Tidy(t.Context(), false))
	if string(got.Head) != "head" || !maps.Equal(contents(t, got.Space), want) {
		t.Fatalf("the copy differs; its head is %q", got.Head)
	}
	keys, stray := receiver.iterate([]byte{tagData}), -len(want)
	defer keys.close()
	for keys.Rewind(); keys.Valid(); keys.Next() {
		stray++
	}
	if stray != 0 {
		t.Fatalf("%d keys of refused snapshots remain", stray)
	}
}
