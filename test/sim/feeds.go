package sim

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/grid"
)

const steps = `
schema: {id: int}
steps: [{filter: id % 5 != 0}, {validate: {name: valid, rule: id % 7 != 0}}]`

var pipelines = []string{
	"name: orders\nincremental: {field: id}\ntargets: [{sink: {name: picky}}, {sink: {name: mirror}}]" + steps,
	"name: stock\nparams: {shop: {type: int}}\ntargets: [{sink: {name: picky}}]" + steps,
	"name: shops\ntargets: [{feed: {pipeline: stock, params: {shop: id}, max_parallel: 2}}]",
}

// operators are the users who run feeds, one after another, of the orders and of the shops.
type operators struct {
	w             *world
	orders, shops []api.Feed // as they ended
}

func startFeeds(w *world) *operators {
	o := &operators{w: w}
	for _, text := range pipelines {
		text += fmt.Sprintf("\nsource: {api: {}}\nlimits: {max_attempts: %d}", pageAttempts)
		w.insist(func(p *process) error {
			_, err := p.feeds.PutPipeline(w.ctx, "", "pipeline.yaml", []byte(text))
			if errors.Is(err, grid.ErrInvalid) {
				panic(err)
			}
			return err
		})
	}
	w.users.Go(func() {
		r := w.dice("orders", 0)
		for sleep(w.work, between(r, 0, 3*time.Second)) {
			o.orders = append(o.orders, o.run(r, "orders", len(o.orders)))
		}
		// The last feed that succeeds must leave no order behind.
		w.with(func() { w.outside.orders = w.outside.ordersNow() })
		for done := false; !done && w.ctx.Err() == nil; {
			last := o.run(r, "orders", len(o.orders))
			o.orders, done = append(o.orders, last), last.State == "succeeded"
		}
	})
	w.users.Go(func() {
		r := w.dice("shops", 0)
		for sleep(w.work, between(r, 0, 12*time.Second)) {
			o.shops = append(o.shops, o.run(r, "shops", len(o.shops)))
		}
	})
	return o
}

// run submits a feed and sees it to its end. One that fails is retried or, if it is of the orders, perhaps cancelled.
func (o *operators) run(r *rand.Rand, name string, n int) (f api.Feed) {
	w := o.w
	for range 1 + r.IntN(2) {
		var got api.Feed
		if !w.insist(func(p *process) (err error) {
			got, err = p.feeds.Submit(w.ctx, api.FeedRequest{Pipeline: name}, fmt.Sprint(n))
			return err
		}) {
			return f
		}
		if f.ID != "" && f.ID != got.ID {
			w.with(func() { w.breaks(durable, "feed %s was acknowledged, and its key later made feed %s", f.ID, got.ID) })
		}
		f = got
	}
	for id := f.ID; ; {
		var seen api.Feed
		err := w.ask(func(p *process) (err error) { seen, err = p.feeds.Feed(w.ctx, id, 0); return err })
		switch {
		case errors.Is(err, grid.ErrNotFound):
			w.with(func() { w.breaks(durable, "feed %s was acknowledged and is lost", id) })
			return f
		case err != nil:
		case seen.State == "succeeded" || seen.State == "cancelled":
			w.with(func() { delete(w.outside.awaited, id) })
			return seen
		case seen.State == "failed":
			o.rescue(seen, name == "orders" && r.IntN(2) == 0)
		default:
			w.with(func() { w.outside.awaited[id] = describe(seen) })
		}
		if !sleep(w.ctx, time.Second) {
			return f
		}
	}
}

func (o *operators) rescue(f api.Feed, cancel bool) {
	w := o.w
	w.with(func() {
		if f.Error == nil || *f.Error == "" {
			w.breaks(finishes, "feed %s has failed without a reason", f.ID)
		}
		if w.outside.awaited[f.ID] = describe(f); !cancel {
			w.outside.retries[f.Pipeline == "orders"]++
		}
	})
	_ = w.ask(func(p *process) (err error) { // the next look shows what came of it
		if cancel {
			_, err = p.feeds.Cancel(w.ctx, f.ID)
		} else {
			_, err = p.feeds.Retry(w.ctx, f.ID, api.FeedRetry{})
		}
		return err
	})
}
