package feeds

import (
	"bytes"
	"strings"
	"testing"

	"github.com/gridnode/gridnode/test/fuzzing"
)

func FuzzStoredBlock(f *testing.F) {
	f.Add(packBlock([]byte(`[{"rule":"required","record":{"a":1}}]`)))
	f.Fuzz(func(t *testing.T, data []byte) {
		if back, err := storedBlock(packBlock(data)).unpack(nil); err != nil || !bytes.Equal(back, data) {
			t.Fatalf("%q came back as %q: %v", data, back, err)
		}
		// A few bytes of S2 can truly stand for megabytes.
		if size, err := storedBlock(data).size(); err == nil && size > 1<<20 {
			return
		}
		fuzzing.Frugal(t, len(data), func() { _, _ = unpackViolations(data) })
	})
}

func FuzzIDs(f *testing.F) {
	f.Add("65a1b2c3d4e5f011abcdef")
	f.Add("00000000a1t2p00000000b2-17")
	f.Fuzz(func(t *testing.T, text string) {
		if id, err := parseFeedID(text); err == nil && newFeedID(id.time(), id.partition())[:16] != id[:16] {
			t.Fatalf("%s is not of %s and partition %d", id, id.time(), id.partition())
		}
		if pack, place, ok := parseViolationID(text); ok && (place < 0 || !strings.HasPrefix(pack, seqText(seqOf(pack)))) {
			t.Fatalf("%s is number %d in the pack %s", text, place, pack)
		}
	})
}
