package sim

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/gridnode/gridnode/feeds"
	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/pipeline/record"
)

const (
	perPage      = 5
	pageAttempts = 3
	// The records of the source grow by one in each recordEvery. The other collections are fixed.
	recordEvery    = 300 * time.Millisecond
	shops, inStock = 3, 12
)

// outside is the source and the targets, which see what the feeds do to them.
type outside struct {
	w       *world
	targets map[string]*target
	// readings holds what each feed has asked the source for, by its id.
	readings map[string]*reading
	// retries counts, for the orders and for the family, how often a user may have retried a feed.
	retries map[bool]int
	// orders is how many there are once the faults have stopped.
	orders int
	// awaited holds the feeds that users wait for, as last seen.
	awaited map[string]string
}

// reading is one feed's requests. It is served the ids from first to last.
type reading struct {
	feed, pipeline, shop string
	first, last          int
	requests             int64
	// page is the furthest that was asked for, and tries how often.
	page, tries int
	// pending is when that page was last asked for, unless the source refused it.
	pending time.Time
	// excused counts the repeats that each crash has had to answer for.
	excused map[*harm]int
}

func newOutside(w *world) *outside {
	o := &outside{w: w, targets: map[string]*target{}, readings: map[string]*reading{}, retries: map[bool]int{}, awaited: map[string]string{}}
	for _, name := range targetNames {
		o.targets[name] = &target{name: name, ledgers: map[string]*ledger{}}
	}
	return o
}

func (p *process) connectors() *pipeline.Registry {
	type named struct {
		Name string `key:"name" required:"true" doc:"Which target it is."`
	}
	return pipeline.NewRegistry(feeds.FeedTarget,
		pipeline.DeclareSource("api", "A paginated API.", func(*struct{}, pipeline.At) (pipeline.Source, error) { return source{p}, nil }),
		pipeline.DeclareTarget("sink", "A table with a ledger.", func(c *named, _ pipeline.At) (pipeline.Target, error) {
			return sink{p, p.w.outside.targets[c.Name]}, nil
		}))
}

// source behaves as the HTTP source does: it asks for a permit, and is never read ahead.
type source struct{ p *process }

func (source) ReadAhead() bool                                           { return false }
func (source) Fingerprint(context.Context, pipeline.Env) (string, error) { return "", nil }

func (s source) Open(_ context.Context, env pipeline.Env, cursor pipeline.Cursor) (pipeline.Reader, error) {
	page, _ := strconv.Atoi(string(cursor))
	return &reader{s.p, env, page}, nil
}

type reader struct {
	p    *process
	env  pipeline.Env
	page int
}

func (*reader) Close() error { return nil }

func (r *reader) Page(ctx context.Context, emit func(pipeline.Chunk) error) (pipeline.Page, error) {
	p, w := r.p, r.p.w
	if err := r.env.Permit(ctx); err != nil {
		return pipeline.Page{}, err
	}
	if err := p.spend(ctx, 0); err != nil {
		return pipeline.Page{}, err
	}
	var of *reading
	var refusal error
	var takes time.Duration
	w.with(func() {
		if refusal = errDown; p.ctx.Err() == nil {
			of, takes = w.outside.reading(r.env), between(w.noise, 0, 500*time.Millisecond)
			refusal = w.outside.request(p, of, r.page)
		}
	})
	p.pass(duringRequest)
	if err := errors.Join(p.spend(ctx, takes), refusal); err != nil {
		return pipeline.Page{}, err
	}
	first := of.first + r.page*perPage
	last := min(first+perPage-1, of.last)
	err := emit(pipeline.Chunk{Bytes: 32 * perPage, Parse: func(b *record.Block) (err error) {
		for id := first; id <= last; id++ {
			err = errors.Join(err, b.AddJSON(fmt.Appendf(nil, `{"id":%d}`, id), int64(id-first+1)))
		}
		return err
	}})
	r.page++
	return pipeline.Page{Next: strconv.AppendInt(nil, int64(r.page), 10), More: last < of.last}, err
}

func (o *outside) reading(env pipeline.Env) *reading {
	if o.readings[env.FeedID] == nil {
		r := &reading{feed: env.FeedID, pipeline: env.Pipeline, first: 1, last: shops, excused: map[*harm]int{}}
		switch env.Pipeline {
		case "orders":
			r.first, _ = strconv.Atoi(string(env.Watermark.AppendJSON(nil)))
			r.first, r.last = max(r.first, 1), o.ordersNow()
		case "stock":
			r.shop, r.last = string(env.Params["shop"].AppendJSON(nil)), inStock
		}
		o.readings[env.FeedID] = r
	}
	return o.readings[env.FeedID]
}

func (o *outside) ordersNow() int {
	if o.orders > 0 {
		return o.orders
	}
	return 1 + int(time.Since(o.w.began)/recordEvery)
}

// request checks a request against those before it, and returns the source's refusal, if any.
func (o *outside) request(p *process, r *reading, page int) error {
	w := o.w
	switch r.requests++; {
	case page < r.page:
		w.breaks(frugal, "feed %s asks for page %d again, after page %d", r.feed, page+1, r.page+1)
	case page > r.page:
		r.page, r.tries = page, 0
	case !r.pending.IsZero() && !r.excuse(w.harms):
		w.breaks(frugal, "feed %s repeats on %s its request of %s ago for page %d, and no fault accounts for that",
			r.feed, p.host.name, time.Since(r.pending), page+1)
	}
	r.pending = time.Time{}
	fate := w.noise.IntN(100)
	if fate < 4 && !w.healed {
		return pipeline.WaitUntil(p.now().Add(time.Second), errors.New("too many requests"))
	}
	if r.tries++; r.tries > pageAttempts*(1+o.retries[r.pipeline == "orders"]) {
		w.breaks(finishes, "feed %s tries page %d for the %dth time", r.feed, page+1, r.tries)
	}
	if unlucky := r.tries > 1 && fate < 60; (fate < 12 || unlucky) && !w.healed {
		return errors.New("the source failed")
	}
	r.pending = time.Now()
	return nil
}

// excuse finds a fault since the pending request. A crash answers for one repeat of a feed.
func (r *reading) excuse(harms []*harm) bool {
	for _, h := range harms {
		if (h.to.IsZero() || h.to.After(r.pending)) && (h.crashes == 0 || r.excused[h] < h.crashes) {
			r.excused[h]++
			return true
		}
	}
	return false
}
