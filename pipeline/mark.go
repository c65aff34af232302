package pipeline

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/gridnode/gridnode/pipeline/record"
)

// Mark is a value of an incremental field: a time, a number or text. The zero Mark is none.
type Mark struct {
	value record.Value
	// layout is how the source spelt a time that had no zone, which is how it is asked for more.
	layout string
}

const wallLayout = time.DateTime + ".999999999"

var zonelessLayouts = []string{time.DateOnly, wallLayout, "2006-01-02T15:04:05.999999999"}

// spelt notes the spelling of the value that m was read from.
func (m Mark) spelt(original record.Value) Mark {
	m.value = m.value.Clone()
	if m.value.IsTime() && original.IsTime() && (original.Zoneless() || !m.value.Time().Equal(original.Time())) {
		m.layout = wallLayout // a database's zoneless time, which the schema's zone may have placed
	}
	if m.value.IsTime() && original.IsString() {
		for _, layout := range zonelessLayouts {
			if _, err := time.Parse(layout, strings.TrimSpace(original.Str())); err == nil {
				m.layout = layout
			}
		}
	}
	return m
}

// IsZero reports whether m is no value.
func (m Mark) IsZero() bool { return m.value.IsNull() }

func (m Mark) String() string { return m.value.String() }

func (m Mark) class() string {
	switch {
	case m.value.IsTime():
		return "a time"
	case m.value.IsNumber():
		return "a number"
	}
	return "text"
}

// Compare orders marks of one class. The zero Mark comes before all others.
func (m Mark) Compare(other Mark) int {
	a, b := m.value, other.value
	switch {
	case m.IsZero() && other.IsZero():
		return 0
	case m.IsZero():
		return -1
	case other.IsZero():
		return 1
	case a.IsTime() && b.IsTime():
		return a.Time().Compare(b.Time())
	case a.Kind() == record.KindInt && b.Kind() == record.KindInt:
		return cmp.Compare(a.Int(), b.Int())
	case a.Kind() == record.KindFloat || b.Kind() == record.KindFloat:
		return cmp.Compare(m.Rank(), other.Rank())
	case a.IsNumber() && b.IsNumber():
		return a.Big().Cmp(b.Big())
	}
	return strings.Compare(a.Str(), b.Str())
}

// Later returns the greater of two marks.
func (m Mark) Later(other Mark) Mark {
	if m.Compare(other) < 0 {
		return other
	}
	return m
}

// Rank is a number that never falls as m grows. Close marks may share one.
func (m Mark) Rank() float64 {
	switch v := m.value; {
	case m.IsZero():
		return -math.MaxFloat64
	case v.IsTime():
		return float64(v.Time().UnixMicro())
	case v.Kind() == record.KindInt:
		return float64(v.Int())
	case v.IsNumber():
		rank, _ := strconv.ParseFloat(v.String(), 64) // past its range, that gives an infinity
		return max(min(rank, math.MaxFloat64), -math.MaxFloat64)
	default:
		var head [8]byte
		copy(head[:], v.Str())
		return float64(binary.BigEndian.Uint64(head[:]))
	}
}

type storedMark struct {
	Type   string `json:"type"`
	Value  string `json:"value"`
	Layout string `json:"layout,omitzero"`
}

// MarshalJSON keeps the type and every digit. Leave a zero Mark out, with omitzero.
func (m Mark) MarshalJSON() ([]byte, error) {
	return json.Marshal(storedMark{m.value.Kind().String(), m.value.String(), m.layout})
}

// UnmarshalJSON reads what MarshalJSON wrote.
func (m *Mark) UnmarshalJSON(data []byte) (err error) {
	var stored storedMark
	if err := json.Unmarshal(data, &stored); err != nil {
		return err
	}
	t := record.TypeOf(kindNamed(stored.Type))
	m.layout = stored.Layout
	if m.value = record.String(stored.Value); t.Kind() != record.KindString {
		m.value, err = t.Convert(record.Text(stored.Value).Marked('.'))
	}
	return err
}
