package store

import (
	"maps"
	"strings"
	"testing"
)

func TestAFrozenSpaceReadsIntoLentRoomAsFarAsItFits(t *testing.T) {
	db, _ := open(t, t.TempDir())
	space, want := db.Create(0), map[string]string{}
	for _, key := range []string{"a", "b", "c"} {
		want[key] = strings.Repeat(key, shelveFrom)
		space.Put(key, []byte(want[key]))
	}
	flush(t, space, "")
	frozen, room := space.Freeze(), make([]byte, 2*shelveFrom+1)
	defer frozen.Release()
	frozen.Lend(room)
	if got := contents(t, frozen); !maps.Equal(got, want) || string(room) != want["a"]+want["b"]+"\x00" {
		t.Errorf("read %q, and the room holds %q", got, room)
	}
}
