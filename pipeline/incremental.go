package pipeline

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gridnode/gridnode/pipeline/record"
)

// defaultLookback covers a transaction that commits some time after it stamped its rows.
const defaultLookback = 5 * time.Minute

// No clock is further from UTC than these.
const (
	furthestWest = 12 * time.Hour
	furthestEast = 14 * time.Hour
)

// Incremental is how a pipeline reads only what is new.
type Incremental struct {
	// Field is the source's name of the field once the definition is parsed.
	Field    string         `key:"field" doc:"The field that grows when a record is added or changed."`
	Initial  record.Value   `key:"initial" doc:"Where the first feed starts. Without it, that feed reads everything."`
	Lookback *time.Duration `key:"lookback" doc:"How far before the watermark a feed starts, if the field is a time. Default: 5m."`
	Format   string         `key:"format" doc:"How the source writes the time: unix, unix_ms or a pattern."`
	By       string         `key:"by" enum:"file" doc:"With file, each new or changed file of a glob is read once."`

	initial Mark
	reader  *record.Type // nil if neither the schema nor Format says what the field is
	layout  string       // of a Format that is a pattern
	zone    *time.Location
	zoned   bool // the schema names the zone
}

// ByFile reports whether the pipeline remembers files in place of a watermark.
func (inc *Incremental) ByFile() bool { return inc.By != "" }

func (inc *Incremental) settle(at At, d *Definition) {
	if inc.ByFile() {
		for _, key := range []string{"field", "initial", "lookback", "format"} {
			if at.Has(key) {
				at.Key(key).failf("%s does not go with by: file", key)
			}
		}
		if d.SourceKind != "" && d.SourceKind != "file" {
			at.Key("by").failf("by: file needs a file source")
		}
		return
	}
	if inc.Field == "" {
		at.failf("incremental needs field, or by: file")
		return
	}
	if follower, ok := d.Source.(Follower); ok && !follower.UsesWatermark() {
		at.failf("the %s source never uses the watermark, so every feed would ask it for the same records: "+
			"put ${watermark} in its URL, query or body, or :watermark in its SQL", d.SourceKind)
	}
	if inc.Lookback != nil && *inc.Lookback < 0 {
		at.Key("lookback").failf("lookback cannot be negative")
	}
	if inc.settleType(at, d.Fields); at.Has("initial") {
		var err error
		inc.initial, err = inc.ParseMark(at.Key("initial").node.text)
		at.Key("initial").report(err)
	}
}

func (inc *Incremental) settleType(at At, fields []Field) {
	inc.zone = time.UTC
	if i := slices.IndexFunc(fields, func(f Field) bool { return f.Name == inc.Field || f.From == inc.Field }); i >= 0 {
		f := fields[i]
		inc.Field, inc.reader = f.From, f.converter
		switch f.Type {
		case "bool", "bytes", "json":
			at.Key("field").failf("%s is of type %s, and a watermark is a time, a number or a string", f.Name, f.Type)
		case "timestamp", "date":
			inc.Format = cmp.Or(inc.Format, f.Format)
		}
		if zone, err := record.Zone(f.Timezone); err == nil && f.Timezone != "" {
			inc.zone, inc.zoned = zone, true
		}
	}
	if inc.Format == "" {
		return
	}
	reader, err := record.NewType(record.KindTimestamp, inc.Format, inc.zone)
	if inc.reader = &reader; err == nil && inc.Format != "unix" && inc.Format != "unix_ms" {
		inc.layout, err = record.Layout(inc.Format, false)
	}
	at.Key("format").report(err)
}

// read makes a mark of a field's value. It points into v.
func (inc *Incremental) read(v record.Value) (Mark, error) {
	var err error
	switch v = v.Marked('.'); {
	case v.IsNull() || v.IsString() && strings.TrimSpace(v.Str()) == "":
		return Mark{}, nil
	case inc.reader != nil:
		v, err = inc.reader.Convert(v)
	case v.IsTime():
	case v.IsNumber() || v.IsString() && strings.Trim(v.Str(), " 0123456789") == "":
		v, err = record.Text(v.String()).Marked('.').AsNumber()
	default:
		timestamp := record.TypeOf(record.KindTimestamp)
		if v, err = timestamp.Convert(v); err != nil {
			err = fmt.Errorf("%w; if it is no time, give the field its type in the schema", err)
		}
	}
	return Mark{value: v}, err
}

