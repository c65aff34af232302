package grid

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/gridnode/gridnode/partition"
)

const (
	defaultListLimit = 100
	maxListLimit     = 1000
	// A partition looks at listPages pages and returns listBytes at most, at a time.
	listPages = 64
	listBytes = 256 << 10
	// listPatience ends a search that finds little with a short page and a cursor.
	listPatience = 2 * time.Second
)

// Filter selects jobs to list. Its zero value selects all.
type Filter struct {
	State      State
	Kind, Code string
	// After is the cursor that an earlier call returned.
	After string
	Limit int
}

// listCursor holds, for each partition, the highest seq that is yet to be listed.
type listCursor []uint64

// Jobs lists jobs, newest first and without their payloads. The list goes on
// for as long as next is not empty, even after a short page.
func (g *Grid) Jobs(ctx context.Context, f Filter) (items []Status, next string, err error) {
	partitions, err := g.partitions(ctx)
	if err != nil {
		return nil, "", err
	}
	cursor, err := openCursor(&f, partitions)
	if err != nil {
		return nil, "", err
	}
	limit := min(cmp.Or(max(f.Limit, 0), defaultListLimit), maxListLimit)
	deadline := time.Now().Add(listPatience)
	// Most lists draw a few jobs from each partition; one that does not asks for more.
	for each := 2 + 2*limit/partitions; len(items) < limit && slices.Max(cursor) > 0; each = min(4*each, limit) {
		found, err := g.listOnce(ctx, &f, cursor, each, limit-len(items))
		if err != nil {
			return nil, "", err
		}
		if items = append(items, found...); time.Now().After(deadline) {
			break
		}
	}
	if slices.Max(cursor) == 0 {
		return items, "", nil
	}
	var w writer
	for _, seq := range cursor {
		w.uint(seq)
	}
	return items, base64.RawURLEncoding.EncodeToString(w), nil
}

func openCursor(f *Filter, partitions int) (listCursor, error) {
	cursor := make(listCursor, partitions)
	if f.After == "" {
		for p := range cursor {
			if f.Code == "" || p == partition.Of(f.Code, partitions) {
				cursor[p] = math.MaxUint64
			}
		}
		return cursor, nil
	}
	encoded, err := base64.RawURLEncoding.DecodeString(f.After)
	r := reader(encoded)
	if err == nil {
		err = guard(func() {
			for p := range cursor {
				cursor[p] = r.uint()
			}
		})
	}
	if err != nil || len(r) > 0 {
		return nil, fmt.Errorf("%w: after is not a cursor that this list returned", ErrInvalid)
	}
	return cursor, nil
}

// listOnce asks each partition for its next jobs, returns those that nothing
// unseen can be newer than, and moves the cursor past them.
func (g *Grid) listOnce(ctx context.Context, f *Filter, cursor listCursor, each, limit int) ([]Status, error) {
	var errands []*errand
	for p, from := range cursor {
		if from > 0 {
			var w writer
			w.byte(byte(f.State))
			w.string(f.Kind)
			w.string(f.Code)
			w.uint(from)
			w.count(each)
			errands = append(errands, &errand{partition: p, message: w})
		}
	}
	if err := g.sendEvery(ctx, callList, errands); err != nil {
		return nil, err
	}
	var found []Status
	var horizon time.Time
	err := guard(func() {
		for _, e := range errands {
			r := reader(e.reply)
			for r.bool() {
				found = append(found, r.status(e.partition))
			}
			cursor[e.partition] = r.uint()
			if reached := r.instant().time(); cursor[e.partition] > 0 && reached.After(horizon) {
				horizon = reached
			}
		}
	})
	slices.SortFunc(found, func(a, b Status) int {
		return cmp.Or(b.CreatedAt.Compare(a.CreatedAt), cmp.Compare(b.ID.Seq, a.ID.Seq), cmp.Compare(b.ID.Partition, a.ID.Partition))
	})
	keep := 0
	for keep < min(len(found), limit) && !found[keep].CreatedAt.Before(horizon) {
		keep++
	}
	for _, later := range found[keep:] {
		cursor[later.ID.Partition] = max(cursor[later.ID.Partition], later.ID.Seq)
	}
	return found[:keep], err
}

// answerListing replies with matching jobs, the seq to go on from, and the
// creation time of the last job that it looked at.
func (l *ledger) answerListing(r reader) (w writer) {
	f := Filter{State: State(r.byte()), Kind: r.string(), Code: r.string()}
	from, wanted := min(r.uint(), l.lastSeq), r.uint()
	prefix := prefixPage
	if f.State != 0 {
		prefix = statePrefix(f.State)
	}
	l.spillPages()
	var pages []uint64
	most := listPages
	if f.Kind == "" && f.Code == "" { // every page but the first has a match
		most = int(min(wanted, listPages-2)) + 2
	}
	if f.Kind == "" || l.hasKind(f.Kind, f.State) {
		must(l.space.Scan(prefix, numberKey(prefix, ^(from/pageSize)), false, func(key string, _ []byte) bool {
			pages = append(pages, ^numberAt(key, len(prefix)))
			return len(pages) < most
		}))
	}

	var reached instant
	finish := func(next uint64) writer {
		w.bool(false)
		w.uint(next)
		w.instant(reached)
		return w
	}
	for _, number := range pages {
		p, base := l.peekPage(number), number*pageSize
		for seq := min(from, base+pageSize-1); seq >= max(base, 1); seq-- {
			s := &p.slots[seq-base]
			if s.state == 0 {
				continue
			}
			reached = s.created
			if !l.matches(&f, seq, s) {
				continue
			}
			if wanted == 0 || len(w) > listBytes {
				return finish(seq)
			}
			wanted--
			w.bool(true)
			l.writeStatus(&w, seq, s, false)
		}
	}
	if len(pages) < most {
		return finish(0)
	}
	return finish(max(pages[len(pages)-1]*pageSize, 1) - 1)
}

func (l *ledger) matches(f *Filter, seq uint64, s *slot) bool {
	if f.State != 0 && s.state != f.State || f.Kind != "" && l.kinds[s.kind].name != f.Kind {
		return false
	}
	if f.Code == "" {
		return true
	}
	body := reader(l.body(seq, s))
	body.bytes() // the kind
	return string(body.bytes()) == f.Code
}

// hasKind reports whether there are jobs of a kind in a state, or for 0 in any.
func (h *head) hasKind(name string, state State) bool {
	return slices.ContainsFunc(h.kinds, func(kind kindTally) bool {
		return kind.name == name && (kind.jobs[state] > 0 || state == 0 && slices.Max(kind.jobs[:]) > 0)
	})
}
