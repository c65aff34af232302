package formats

import (
	"bytes"
	"strings"

	"github.com/gridnode/gridnode/pipeline/record"
)

// numberCells gives the decimal mark, or 0, of each numeric field of the schema by its folded name.
// It is nil for a JSON file with no decimal commas, whose strings have a point as its numbers do.
type numberCells map[string]byte

// withNumberCells has a JSON reader take the strings in numeric fields as a table's cells are taken.
func withNumberCells(open opener) opener {
	return func(in Input, options Options, at Position) (_ Reader, err error) {
		if options.cells, err = findNumberCells(in, options); err != nil {
			return nil, err
		}
		return open(in, options, at)
	}
}

func findNumberCells(in Input, options Options) (numberCells, error) {
	cells := numberCells{}
	for _, field := range options.Fields {
		if field.Type == "int" || field.Type == "decimal" || field.Type == "float" {
			cells[foldName(field.From)] = options.Decimal
		}
	}
	if len(cells) == 0 || options.Decimal != 0 {
		return cells, nil
	}
	w, err := openText(in, options.Encoding, Position{})
	if err == nil {
		err = w.fill(sampleBytes)
	}
	if err != nil {
		return nil, err
	}
	fractions, points, commas := fractionNames(options.Fields), map[string]bool{}, map[string]bool{}
	for name, text := range numericStrings(w.text[:min(len(w.text), sampleBytes)]) {
		if name = foldName(name); !fractions[name] {
			continue
		}
		if !commas[name] && strings.Contains(text, ",") {
			commas[name] = record.DecimalMark(text) == ','
		}
		if !points[name] && strings.Contains(text, ".") {
			points[name] = record.DecimalMark(text) == '.'
		}
	}
	usual := true
	for name := range cells {
		if usual = usual && !commas[name]; commas[name] && !points[name] {
			cells[name] = ','
		} else if points[name] && !commas[name] {
			cells[name] = '.'
		}
	}
	if usual {
		return nil, nil
	}
	return cells, nil
}

// numericStrings yields the members of JSON text whose values are strings that look like numbers.
// It goes by quotes alone, so that neither a broken line nor the end of a sample stops it.
func numericStrings(text []byte) func(yield func(name, value string) bool) {
	return func(yield func(name, value string) bool) {
		for rest := text; len(rest) > 0; {
			var line, name []byte
			for line, rest = cutLine(rest); ; {
				between, opened, _ := bytes.Cut(line, []byte{'"'})
				end := stringEnd(opened)
				if end < 0 {
					break
				}
				value := opened[:end]
				if looksLikeNumber(value) && string(bytes.TrimSpace(between)) == ":" && !yield(record.View(name), record.View(value)) {
					return
				}
				name, line = value, opened[end+1:]
			}
		}
	}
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

func (c numberCells) apply(b *record.Block) {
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
			}
		}
	}
}
