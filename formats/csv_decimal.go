package formats

import (
	"bytes"
	"strings"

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

// fractionNames has the folded names under which a file may hold the schema's decimals and floats.
func fractionNames(fields []pipeline.Field) map[string]bool {
	names := map[string]bool{}
	for _, field := range fields {
		if field.Type == "decimal" || field.Type == "float" {
			_, leaf := endsOf(field)
			names[foldName(field.From)], names[leaf] = true, true
		}
	}
	return names
}

// endsOf returns the folded first and last names of a field's path, as the file spells them.
func endsOf(field pipeline.Field) (root, leaf string) {
	from := foldName(field.From)
	if field.From == field.Name {
		return from, from
	}
	path := strings.Split(strings.TrimSuffix(strings.TrimPrefix(from, "$."), ".#text"), ".")
	return path[0], strings.TrimPrefix(path[len(path)-1], "@")
}
