package httpsource

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/cespare/xxhash/v2"
)

const (
	hashSize = 8
	// recentPages is how many pages a position remembers. It is committed with every page.
	recentPages = 32
	// rememberedPages is how many more an open reader remembers.
	rememberedPages = 1 << 14
)

// trail notices that pagination has come back to a page, in constant space. A
// short loop is caught before any page is asked for twice. One of any length is
// caught by Brent's method, within three times the pages that it took to close.
type trail struct {
	Recent []byte `json:"recent"`
	// Landmark is the latest page whose number is a power of two.
	Landmark uint64 `json:"landmark"`
}

// visited holds the first pages that one reader saw, and so catches long loops
// at once as long as the feed does not move.
type visited map[uint64]struct{}

// visit returns the trail with a page added, and whether the page was on it.
func (v visited) visit(t trail, number int64, page masked) (next trail, again bool) {
	hash := xxhash.Sum64String(string(page))
	entry := binary.BigEndian.AppendUint64(nil, hash)
	_, again = v[hash]
	again = again || hash == t.Landmark
	for recent := range slices.Chunk(t.Recent, hashSize) {
		again = again || bytes.Equal(recent, entry)
	}
	if len(v) < rememberedPages {
		v[hash] = struct{}{}
	}
	kept := t.Recent[max(0, len(t.Recent)-(recentPages-1)*hashSize):]
	next = trail{Recent: slices.Concat(kept, entry), Landmark: t.Landmark}
	if bits.OnesCount64(uint64(number)) == 1 {
		next.Landmark = hash
	}
	return next, again
}
