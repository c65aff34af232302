package formats

import (
	"regexp"
	"slices"
)

// findHeader returns the row that names the columns. Rows above it are titles and are left out, so
// it is taken to be below the first row only on evidence.
func (s *sample) findHeader() (int, error) {
	if s.known > 0 {
		return s.headerBySchema()
	}
	return s.headerByShape()
}

func (s *sample) headerBySchema() (int, error) {
	var best []int
	for i, r := range s.rows {
		if r.known == s.known {
			best = append(best, i)
		}
	}
	spanning := slices.DeleteFunc(slices.Clone(best), func(i int) bool { return len(s.rows[i].cells) < s.width })
	if len(spanning) > 0 {
		best = spanning
	}
	at := best[0]
	header := s.rows[at]
	for _, other := range best[1:] {
		// One name in another column is only a value that happens to be a field's name.
		if s.known > 1 || s.rows[other].knownAt == header.knownAt {
			return 0, s.eitherOf(at, other)
		}
	}
	// So is one name in the midst of full rows.
	if s.known == 1 && at > 0 && !header.afterGap && s.rows[at-1].filled >= header.filled && s.width > 1 {
		return 0, s.eitherOf(0, at)
	}
	return at, nil
}

func (s *sample) headerByShape() (int, error) {
	most := 0
	for _, r := range s.rows {
		if len(r.cells) == s.width {
			most = max(most, r.filled)
		}
	}
	spans := func(r row) bool { return 2*r.filled > most }
	at := max(slices.IndexFunc(s.rows, spans), 0)
	if first, r := s.rows[0], s.rows[at]; at > 0 {
		switch {
		case r.afterGap && !looksLikeNumber(r.cells[0]), r.allNames() && s.numbersUnder(at) > 0:
		case at == 1 && len(first.cells) == s.width && isBlank(first.cells[0]):
			at = 0 // the header of a table whose first column, an index, has no name
		default:
			return 0, s.eitherOf(0, at)
		}
	}
	// Details such as "Store,North" can be as wide as the table below them.
	const mostDetails = 20
	for i := at + 1; i < min(len(s.rows), at+mostDetails); i++ {
		r, header := s.rows[i], s.rows[at]
		if !spans(r) || !r.allNames() {
			continue
		}
		numbers := s.numbersUnder(i)
		if numbers > 1 || r.afterGap && (numbers > 0 || r.filled > header.filled) {
			return 0, s.eitherOf(at, i)
		}
	}
	if r := s.rows[at]; r.looksLikeRecord() {
		return 0, errorf(r.line, "%s looks like a record, not a header: add a line of column names or, if these are the names, set `skip_rows: %d`",
			excerpt(r.raw), r.line-1)
	}
	return at, nil
}

var year = regexp.MustCompile(`^(\D*|.*[-/. ])(19|20)\d\d([-/ ].*)?$`)

// looksLikeRecord reports a row with numbers, other than the years or dates that head the later columns of a report.
func (r row) looksLikeRecord() bool {
	return looksLikeNumber(r.cells[0]) || slices.ContainsFunc(r.cells, func(cell []byte) bool {
		return looksLikeNumber(cell) && !year.Match(cell)
	})
}

// allNames reports a row whose cells are all different words.
func (r row) allNames() bool {
	seen := map[string]bool{}
	for _, cell := range r.cells {
		if !isBlank(cell) && (looksLikeNumber(cell) || seen[string(cell)]) {
			return false
		}
		seen[string(cell)] = true
	}
	return true
}

// numbersUnder counts the cells of a row that have numbers, and nothing else, below them.
func (s *sample) numbersUnder(at int) (count int) {
	for column, name := range s.rows[at].cells {
		numbers, others := 0, 0
		for _, r := range s.rows[at+1:] {
			if column < len(r.cells) && looksLikeNumber(r.cells[column]) {
				numbers++
			} else if column < len(r.cells) && !isBlank(r.cells[column]) {
				others++
			}
		}
		if !isBlank(name) && numbers > 0 && others == 0 {
			count++
		}
	}
	return count
}

func (s *sample) eitherOf(a, b int) error {
	first, second := s.rows[a], s.rows[b]
	return errorf(0, "the header could be line %d (%s) or line %d (%s): set `skip_rows` to %d or %d",
		first.line, excerpt(first.raw), second.line, excerpt(second.raw), first.line-1, second.line-1)
}
