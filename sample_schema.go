package gridnode

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/gridnode/gridnode/formats"
	"github.com/gridnode/gridnode/pipeline/record"
)

// SampleField is a field of the schema that a sample suggests.
type SampleField struct {
	Name   string `json:"name"`
	Type   string `json:"type"`
	Format string `json:"format,omitzero"`
	// Note says what the sample could not settle.
	Note string `json:"note,omitzero"`
}

// reading is a type that a field may have. It is stricter than the schema is:
// 00501, +4420 and 1e5 all convert to numbers, and are more likely codes.
type reading struct {
	kind   record.Kind
	format string
	// spelling is what text must look like. A value that is no text fits by its kind.
	spelling *regexp.Regexp
	kinds    []record.Kind
	// cellsOnly keeps a JSON string from being taken for a number or a bool.
	cellsOnly bool
}

var slashedDate = regexp.MustCompile(`^\d\d/\d\d/\d{4}$`)

// readings are tried in order.
var readings = []reading{
	{record.KindInt, "", regexp.MustCompile(`^-?(0|[1-9]\d*)$`), []record.Kind{record.KindInt}, true},
	{record.KindFloat, "", regexp.MustCompile(`^$`), []record.Kind{record.KindFloat}, true},
	{record.KindDecimal, "", regexp.MustCompile(`^-?(0([.,]\d+)?|[1-9][\d.,]*)$`), []record.Kind{record.KindInt, record.KindDecimal, record.KindFloat, record.KindNumber}, true},
	{record.KindBool, "", regexp.MustCompile(`^(?i:true|false|yes|no)$`), []record.Kind{record.KindBool}, true},
	{record.KindDate, "DD/MM/YYYY", slashedDate, nil, false},
	{record.KindDate, "MM/DD/YYYY", slashedDate, nil, false},
	{record.KindDate, "", regexp.MustCompile(`^[^:]*\D[^:]*$`), []record.Kind{record.KindDate}, false},
	{record.KindTimestamp, "", regexp.MustCompile(`\D`), []record.Kind{record.KindDate, record.KindTimestamp}, false},
	{record.KindBytes, "", regexp.MustCompile(`^$`), []record.Kind{record.KindBytes}, true},
}

func (r reading) fits(v record.Value) bool {
	if slices.Contains(r.kinds, v.Kind()) {
		return true
	}
	isText := v.Kind() == record.KindText || v.Kind() == record.KindNumber && r.cellsOnly || v.Kind() == record.KindString && !r.cellsOnly
	if !isText || !r.spelling.MatchString(strings.TrimSpace(v.Str())) {
		return false
	}
	to, err := record.NewType(r.kind, r.format, nil)
	if err == nil {
		_, err = to.Convert(v)
	}
	return err == nil
}

// schemaSurvey narrows down the type of each field that it is shown.
type schemaSurvey struct {
	mu     sync.Mutex
	fields map[string]*surveyed
}

type surveyed struct {
	name           string
	first          [3]int64 // the page, row and column where it was first seen
	readings       []reading
	filled, nested bool
}

// watching returns parse, which shows the survey each block that it fills.
func (s *schemaSurvey) watching(parse func(*record.Block) error, page int64) func(*record.Block) error {
	return func(b *record.Block) error {
		defer s.add(b, page)
		return parse(b)
	}
}

func (s *schemaSurvey) add(b *record.Block, page int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range b.Records {
		for i, name := range r.Schema.Names() {
			f, at := s.fields[name], [3]int64{page, r.Row, int64(i)}
			if f == nil && len(s.fields) < formats.MaxColumns {
				f = &surveyed{name: name, first: at, readings: slices.Clone(readings)}
				s.fields[name] = f
			} else if f == nil {
				continue
			}
			if slices.Compare(at[:], f.first[:]) < 0 { // blocks come in any order
				f.first = at
			}
			v := r.Values[i]
			if i < len(b.DecimalMarks) {
				v = v.Marked(b.DecimalMarks[i])
			}
			if !v.IsNull() && (!v.IsString() || strings.TrimSpace(v.Str()) != "") {
				f.filled, f.nested = true, f.nested || v.Kind() == record.KindJSON
				f.readings = slices.DeleteFunc(f.readings, func(r reading) bool { return !r.fits(v) })
			}
		}
	}
}

func (s *schemaSurvey) schema() (fields []SampleField) {
	var seen []*surveyed
	for _, f := range s.fields {
		seen = append(seen, f)
	}
	slices.SortFunc(seen, func(a, b *surveyed) int { return slices.Compare(a.first[:], b.first[:]) })
	for _, f := range seen {
		field := SampleField{Name: f.name, Type: "string"}
		switch {
		case !f.filled:
			field.Note = "empty in every record read"
		case f.nested:
			field.Type = "json"
		case len(f.readings) > 1 && f.readings[0].format != "" && f.readings[1].format != "":
			field.Note = "for a date, write {type: date, format: DD/MM/YYYY} or MM/DD/YYYY"
		case len(f.readings) > 0:
			field.Type, field.Format = f.readings[0].kind.String(), f.readings[0].format
		}
		fields = append(fields, field)
	}
	return fields
}