// MarkOf makes a mark of a value as the source gives it.
func (inc *Incremental) MarkOf(v record.Value) (Mark, error) {
	m, err := inc.read(v)
	return m.spelt(v), err
}

// ParseMark reads a mark that a user typed: in the field's own format, or as an ISO 8601 time.
func (inc *Incremental) ParseMark(text string) (Mark, error) {
	m, err := inc.MarkOf(record.Text(text))
	if err != nil && inc.Format != "" {
		if plain, plainErr := (&Incremental{}).MarkOf(record.Text(text)); plainErr == nil && plain.value.IsTime() {
			return plain, nil
		}
	}
	if err == nil && m.IsZero() {
		err = errors.New("the value is empty")
	}
	return m, err
}

// Render is a mark as the source is to be given it.
func (inc *Incremental) Render(m Mark) record.Value {
	switch layout := cmp.Or(inc.layout, m.layout); {
	case m.IsZero():
		return record.Null()
	case !m.value.IsTime():
	case inc.Format == "unix":
		return record.Int(m.value.Time().Unix())
	case inc.Format == "unix_ms":
		return record.Int(m.value.Time().UnixMilli())
	case layout != "" && m.value.Kind() == record.KindTimestamp:
		return record.String(m.value.Time().In(inc.zone).Format(layout))
	}
	return m.value
}

// Start is where a feed begins that finds this watermark, which may be zero.
func (inc *Incremental) Start(watermark Mark) Mark {
	if watermark.IsZero() {
		return inc.initial
	}
	if !watermark.value.IsTime() {
		return watermark
	}
	start := watermark.at(watermark.value.Time().Add(-inc.lookback()))
	// A coarse format asks the source for more than that, and all of it must be recognised.
	if asked, err := inc.read(inc.Render(start)); err == nil && asked.Compare(start) < 0 {
		start.value = asked.value
	}
	if inc.initial.value.IsTime() && inc.initial.Compare(watermark) <= 0 {
		return start.Later(inc.initial)
	}
	return start
}

// at is another time in the form of m.
func (m Mark) at(t time.Time) Mark {
	if m.value.Kind() == record.KindDate {
		return Mark{record.Date(t.UTC()), m.layout}
	}
	return Mark{record.Timestamp(t), m.layout}
}

// Bounded returns the watermark for the highest mark that a feed has read, at the latest when it had
// run for took. A record that changes behind a feed's cursor is stamped after the feed began, and above
// the horizon that the source then gave, if any: the next feed must not start past those.
func (inc *Incremental) Bounded(m Mark, began time.Time, took time.Duration, horizon Mark) Mark {
	if !horizon.IsZero() && horizon.class() == m.class() && horizon.Compare(m) <= 0 {
		m, took = horizon, 0
	}
	if !m.value.IsTime() {
		return m
	}
	limit := began.Truncate(time.Microsecond)
	if inc.unplaced(m) {
		limit = inc.clockAt(began, m.value.Time(), took)
	}
	if m.value.Time().After(limit) {
		return m.at(limit)
	}
	return m
}

// Lowest is at or below what Bounded gives for m, or for any higher mark, however long the feed takes.
func (inc *Incremental) Lowest(m Mark, began time.Time, horizon Mark) Mark {
	if inc.unplaced(m) {
		began = began.Add(-furthestWest).Truncate(time.Second)
	}
	return inc.Bounded(m, began, 0, horizon)
}

// unplaced reports whether m is the time on a clock whose zone nobody has named.
func (inc *Incremental) unplaced(m Mark) bool {
	layout := cmp.Or(inc.layout, m.layout)
	return m.value.Kind() == record.KindTimestamp && !inc.zoned && layout != "" && !strings.Contains(layout, "07")
}

// clockAt is a time that such a clock had reached at began, given that it showed stamp at most took later.
func (inc *Incremental) clockAt(began, stamp time.Time, took time.Duration) time.Time {
	earliest := began.Add(-furthestWest).Truncate(time.Second)
	shown := stamp
	if took > inc.lookback()/10 { // the lookback covers a short read
		shown = stamp.Add(-took).Truncate(time.Second)
	}
	switch {
	case shown.Before(earliest), shown.After(began.Add(furthestEast)): // the stamp says nothing of the clock
		return earliest
	case shown.After(began):
		return began.Truncate(time.Second)
	}
	return shown
}

func (inc *Incremental) lookback() time.Duration {
	if inc.Lookback != nil {
		return *inc.Lookback
	}
	return defaultLookback
}
