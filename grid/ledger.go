package grid

import "github.com/gridnode/gridnode/grid/store"

// packBytes closes a pack, so that reading one job never reads much more.
const packBytes = 32 << 10

// ledger is the state of one partition: its head, and decoded pages and codes
// over its keys. What is cached, and where packs end, differs between replicas;
// nothing that a command decides may depend on either.
type ledger struct {
	head
	space *store.Space

	pages map[uint64]*page
	// lately spares most lookups in pages: a command works on a few neighbours.
	lately [4]numberedPage
	queues map[uint64]codeQueue
	// cachedCodes is how many of the queues hold a job.
	cachedCodes int
	// open is the pack being filled, and recent the last one read.
	open, recent pack

	// now is the time of the command being applied.
	now instant
	// observer hears what that command did to jobs.
	observer observer
}

type numberedPage struct {
	number uint64
	*page
}

// observer lets a replica act on a command without changing its result.
type observer interface {
	started(seq uint64, s *slot, alone bool)
	interrupted(s *slot)
	ended(seq uint64)
}

// pack is the bodies of consecutive jobs of one page, each behind its length.
type pack struct {
	first  uint64
	bodies writer
	// The body after the one that was read last: its place in the pack, and where it begins.
	next, nextAt int
}

func newLedger(space *store.Space, h head, o observer) *ledger {
	return &ledger{head: h, space: space, observer: o, pages: map[uint64]*page{}, queues: map[uint64]codeQueue{}}
}

func (l *ledger) get(key string) []byte {
	value, err := l.space.Get(key)
	must(err)
	return value
}

// peekPage does not cache, so that a listing pushes nothing into memory.
func (l *ledger) peekPage(number uint64) *page {
	if p := l.pages[number]; p != nil {
		return p
	}
	if number*pageSize > l.lastSeq {
		return new(page)
	}
	return decodePage(number, l.get(pageKey(number)))
}

func (l *ledger) page(number uint64) *page {
	late := &l.lately[number%uint64(len(l.lately))]
	if late.page == nil || late.number != number {
		*late = numberedPage{number, l.peekPage(number)}
		l.pages[number], late.used = late.page, true
	}
	return late.page
}

// view returns a slot to read, and edit one to change. Both stay valid until
// the next spill.
func (l *ledger) view(seq uint64) *slot { return &l.page(seq / pageSize).slots[seq%pageSize] }

func (l *ledger) edit(seq uint64) *slot {
	p := l.page(seq / pageSize)
	p.dirty = true
	return &p.slots[seq%pageSize]
}

// addBody stores the body of the newest job, and returns its slot's pack.
func (l *ledger) addBody(seq uint64, body []byte) uint8 {
	if l.open.first/pageSize != seq/pageSize || len(l.open.bodies)+len(body) > packBytes {
		l.closePack()
	}
	if l.open.first == 0 {
		// Its other bodies are likely to be about as long, give or take a code.
		const spare = 16
		l.open = pack{first: seq, bodies: make(writer, 0, min((len(body)+spare)*int(pageSize-seq%pageSize), packBytes))}
	}
	l.open.bodies.bytes(body)
	return uint8(l.open.first % pageSize)
}

func (l *ledger) closePack() {
	if l.open.first != 0 {
		l.space.Put(numberKey(prefixPack, l.open.first), l.open.bodies)
		l.open = pack{}
	}
}

func (l *ledger) body(seq uint64, s *slot) []byte {
	first := seq - seq%pageSize + uint64(s.pack)
	source := &l.open
	if source.first != first {
		if source = &l.recent; source.first != first {
			*source = pack{first: first, bodies: l.get(numberKey(prefixPack, first))}
		}
	}
	place := int(seq - first)
	if place < source.next {
		source.next, source.nextAt = 0, 0
	}
	var body []byte
	bodies := reader(source.bodies[source.nextAt:])
	for ; source.next <= place; source.next++ {
		body = bodies.bytes()
		source.nextAt = len(source.bodies) - len(bodies)
	}
	return body
}

// spillPages writes the changed pages, and their index by state, to the space.
func (l *ledger) spillPages() {
	for number, p := range l.pages {
		if !p.dirty {
			continue
		}
		states := p.states()
		for state := Queued; state <= Cancelled; state++ {
			var value []byte
			if states&(1<<state) != 0 {
				value = present
			}
			if (states^p.indexed)&(1<<state) != 0 {
				l.space.Put(numberKey(statePrefix(state), ^number), value)
			}
		}
		var encoded []byte
		if states != 0 {
			encoded = p.encode(number)
		}
		l.space.Put(pageKey(number), encoded)
		p.dirty, p.indexed = false, states
	}
}

// spill writes all that changed to the space, and forgets what has not been used
// since the last spill, or everything if memory is short.
func (l *ledger) spill(forgetAll bool) {
	l.closePack()
	l.recent = pack{}
	clear(l.lately[:])
	l.spillPages()
	for number, p := range l.pages {
		if forgetAll || !p.used {
			delete(l.pages, number)
		}
		p.used = false
	}
	l.spillCodes(forgetAll)
}

func (l *ledger) cacheMemory() int { return len(l.pages)*pageMemory + len(l.queues)*codeMemory }

// memory is roughly the bytes that a spill and a write could free.
func (l *ledger) memory() int { return l.space.PendingBytes() + len(l.open.bodies) + l.cacheMemory() }
