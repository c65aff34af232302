package formats

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"unicode"
)

// row is one of the first rows of a file that are not blank.
type row struct {
	raw      []byte
	cells    [][]byte
	marks    []byte // in a sheet, the decimal mark that each cell proves, if it is text
	line     int64
	end      int  // offset of the next row
	afterGap bool // blank rows set it off from a row above
	filled   int  // cells that hold something
	known    int  // fields of the schema that its cells name
	knownAt  int  // the column of one of those
}

// sample is the first rows of a file as one delimiter splits them.
type sample struct {
	dialect
	rows    []row
	width   int // of the table: the row length that covers the most cells
	regular int // rows of that length
	known   int // the most fields that one row names
	header  int // index in rows
}

// chooseSample returns the split that yields most of the schema's fields or, failing that, the
// most regular table, with its header found.
func chooseSample(text []byte, lines int64, usual byte, options Options) (*sample, error) {
	fields := foldedNames(options.Fields)
	candidates := []byte{options.Delimiter}
	if options.Delimiter == 0 {
		candidates = append([]byte{usual}, bytes.ReplaceAll([]byte(delimiters), []byte{usual}, nil)...)
	}
	fixed := options.SkipRows != nil
	var samples []*sample
	for i, delimiter := range candidates {
		s := takeSample(splitter{dialect: dialect{delimiter: delimiter}, text: text, lines: lines}, fields, fixed)
		// Another delimiter must make a table, not only occur in some cells.
		if i == 0 || s.width > 1 && (s.known > 0 || fixed || 2*s.regular >= len(s.rows)) {
			samples = append(samples, s)
		}
	}
	slices.SortStableFunc(samples, func(a, b *sample) int { return b.compare(a) })
	best := samples[0]
	if len(samples) > 1 && best.compare(samples[1]) == 0 && best.delimiter != '\t' {
		return nil, errorf(0, "the cells could be separated by %q or by %q: set `delimiter`", best.delimiter, samples[1].delimiter)
	}
	var err error
	if !fixed && len(best.rows) > 0 {
		best.header, err = best.findHeader()
	}
	return best, err
}

func (s *sample) compare(other *sample) int {
	// A delimiter that splits nothing is regular in every file.
	tabular := func(s *sample) int {
		if s.width < 2 {
			return 0
		}
		return s.regular
	}
	return cmp.Or(cmp.Compare(s.known, other.known), cmp.Compare(tabular(s), tabular(other)), cmp.Compare(s.width, other.width))
}

// takeSample splits the first rows. With fixed, the first of them is the header.
func takeSample(split splitter, fields map[string]bool, fixed bool) *sample {
	s := &sample{dialect: split.dialect}
	size, gap := len(split.text), false
	lengths := map[int]int{}
	for len(s.rows) < sampleRows && split.next() {
		if split.blank() {
			gap = len(s.rows) > 0
			continue
		}
		r := row{raw: split.raw, cells: slices.Clone(split.cells), line: split.line, end: size - len(split.text), afterGap: gap}
		r.count(fields)
		if !fixed || len(s.rows) == 0 {
			s.known = max(s.known, r.known)
		}
		s.rows, gap = append(s.rows, r), false
		lengths[len(r.cells)]++
	}
	// A length that only one row has counts for little: it is more likely a ragged row than the table.
	covered := func(length int) int {
		if lengths[length] < 2 {
			return lengths[length]
		}
		return length * lengths[length]
	}
	for _, r := range s.rows {
		if s.width == 0 || !fixed && covered(len(r.cells)) > covered(s.width) {
			s.width = len(r.cells)
		}
	}
	s.regular = lengths[s.width]
	return s
}

func (r *row) count(fields map[string]bool) {
	var seen map[string]bool
	for i, cell := range r.cells {
		if isBlank(cell) {
			continue
		}
		r.filled++
		if len(fields) == 0 {
			continue
		}
		if name := foldName(unguard(string(cell))); fields[name] {
			if seen == nil {
				seen = map[string]bool{}
			}
			seen[name], r.knownAt = true, i
		}
	}
	r.known = len(seen)
}

// names reports whether one of the row's cells is a folded name.
func (r row) names(name string) bool {
	return slices.ContainsFunc(r.cells, func(cell []byte) bool { return foldName(string(cell)) == name })
}

// looksLikeNumber reports a cell of digits and punctuation, such as a number, a date or a time.
func looksLikeNumber(cell []byte) bool {
	digits := false
	for _, c := range string(cell) {
		if unicode.IsLetter(c) && (!digits || !strings.ContainsRune("eETZ", c)) {
			return false
		}
		digits = digits || '0' <= c && c <= '9'
	}
	return digits
}
