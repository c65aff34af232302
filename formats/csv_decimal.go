package formats

import (
	"bytes"
	"slices"

	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/pipeline/record"
)

// decimalMarks gives each numeric column the mark that its cells prove. A column that proves both
// has none. One that proves neither has a point if commas separate the cells, unless a decimal
// field of the schema shows that this file uses commas for both.
func (t *table) decimalMarks(text []byte, options Options) []byte {
	marks := bytes.Repeat([]byte{options.Decimal}, t.schema.Len())
	if options.Decimal != 0 {
		return marks
	}
	const enough = 20 // proofs for a column; the search for more would only cost time
	points, commas := make([]int, len(marks)), make([]int, len(marks))
	for s := (splitter{dialect: t.dialect, text: text}); s.next(); {
		if len(s.cells) < len(marks) || usedWidth(s.cells) > len(marks) {
			continue
		}
		for i, cell := range s.cells[:len(marks)] {
			if points[i]+commas[i] >= enough || !looksLikeNumber(cell) {
				continue
			}
			switch record.DecimalMark(record.View(cell)) {
			case '.':
				points[i]++
			case ',':
				commas[i]++
			}
		}
	}
	fractions := fractionNames(options.Fields)
	pointIsUsual := t.delimiter == ','
	for i, name := range t.schema.Names() {
		pointIsUsual = pointIsUsual && (commas[i] <= points[i] || !fractions[foldName(name)])
	}
	for i := range marks {
		if commas[i] > 0 && points[i] == 0 {
			marks[i] = ','
		} else if commas[i] == 0 && (points[i] > 0 || pointIsUsual) {
			marks[i] = '.'
		}
	}
	return marks
}

func fractionNames(fields []pipeline.Field) map[string]bool {
	return foldedNames(slices.DeleteFunc(slices.Clone(fields), func(f pipeline.Field) bool { return f.Type != "decimal" && f.Type != "float" }))
}
