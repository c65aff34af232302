package sim

import (
	"encoding/json"
	"slices"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/feeds"
	"github.com/gridnode/gridnode/grid"
)

func describe(f api.Feed) string {
	text, _ := json.Marshal(f) // plain data
	return string(text)
}

func (o *outside) reportUnfinished() {
	for _, state := range o.awaited {
		o.w.breaks(finishes, "a feed has not ended: %s", state)
	}
}

// audit compares what the source served with what the targets and the violations hold.
func (o *operators) audit() {
	o.auditOrders()
	o.auditShops()
	o.auditLeftovers()
}

func (o *operators) auditOrders() {
	w := o.w
	stored := map[int]bool{}
	for _, f := range o.orders {
		for _, id := range o.auditFeed(f) {
			stored[id] = true
		}
	}
	w.with(func() {
		for _, t := range w.outside.targets {
			published, succeeded := map[int]bool{}, map[int]string{}
			for _, f := range o.orders {
				l := t.ledger(f.ID)
				for _, id := range l.ids {
					if published[id] = published[id] || l.published; f.State != "succeeded" {
						continue
					}
					if succeeded[id] != "" {
						w.breaks(accounted, "feeds %s and %s both gave order %d to %s", succeeded[id], f.ID, id, t.name)
					}
					succeeded[id] = f.ID
				}
			}
			for id := 1; id <= w.outside.orders && w.ctx.Err() == nil; id++ {
				if rejected := isInvalid(id) || t.refuses(id); !isFiltered(id) && (rejected && !stored[id] || !rejected && !published[id]) {
					w.breaks(accounted, "order %d is neither in %s, nor filtered, nor a stored violation", id, t.name)
				}
			}
		}
	})
}

func (o *operators) auditShops() {
	w := o.w
	for _, parent := range o.shops {
		var children []api.Feed
		if !w.insist(func(p *process) (err error) {
			children, _, err = p.feeds.Feeds(w.ctx, feeds.Filter{Parent: parent.ID, Limit: 100})
			return err
		}) {
			return
		}
		for _, child := range children {
			o.auditFeed(child)
		}
		w.with(func() {
			requests, visited := w.outside.readings[parent.ID].requests, map[string]bool{}
			for _, child := range children {
				if r := w.outside.readings[child.ID]; r != nil && child.State == "succeeded" {
					requests, visited[r.shop] = requests+r.requests, true
				}
			}
			if len(children) != shops || len(visited) != shops {
				w.breaks(accounted, "feed %s has succeeded with %d children, which read %d of %d shops", parent.ID, len(children), len(visited), shops)
			}
			if requests > parent.Requests {
				w.breaks(frugal, "feed %s and its children sent %d requests, and were charged %d", parent.ID, requests, parent.Requests)
			}
		})
	}
}

// auditFeed checks one feed that has ended, and returns the ids of its stored violations.
func (o *operators) auditFeed(f api.Feed) (violations []int) {
	w := o.w
	var items []api.Violation
	if !w.insist(func(p *process) (err error) {
		items, _, err = p.feeds.Violations(w.ctx, f.ID, "", 1000)
		return err
	}) {
		return nil
	}
	for _, v := range items {
		violations = append(violations, idOf(v.Record))
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	r := w.outside.readings[f.ID]
	if r != nil && r.requests > f.Requests {
		w.breaks(frugal, "feed %s sent %d requests, and was charged %d", f.ID, r.requests, f.Requests)
	}
	if f.State != "succeeded" {
		return violations
	}
	if c := f.Records; r == nil || c.Read != int64(r.last-r.first+1) || c.Read != c.Filtered+c.Rejected+c.Delivered || c.Rejected != int64(len(items)) {
		w.breaks(accounted, "a feed was served %+v, has stored the violations %v, and counts %s", r, violations, describe(f))
		return violations
	}
	for i := range f.Targets {
		t := w.outside.targets[targetNames[i]]
		var want []int
		for id := r.first; id <= r.last; id++ {
			// The order at the watermark is read again, and filtered as known.
			if known := id == r.first && id > 1; !isFiltered(id) && !isInvalid(id) && !t.refuses(id) && !known {
				want = append(want, id)
			}
		}
		l := t.ledger(f.ID)
		// A feed that starts at order 1 may have that as its watermark too.
		afterFirst := r.first == 1 && f.Pipeline == "orders" && slices.Equal(l.ids, want[1:])
		if got := l.ids; !l.published || !slices.Equal(got, want) && !afterFirst {
			w.breaks(accounted, "feed %s gave %s the records %v and not %v (published: %t)", f.ID, t.name, got, want, l.published)
		}
	}
	return violations
}

// auditLeftovers checks that no block of a feed that has ended is still held against its partition.
func (o *operators) auditLeftovers() {
	w := o.w
	var found grid.Rows
	w.insist(func(p *process) (err error) {
		found, err = p.grid.Scan(w.ctx, grid.Range{Prefix: "feeds/undelivered"})
		return err
	})
	w.with(func() {
		for _, row := range found.Rows {
			w.breaks(bounded, "all feeds have ended, and partition %d counts %d undelivered bytes", row.Partition, grid.Counter(row.Value))
		}
	})
}
