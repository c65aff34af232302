// Package targettest is the suite that every target passes. It promises that a target which does
// delivers each record once and in order, whichever of its calls a crash cuts off or repeats.
package targettest

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/pipeline/record"
)

// Row is a record as text, without its empty fields: what every kind of destination can give back.
type Row = map[string]string

// Case is a target with an empty destination of its own.
type Case struct {
	Target pipeline.Target
	Env    pipeline.Env
	// Read returns what a user of the destination sees, in order.
	Read func() []Row
	// Whole says that nothing shows before Finish.
	Whole bool
	// Leftovers, if set, names the working files or tables that exist.
	Leftovers func() []string
}

// Env returns an Env for one feed, with a files root of its own.
func Env(t testing.TB) pipeline.Env {
	return pipeline.Env{Pipeline: "test", FeedID: "1", Started: time.Unix(1e9, 0), FilesRoot: t.TempDir(), Confined: true, Term: 1}
}

// RowOf turns a record into a Row.
func RowOf(r record.Record) Row {
	row := Row{}
	for i, name := range r.Schema.Names() {
		if text := r.Values[i].Clone().String(); text != "" {
			row[name] = text
		}
	}
	return row
}

var inputs = map[string][][]string{
	"no records": nil,
	"one shape": {
		{`{"id":1,"name":"a"}`, `{"id":2,"name":"b, \"c\""}`},
		{`{"id":3,"name":"two\nlines"}`},
		{`{"id":4,"name":"é"}`, `{"id":5,"name":null}`},
	},
	"new fields": {
		{`{"id":1}`},
		{`{"id":2,"note":"x,\ny"}`, `{"tag":"=1+1","id":3}`},
		{`{"note":"z","id":4}`},
	},
}

// Run tests a target. start is called for each of many scenarios.
func Run(t *testing.T, start func(t *testing.T) Case) {
	for name, blocks := range inputs {
		calls := len(blocks) + 2
		scenario := func(title string, play func(*testing.T, *trial)) {
			t.Run(name+"/"+title, func(t *testing.T) { play(t, newTrial(t, start(t), blocks)) })
		}
		scenario("no crash", noCrash)
		scenario("a crash after every call", crashAlways)
		for call := range calls {
			scenario(fmt.Sprint("a crash before call ", call), func(t *testing.T, r *trial) {
				r.Advance(t, call).Moved().Advance(t, -1)
				r.check(t, r.want)
			})
			for _, moves := range []uint64{0, 1} {
				scenario(fmt.Sprintf("a crash after call %d, %d terms later", call, moves), func(t *testing.T, r *trial) {
					committed := r.Advance(t, call)
					committed.Advance(t, 1)
					committed.Env.Term += moves
					committed.Advance(t, -1)
					r.check(t, r.want)
				})
			}
			for later := 1; later <= calls-call; later++ {
				scenario(fmt.Sprintf("an owner paused before call %d wakes %d later", call, later), func(t *testing.T, r *trial) {
					pausedOwner(t, r, call, later)
				})
			}
			scenario(fmt.Sprint("an abort at call ", call), func(t *testing.T, r *trial) { abort(t, r, call) })
		}
	}
}

// trial is a feed about to begin, and what it should deliver.
type trial struct {
	Feed
	destination Case
	want        []Row
}

func newTrial(t *testing.T, c Case, blocks [][]string) *trial {
	r := &trial{Feed: Feed{Target: c.Target, Env: c.Env}, destination: c}
	for i, objects := range blocks {
		r.Blocks = append(r.Blocks, Encode(t, c.Target, uint64(i+1), objects...))
		var b record.Block
		for _, object := range objects {
			_ = b.AddJSON([]byte(object), 0) // Encode has read it
		}
		for _, added := range b.Records {
			r.want = append(r.want, RowOf(added))
		}
	}
	return r
}

func noCrash(t *testing.T, r *trial) {
	f := r.Feed
	for f.Batch = 2; !f.Finished; f = f.Advance(t, 1) {
		if r.destination.Whole {
			r.checkRows(t, nil)
		}
	}
	r.check(t, r.want)
}

func crashAlways(t *testing.T, r *trial) {
	for f := r.Feed; !f.Finished; f = f.Moved().Advance(t, 1).Moved() {
		f.Advance(t, 1)
	}
	r.check(t, r.want)
}

// pausedOwner lets a former owner make the one call that it can before its commit is refused.
func pausedOwner(t *testing.T, r *trial, call, later int) {
	paused := r.Advance(t, call)
	successor := paused.Moved().Advance(t, later)
	_, _ = paused.Call(t) // it may fail, but must do no harm
	successor.Advance(t, -1)
	r.checkRows(t, r.want)
	// An owner that had committed nothing cannot tell a finished feed from a new one.
	if call > 0 || !successor.Finished {
		r.check(t, r.want)
	}
}

func abort(t *testing.T, r *trial, call int) {
	f := r.Advance(t, call)
	if !f.Sealed {
		f.Advance(t, 1) // and the crash comes before its commit
	}
	f = f.Moved()
	for range 2 {
		if err := f.Target.Abort(t.Context(), f.Env, f.State); err != nil {
			t.Fatal(err)
		}
	}
	if r.destination.Whole {
		r.checkRows(t, nil)
	}
	r.checkLeftovers(t)
}

func (r *trial) check(t *testing.T, want []Row) {
	t.Helper()
	r.checkRows(t, want)
	r.checkLeftovers(t)
}

func (r *trial) checkRows(t *testing.T, want []Row) {
	t.Helper()
	if got := r.destination.Read(); !slices.EqualFunc(got, want, maps.Equal) {
		t.Errorf("the destination holds\n%q, not\n%q", got, want)
	}
}

func (r *trial) checkLeftovers(t *testing.T) {
	t.Helper()
	if r.destination.Leftovers == nil {
		return
	}
	if left := r.destination.Leftovers(); len(left) > 0 {
		t.Errorf("left behind: %q", left)
	}
}
