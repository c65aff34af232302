package pipeline

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/gridnode/gridnode/pipeline/record"
)

// Window is what an incremental feed lets through its gate. Other records count as filtered.
type Window struct {
	// From is the least mark, and Until the first that is too great. Zero is no bound.
	From, Until Mark
	// Known, if set, reports which of a block's records an earlier feed has read as
	// they are. Records without a mark pass the bounds, so only this holds them back.
	Known func([]Sighting) ([]bool, error)
}

// Sighting stands for the content of one record that was read.
type Sighting struct {
	Digest uint64
	// Rank is that of the record's mark, or positive infinity if it has none.
	Rank float64
}

// Sifted is what the window saw of one chunk.
type Sifted struct {
	Highest Mark
	// Sightings are the records within the bounds, and Fresh counts those that were not known.
	Sightings []Sighting
	Fresh     int

	filtered, rejected int
}

// sift removes from b the records that the window holds back, and those whose mark cannot be read.
func (w *Window) sift(inc *Incremental, b *record.Block, result *Result) error {
	s := &result.Sifted
	s.Sightings = make([]Sighting, 0, len(b.Records))
	var finder fieldFinder
	var highest record.Value
	var scratch []byte
	unreadable := map[int]error{}
	inside := b.Records[:0]
	for _, r := range b.Records {
		v, found := finder.get(r, inc.Field)
		if !found && b.Header {
			return Permanentf("%s has no column %q, which incremental follows%s", b.File, inc.Field, Suggest(inc.Field, r.Schema.Names()))
		}
		sighting := Sighting{Rank: math.Inf(1)}
		if m, err := inc.read(v); err != nil {
			unreadable[len(inside)] = err
		} else if !m.IsZero() {
			if err := inc.checkClass(m, w.From, w.Until, s.Highest); err != nil {
				return err
			}
			if m.Compare(w.From) < 0 || !w.Until.IsZero() && m.Compare(w.Until) >= 0 {
				s.filtered++
				continue
			}
			if sighting.Rank = m.Rank(); m.Compare(s.Highest) > 0 {
				s.Highest, highest = m, v
			}
		}
		sighting.Digest, scratch = digestOf(r, scratch)
		inside, s.Sightings = append(inside, r), append(s.Sightings, sighting)
	}
	s.Highest = s.Highest.spelt(highest)

	known := make([]bool, len(inside))
	if w.Known != nil {
		var err error
		if known, err = w.Known(s.Sightings); err != nil {
			return fmt.Errorf("look up the records of the last feed: %w", err)
		}
	}
	b.Records = inside[:0]
	for i, r := range inside {
		if known[i] {
			s.filtered++
			continue
		}
		if s.Fresh++; len(unreadable) > 0 && unreadable[i] != nil {
			s.rejected++
			result.violate(b, &r, Route{}, &fault{RuleType, inc.Field, fmt.Sprintf("%s: %v", inc.Field, unreadable[i])})
			continue
		}
		b.Records = append(b.Records, r)
	}
	return nil
}

// count adds the records that never reached the steps to a result that has been tallied.
func (s *Sifted) count(r *Result) {
	r.Filtered, r.Rejected, r.Read = r.Filtered+s.filtered, r.Rejected+s.rejected, r.Read+s.filtered+s.rejected
}

func (inc *Incremental) checkClass(m Mark, others ...Mark) error {
	for _, other := range others {
		if !other.IsZero() && other.class() != m.class() {
			return Permanentf("incremental cannot compare %s %s, which is %s, with %s, which is %s: "+
				"if the field counts seconds or milliseconds, set format: unix or unix_ms; if it has changed, reset the watermark",
				inc.Field, m.value.Excerpt(), m.class(), other.value.Excerpt(), other.class())
		}
	}
	if inc.Lookback != nil && *inc.Lookback > 0 && !m.value.IsTime() {
		return Permanentf("lookback needs a time, and %s %s is %s: if it counts seconds or milliseconds, set format: unix or unix_ms",
			inc.Field, m.value.Excerpt(), m.class())
	}
	return nil
}

// digestOf is the same whatever the order of r's fields, and whether a null one is left out.
func digestOf(r record.Record, scratch []byte) (digest uint64, _ []byte) {
	for i, name := range r.Schema.Names() {
		if v := r.Values[i]; !v.IsNull() {
			scratch = v.AppendJSON(append(append(scratch[:0], name...), 0))
			digest += xxhash.Sum64(scratch)
		}
	}
	return digest, scratch
}

// fieldFinder finds a field as the schema does: by its name, in another case, or as a path.
type fieldFinder struct {
	schema *record.Schema
	binding
}

func (f *fieldFinder) get(r record.Record, name string) (v record.Value, found bool) {
	if r.Schema != f.schema {
		f.schema, f.binding = r.Schema, binding{column: r.Schema.Index(name)}
		if f.column < 0 {
			f.column = slices.IndexFunc(r.Schema.Names(), func(other string) bool { return foldName(other) == foldName(name) })
		}
		if f.column < 0 {
			path := strings.Split(strings.TrimPrefix(name, "$."), ".")
			f.binding = binding{r.Schema.Index(path[0]), path[1:]}
		}
	}
	if f.column < 0 {
		return v, false
	}
	v = r.Values[f.column]
	for _, member := range f.path {
		v = v.Member(member)
	}
	return v, true
}
