package feeds

import (
	"context"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"sort"
	"strconv"
	"sync"

	"github.com/gridnode/gridnode/grid"
	"github.com/gridnode/gridnode/pipeline"
)

// The next feed reads the lookback again, and every record without a mark. To know
// them, a feed commits their digests with each block. When it succeeds it sorts those
// that can come again into buckets, so that a look-up reads one small key.
const (
	digestBytes      = 8
	digestsPerBucket = 256
	// bucketsPerPass bounds the memory of sorting, to about 32 MiB.
	bucketsPerPass   = 16384
	bucketsPerCommit = 512
	// cachedBuckets bounds the memory of look-ups, to about 32 MiB. Past it, each costs a read of the store.
	cachedBuckets = 16384
)

// seenSet describes the digests that a feed has left.
type seenSet struct {
	Of      feedID `json:"of"`
	Buckets uint64 `json:"buckets"`
	// Reach is the highest rank among them: a record above it is new.
	Reach float64 `json:"reach"`
}

// bucketOf never falls as the digest grows.
func (s seenSet) bucketOf(digest uint64) uint64 {
	bucket, _ := bits.Mul64(digest, s.Buckets)
	return bucket
}

func (w *watermark) bucketKey(s seenSet, bucket uint64) string {
	return w.seenPrefix(s.Of) + strconv.FormatUint(bucket, 16)
}

// packSightings keeps the sightings from a rank up: the highest rank, the number of
// those without a mark, and the digests, theirs first. It is nil if there are none.
func packSightings(s pipeline.Sifted, floor float64) []byte {
	var unmarked, marked []byte
	for _, sighting := range s.Sightings {
		if math.IsInf(sighting.Rank, 1) {
			unmarked = binary.BigEndian.AppendUint64(unmarked, sighting.Digest)
		} else if sighting.Rank >= floor {
			marked = binary.BigEndian.AppendUint64(marked, sighting.Digest)
		}
	}
	if len(unmarked)+len(marked) == 0 {
		return nil
	}
	head := binary.BigEndian.AppendUint64(nil, math.Float64bits(s.Highest.Rank()))
	return slices.Concat(binary.BigEndian.AppendUint64(head, uint64(len(unmarked))), unmarked, marked)
}

// digestsFrom returns those digests of a pack that may be at or above a rank.
func digestsFrom(pack []byte, floor float64) []byte {
	highest, unmarked, digests := math.Float64frombits(binary.BigEndian.Uint64(pack)), binary.BigEndian.Uint64(pack[8:]), pack[16:]
	if highest < floor {
		return digests[:unmarked]
	}
	return digests
}

// buildSeen stores the set for a next feed that starts at floor. A repeat writes the same keys and values.
func (f *feed) buildSeen(ctx context.Context, w *watermark, floor float64) (seenSet, error) {
	set, count := seenSet{Of: f.id, Reach: f.cascade.Highest.Rank()}, uint64(0)
	err := f.eachSighted(ctx, func(pack []byte) error {
		count += uint64(len(digestsFrom(pack, floor)) / digestBytes)
		return nil
	})
	set.Buckets = (count + digestsPerBucket - 1) / digestsPerBucket
	for first := uint64(0); first < set.Buckets && err == nil; first += bucketsPerPass {
		var digests []uint64
		err = f.eachSighted(ctx, func(pack []byte) error {
			for stored := range slices.Chunk(digestsFrom(pack, floor), digestBytes) {
				if digest := binary.BigEndian.Uint64(stored); set.bucketOf(digest)/bucketsPerPass == first/bucketsPerPass {
					digests = append(digests, digest)
				}
			}
			return nil
		})
		if err == nil {
			slices.Sort(digests)
			err = w.writeBuckets(ctx, set, slices.Compact(digests))
		}
	}
	return set, err
}

func (w *watermark) writeBuckets(ctx context.Context, set seenSet, sorted []uint64) error {
	var ops []grid.KeyOp
	for len(sorted) > 0 {
		var stored []byte
		bucket := set.bucketOf(sorted[0])
		for ; len(sorted) > 0 && set.bucketOf(sorted[0]) == bucket; sorted = sorted[1:] {
			stored = binary.BigEndian.AppendUint64(stored, sorted[0])
		}
		if ops = append(ops, grid.Put(w.bucketKey(set, bucket), stored)); len(ops) == bucketsPerCommit || len(sorted) == 0 {
			if err := w.write(ctx, ops); err != nil {
				return err
			}
			ops = nil
		}
	}
	return nil
}

// seenReader looks records up in a set, for the workers of one gate.
type seenReader struct {
	*watermark
	set seenSet
	// cache holds the buckets below cachedBuckets. Digests are uniform, so no others would do better.
	cache sync.Map
}

func (r *seenReader) known(ctx context.Context, sightings []pipeline.Sighting) ([]bool, error) {
	buckets := map[uint64][]byte{}
	var missing []uint64
	var keys []string
	for _, s := range sightings {
		bucket := r.set.bucketOf(s.Digest)
		if _, listed := buckets[bucket]; listed || s.Rank > r.set.Reach && !math.IsInf(s.Rank, 1) {
			continue
		}
		cached, ok := r.cache.Load(bucket)
		if buckets[bucket], _ = cached.([]byte); !ok {
			missing, keys = append(missing, bucket), append(keys, r.bucketKey(r.set, bucket))
		}
	}
	if len(keys) > 0 {
		view, err := r.grid.Read(ctx, r.home, grid.Query{Keys: keys})
		if err != nil {
			return nil, err
		}
		for i, bucket := range missing {
			if buckets[bucket] = view.Values[i]; bucket < cachedBuckets {
				r.cache.Store(bucket, slices.Clone(view.Values[i]))
			}
		}
	}
	known := make([]bool, len(sightings))
	for i, s := range sightings {
		stored := buckets[r.set.bucketOf(s.Digest)]
		at := func(i int) uint64 { return binary.BigEndian.Uint64(stored[i*digestBytes:]) }
		count := len(stored) / digestBytes
		place := sort.Search(count, func(i int) bool { return at(i) >= s.Digest })
		known[i] = place < count && at(place) == s.Digest
	}
	return known, nil
}
