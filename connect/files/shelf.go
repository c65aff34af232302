package files

import (
	"slices"
	"sync"
	"time"
)

// Shelf keeps for a while what is costly to make again. It is safe for concurrent use.
type Shelf[V any] struct {
	Life time.Duration
	Room int
	Drop func(V) // if set, it is given what is pushed off or has stayed too long

	mu    sync.Mutex
	items []*shelved[V] // oldest first
}

type shelved[V any] struct {
	key   string
	value V
	timer *time.Timer
}

// Put adds a value, beside any others of that key.
func (s *Shelf[V]) Put(key string, value V) {
	s.mu.Lock()
	defer s.mu.Unlock()
	item := &shelved[V]{key: key, value: value}
	item.timer = time.AfterFunc(s.Life, func() {
		if value, found := s.take(func(other *shelved[V]) bool { return other == item }); found && s.Drop != nil {
			s.Drop(value)
		}
	})
	if s.items = append(s.items, item); len(s.items) > s.Room {
		s.items[len(s.items)-s.Room-1].timer.Reset(0)
	}
}

// Take removes and returns a value of a key.
func (s *Shelf[V]) Take(key string) (V, bool) {
	return s.take(func(item *shelved[V]) bool { return item.key == key })
}

func (s *Shelf[V]) take(wanted func(*shelved[V]) bool) (value V, found bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := slices.IndexFunc(s.items, wanted)
	if i < 0 {
		return value, false
	}
	s.items[i].timer.Stop()
	value = s.items[i].value
	s.items = slices.Delete(s.items, i, i+1)
	return value, true
}
