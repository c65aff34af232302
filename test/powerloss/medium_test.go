//go:build linux

package powerloss

import (
	"maps"
	"math/rand/v2"
	"slices"
	"time"
)

// The medium promises less than ext4, XFS or btrfs. A sync of a file saves its
// bytes and size but not its name, and a sync of a folder saves only its names.
// Of the rest, any sectors may survive a cut, and the changes of names and sizes
// up to some point in their order.

const sectorSize = 512

// content is sparse. Its sectors are never changed, so copies may share them.
type content struct {
	size    int64
	sectors map[int64]*[sectorSize]byte
}

func (c *content) read(into []byte, at int64) []byte {
	into = into[:max(0, min(int64(len(into)), c.size-at))]
	clear(into)
	for done := int64(0); done < int64(len(into)); done += sectorSize - (at+done)%sectorSize {
		if sector := c.sectors[(at+done)/sectorSize]; sector != nil {
			copy(into[done:], sector[(at+done)%sectorSize:])
		}
	}
	return into
}

// write changes the sectors for which reaches is true.
func (c *content) write(data []byte, at int64, reaches func() bool) {
	for len(data) > 0 {
		var sector [sectorSize]byte
		if old := c.sectors[at/sectorSize]; old != nil {
			sector = *old
		}
		n := copy(sector[at%sectorSize:], data)
		if reaches() {
			c.sectors[at/sectorSize], c.size = &sector, max(c.size, at+int64(n))
		}
		data, at = data[n:], at+int64(n)
	}
}

func (c *content) resize(size int64) {
	if size < c.size {
		c.write(make([]byte, sectorSize-size%sectorSize), size, always)
		maps.DeleteFunc(c.sectors, func(number int64, _ *[sectorSize]byte) bool { return number*sectorSize >= size })
	}
	c.size = size
}

func always() bool { return true }

// version is a file's content or a folder's names.
type version struct {
	content
	names map[string]*object
}

func (v version) clone() version {
	return version{content{v.size, maps.Clone(v.sectors)}, maps.Clone(v.names)}
}

// change is one unsynced call.
type change struct {
	// order places a change of names or of a size among all those of its disk. It is 0 for a write.
	order int
	apply func(v *version, reaches func() bool)
}

// object is a file or a folder.
type object struct {
	now, synced version
	unsynced    []change
	modified    time.Time
}

func newObject(folder bool) *object {
	empty := version{content: content{sectors: map[int64]*[sectorSize]byte{}}}
	if folder {
		empty.names = map[string]*object{}
	}
	return &object{now: empty, synced: empty.clone(), modified: time.Now()}
}

func (o *object) isFolder() bool { return o.now.names != nil }

func (o *object) change(c change) {
	c.apply(&o.now, always)
	o.unsynced, o.modified = append(o.unsynced, c), time.Now()
}

func (o *object) sync() {
	for _, c := range o.unsynced {
		c.apply(&o.synced, always)
	}
	o.unsynced = nil
}

// survivor returns what a cut leaves of the object and all below it. Without
// random, that is only what was synced.
func (o *object) survivor(random *rand.Rand, upTo int) *object {
	left := o.synced.clone()
	if random != nil {
		share := []float64{0, 0.5, 0.9, 1}[random.IntN(4)]
		for _, c := range o.unsynced {
			if c.order <= upTo {
				c.apply(&left, func() bool { return random.Float64() < share })
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(left.names)) {
		left.names[name] = left.names[name].survivor(random, upTo)
	}
	return &object{now: left, synced: left.clone(), modified: o.modified}
}
