package formats

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/pipeline/record"
)

// NumberCells gives the decimal mark, or 0, of each member that is or holds a numeric field, by its
// folded name. It is nil for JSON with no decimal commas, whose strings have a point as its numbers do.
type NumberCells map[string]byte

// DecimalSigns names the fields whose strings have shown a decimal point, and a decimal comma, in
// the first MiB of some JSON.
type DecimalSigns struct {
	Sampled int      `json:"sampled"`
	Points  []string `json:"points,omitzero"`
	Commas  []string `json:"commas,omitzero"`
}

// withNumberCells has a JSON reader take the strings in numeric fields as a table's cells are taken.
func withNumberCells(open opener) opener {
	return func(in Input, options Options, at Position) (Reader, error) {
		var signs DecimalSigns
		if options.Decimal == 0 && len(fractionNames(options.Fields)) > 0 {
			w, err := openText(in, options.Encoding, Position{})
			if err == nil {
				err = w.fill(sampleBytes)
			}
			if err != nil {
				return nil, err
			}
			signs = signs.After(options.Fields, record.Text(record.View(w.text)))
		}
		options.cells = signs.Cells(options.Fields, options.Decimal)
		return open(in, options, at)
	}
}

// After returns the signs with those in more JSON text.
func (s DecimalSigns) After(fields []pipeline.Field, more ...record.Value) DecimalSigns {
	fractions := fractionNames(fields)
	var sample []byte
	for _, v := range more {
		if len(fractions) == 0 || s.Sampled >= sampleBytes {
			break
		}
		sample = append(sample[:0], v.Str()[:min(len(v.Str()), sampleBytes-s.Sampled)]...)
		s.Sampled += len(sample)
		for name, text := range numericStrings(sample) {
			if name = foldName(name); fractions[name] {
				s.Points, s.Commas = noteMark(s.Points, '.', name, text), noteMark(s.Commas, ',', name, text)
			}
		}
	}
	return s
}

func noteMark(names []string, mark byte, name, text string) []string {
	if strings.IndexByte(text, mark) < 0 || slices.Contains(names, name) || record.DecimalMark(text) != mark {
		return names
	}
	return append(slices.Clip(names), strings.Clone(name))
}

// Cells returns the marks that follow from the signs, unless one is given.
func (s DecimalSigns) Cells(fields []pipeline.Field, given byte) NumberCells {
	if given == 0 && len(s.Commas) == 0 {
		return nil
	}
	cells, wholes := NumberCells{}, []string{}
	for _, field := range fields {
		from := foldName(field.From)
		switch root, leaf := endsOf(field); field.Type {
		case "int":
			wholes = append(wholes, from, root)
		case "decimal", "float":
			cells.agree(from, cmp.Or(given, s.markOf(from)))
			cells.agree(root, cmp.Or(given, s.markOf(leaf)))
		}
	}
	for _, name := range wholes {
		cells[name] = cmp.Or(cells[name], given)
	}
	return cells
}

func (s DecimalSigns) markOf(name string) byte {
	switch point, comma := slices.Contains(s.Points, name), slices.Contains(s.Commas, name); {
	case point == comma:
		return 0
	case point:
		return '.'
	}
	return ','
}

// agree leaves a member that holds several fields without a mark, unless they have the same.
func (c NumberCells) agree(name string, mark byte) {
	if other, shared := c[name]; shared && other != mark {
		mark = 0
	}
	c[name] = mark
}

// numericStrings yields the members of JSON text whose values are strings that look like numbers.
// It goes by quotes alone, so that neither a broken line nor the end of a sample stops it.
func numericStrings(text []byte) func(yield func(name, value string) bool) {
	return func(yield func(name, value string) bool) {
		var line, name []byte
		var gap string // what has followed the last string, without spaces
		for rest := text; len(rest) > 0; {
			for line, rest = cutLine(rest); ; {
				start := bytes.IndexByte(line, '"')
				if start < 0 {
					start = len(line)
				}
				if len(gap) <= len(":") {
					gap += record.View(bytes.TrimSpace(line[:start]))
				}
				end := stringEnd(line[min(start+1, len(line)):])
				if end < 0 {
					break
				}
				value := unquoted(line[start : start+end+2])
				if gap == ":" && looksLikeNumber(value) && !yield(record.View(name), record.View(value)) {
					return
				}
				name, gap, line = value, "", line[start+end+2:]
			}
		}
	}
}

func unquoted(quoted []byte) []byte {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	text, _ := jsontext.AppendUnquote(nil, quoted) // the reader reports what is wrong with it
	return text
}

// stringEnd finds the quote that closes a JSON string, or -1.
func stringEnd(text []byte) int {
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			return i
		}
	}
	return -1
}

// Apply marks the numeric fields of a block's records.
func (c NumberCells) Apply(b *record.Block) {
	if len(c) == 0 {
		return
	}
	var shape *record.Schema
	marks := map[int]byte{} // by place in the shape
	for _, r := range b.Records {
		if r.Schema != shape {
			shape = r.Schema
			clear(marks)
			for i, name := range shape.Names() {
				if mark, numeric := c[foldName(name)]; numeric {
					marks[i] = mark
				}
			}
		}
		for i, mark := range marks {
			if r.Values[i].IsString() {
				r.Values[i] = record.Text(r.Values[i].Str()).Marked(mark)
			} else if r.Values[i].IsObject() {
				r.Values[i] = r.Values[i].Marked(cmp.Or(mark, record.EitherMark))
			}
		}
	}
}
