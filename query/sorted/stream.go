// Package sorted moves entries in the order of their keys: it sorts any number of
// them in bounded memory, cuts them into pages, and merges streams of them.
package sorted

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"slices"
)

// Entry is data under a key. Both are valid until the next call to their Stream.
type Entry struct{ Key, Data []byte }

// Stream returns its entries one by one, and then io.EOF.
type Stream func() (Entry, error)

// Each visits the rest of a stream.
func (next Stream) Each(visit func(Entry) error) error {
	for {
		e, err := next()
		if err == nil {
			err = visit(e)
		} else if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

var errDamaged = errors.New("a page of rows is damaged")

func appendEntry(page []byte, e Entry) []byte {
	page = binary.AppendUvarint(binary.AppendUvarint(page, uint64(len(e.Key))), uint64(len(e.Data)))
	return append(append(page, e.Key...), e.Data...)
}

// Pager cuts entries into pages of about Size bytes, each of which Emit may keep.
type Pager struct {
	Size int
	Emit func(page []byte) error
	// Page holds the entries that have not been emitted.
	Page []byte
}

// Add copies an entry.
func (p *Pager) Add(e Entry) error {
	if p.Page = appendEntry(p.Page, e); len(p.Page) < p.Size {
		return nil
	}
	full := p.Page
	p.Page = make([]byte, 0, p.Size+p.Size/16)
	return p.Emit(full)
}

// Pages reads what a Pager wrote. nextPage returns io.EOF after the last.
func Pages(nextPage func() ([]byte, error)) Stream {
	var page []byte
	return func() (e Entry, err error) {
		for len(page) == 0 {
			if page, err = nextPage(); err != nil {
				return e, err
			}
		}
		key, n := binary.Uvarint(page)
		data, m := binary.Uvarint(page[max(n, 0):])
		if n <= 0 || m <= 0 || max(key, data, key+data) > uint64(len(page)-n-m) {
			return e, errDamaged
		}
		page = page[n+m:]
		e, page = Entry{page[:key], page[key : key+data]}, page[key+data:]
		return e, nil
	}
}

type head struct {
	Entry
	next Stream
}

// Merge makes one stream of several that are each in order.
func Merge(streams []Stream) Stream {
	if len(streams) == 1 {
		return streams[0]
	}
	var heap []head
	// advance replaces the entry that was returned last; at first, there is none.
	advance := func() (err error) {
		for _, next := range streams {
			e, err := next()
			if err == nil {
				heap = append(heap, head{e, next})
			} else if !errors.Is(err, io.EOF) {
				return err
			}
		}
		if streams != nil || len(heap) == 0 {
			streams = nil
			slices.SortFunc(heap, func(a, b head) int { return bytes.Compare(a.Key, b.Key) })
			return nil
		}
		if heap[0].Entry, err = heap[0].next(); err != nil {
			if !errors.Is(err, io.EOF) {
				return err
			}
			heap[0], heap = heap[len(heap)-1], heap[:len(heap)-1]
		}
		sink(heap)
		return nil
	}
	return func() (Entry, error) {
		if err := advance(); err != nil {
			return Entry{}, err
		}
		if len(heap) == 0 {
			return Entry{}, io.EOF
		}
		return heap[0].Entry, nil
	}
}

// sink restores a heap whose root has changed.
func sink(heap []head) {
	for parent, child := 0, 1; child < len(heap); parent, child = child, 2*child+1 {
		if child+1 < len(heap) && bytes.Compare(heap[child+1].Key, heap[child].Key) < 0 {
			child++
		}
		if bytes.Compare(heap[child].Key, heap[parent].Key) >= 0 {
			return
		}
		heap[parent], heap[child] = heap[child], heap[parent]
	}
}

// Unique passes over each entry that has the key of the one before.
func Unique(next Stream) Stream {
	var last []byte
	return func() (Entry, error) {
		for {
			e, err := next()
			if err != nil || last == nil || !bytes.Equal(e.Key, last) {
				last = append(last[:0], e.Key...)
				return e, err
			}
		}
	}
}
