package grid

import "strings"

// Bounds on the work of one command.
const (
	expiriesPerCommand = 64
	purgesPerCommand   = 4096
)

func (l *ledger) expire(ended instant, subject string) {
	l.space.Put(expiryKey(ended, subject), []byte(subject))
	l.nextExpiry = earlier(l.nextExpiry, ended)
}

// expirePage has the page visited once a job that ended then may be pruned.
func (l *ledger) expirePage(number uint64, ended instant) {
	if p := l.page(number); p.expiry == 0 {
		p.expiry, p.dirty = ended, true
		l.expire(ended, pageKey(number))
	}
}

// prune deletes some of what ended or expired up to the given instant.
func (l *ledger) prune(upTo instant) {
	if l.nextExpiry == 0 || l.nextExpiry > upTo {
		return
	}
	var expired []string
	expired, l.nextExpiry = l.keysUpTo(prefixExpiry, l.nextExpiry, upTo, expiriesPerCommand)
	budget := purgesPerCommand
	for _, key := range expired {
		subject := key[len(prefixExpiry)+8:]
		if strings.HasPrefix(subject, prefixPage) {
			l.space.Put(key, nil)
			l.prunePage(^numberAt(subject, len(prefixPage)), upTo)
			continue
		}
		// The key's value is where the last command left off.
		resume := l.purge(subject, string(l.get(key)), &budget)
		l.space.Put(key, []byte(resume))
		if resume != "" {
			l.nextExpiry = earlier(l.nextExpiry, instant(numberAt(key, len(prefixExpiry))))
		}
	}
}

// purge deletes keys while the budget lasts, and returns the first that is left.
func (l *ledger) purge(prefix, from string, budget *int) (resume string) {
	var keys []string
	must(l.space.Scan(prefix, from, false, func(key string, _ []byte) bool {
		if *budget == 0 {
			resume = key
			return false
		}
		*budget--
		keys = append(keys, key)
		return true
	}))
	for _, key := range keys {
		l.space.Put(key, nil)
	}
	return resume
}

func (l *ledger) prunePage(number uint64, upTo instant) {
	if l.open.first/pageSize == number {
		l.closePack()
	}
	p, base := l.page(number), number*pageSize
	p.expiry, p.dirty = 0, true
	var thinned [pageSize]bool
	var next instant
	for i := range p.slots {
		s, seq := &p.slots[i], base+uint64(i)
		if s.state != Succeeded && s.state != Cancelled {
			continue
		}
		if s.at > upTo {
			next = earlier(next, s.at)
			continue
		}
		if s.flags.has(flagNamed | flagOnce) {
			key, _ := indexKey(s.flags, l.body(seq, s))
			l.space.Put(key, nil)
		}
		l.setNote(seq, s, nil)
		l.setState(s, 0)
		thinned[s.pack] = true
		*s = slot{}
	}
	for first, changed := range thinned {
		if changed {
			l.repack(p, base, uint8(first))
		}
	}
	if next != 0 {
		l.expirePage(number, next)
	}
	if p.timer != 0 && p.states() == 0 {
		// An empty page is not stored, so it must leave nothing to remember.
		l.space.Put(timerKey(p.timer, number), nil)
		p.timer = 0
	}
}

// repack rewrites a pack with only the bodies of the jobs that remain.
func (l *ledger) repack(p *page, base uint64, first uint8) {
	var bodies writer
	next := first
	for i := first; i < pageSize; i++ {
		if s := &p.slots[i]; s.state != 0 && s.pack == first {
			for ; next < i; next++ {
				bodies.bytes(nil)
			}
			bodies.bytes(l.body(base+uint64(i), s))
			next++
		}
	}
	l.space.Put(numberKey(prefixPack, base+uint64(first)), bodies)
	l.recent = pack{}
}
