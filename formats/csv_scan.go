package formats

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/bits"
)

// dialect is how one CSV file separates its cells.
//
// encoding/csv is not used. It cannot cut a file at a record boundary without parsing it, takes a
// lone CR for text, rewrites CRLF inside a cell, allocates for each row, and accepts 12" pipe only
// with LazyQuotes, under which a quote that never closes swallows the rows after it.
type dialect struct {
	delimiter byte
	padded    bool // a space follows each delimiter
}

var errOpenQuote = errors.New(`a quote opens a cell and never closes it: close it, or write the cell as "..." with its own quotes doubled`)

// A quote opens a cell only as its first character after any spaces; elsewhere it is text.
func (d dialect) opensCell(text []byte, quote int) bool {
	i := quote
	for i > 0 && d.isPadding(text[i-1]) {
		i--
	}
	return i == 0 || d.endsCell(text[i-1])
}

func (d dialect) isPadding(c byte) bool { return c == ' ' && d.delimiter != ' ' }
func (d dialect) endsCell(c byte) bool  { return c == d.delimiter || isBreak(c) }

func (d dialect) skipPadding(text []byte, i int) int {
	for i < len(text) && d.isPadding(text[i]) {
		i++
	}
	return i
}

// closingQuote finds the quote that closes the one at open, or -1, and says if it passed doubled ones.
func closingQuote(text []byte, open int) (at int, doubled bool) {
	for at = open + 1; ; at, doubled = at+2, true {
		next := bytes.IndexByte(text[at:], '"')
		if next < 0 {
			return -1, doubled
		}
		if at += next; at+1 == len(text) || text[at+1] != '"' {
			return at, doubled
		}
	}
}

// lastRow returns where the last whole row of text ends, and where a quote opens that has not
// closed, or -1. It looks only at quotes, so that cutting a file costs far less than parsing it.
// broken says that more text cannot close that quote.
func (d dialect) lastRow(text []byte, ended bool) (end, open int, broken bool) {
	outside := 0 // no quoted cell lies between here and i
	for i := 0; ; {
		next := bytes.IndexByte(text[i:], '"')
		if next < 0 {
			if n, _ := lastLine(text[outside:], ended); n > 0 || ended {
				end = outside + n
			}
			return end, -1, false
		}
		open = i + next
		if i = open + 1; !d.opensCell(text, open) {
			continue
		}
		if n := afterLastBreak(text[outside:open]); n > 0 {
			end = outside + n
		}
		closing, _ := closingQuote(text, open)
		if closing < 0 {
			return end, open, ended
		}
		// A quote on a later line with text right after it belongs to another cell.
		after := d.skipPadding(text, closing+1)
		if after < len(text) && !d.endsCell(text[after]) && afterLastBreak(text[open:closing]) > 0 {
			return end, open, true
		}
		outside, i = closing+1, closing+1
	}
}

// splitter takes rows apart. Cells point into the text, or into spare where quotes were doubled.
type splitter struct {
	dialect
	text  []byte
	lines int64 // line ends passed
	spare []byte

	// The row last read.
	raw       []byte
	line      int64
	cells     [][]byte
	misquoted bool // a cell has undoubled quotes inside its quotes
}

// next reads a row. The cells are valid as long as the text, the slice of them until the next call.
func (s *splitter) next() bool {
	text, delimiter := s.text, s.delimiter
	if len(text) == 0 {
		return false
	}
	s.cells, s.line, s.misquoted = s.cells[:0], s.lines+1, false
	for i := 0; ; i++ {
		start := i
		if s.padded && i > 0 && i < len(text) && text[i] == ' ' {
			start++
		}
		var cell []byte
		if i = s.skipPadding(text, i); i < len(text) && text[i] == '"' {
			cell, i = s.quoted(start, i)
		} else {
			i += indexOfThree(text[i:], delimiter, '\n', '\r')
			cell = text[start:i]
		}
		if len(s.cells) <= MaxColumns {
			s.cells = append(s.cells, cell)
		} else if len(cell) > 0 {
			s.cells[MaxColumns] = cell // all that matters of such a row is that it is too wide
		}
		if i == len(text) || text[i] != delimiter {
			s.raw, s.text = text[:i], text[afterBreak(text, i):]
			s.lines++
			return true
		}
	}
}

// indexOfThree is where the first of three bytes is in text, or its length. It tests eight bytes
// at a time, since cells are too short for bytes.IndexAny to pay for its tables.
func indexOfThree(text []byte, a, b, c byte) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	i := 0
	for ; i+8 <= len(text); i += 8 {
		word := binary.LittleEndian.Uint64(text[i:])
		x, y, z := word^ones*uint64(a), word^ones*uint64(b), word^ones*uint64(c)
		if found := ((x-ones)&^x | (y-ones)&^y | (z-ones)&^z) & highs; found != 0 {
			return i + bits.TrailingZeros64(found)/8
		}
	}
	for i < len(text) && text[i] != a && text[i] != b && text[i] != c {
		i++
	}
	return i
}

// quoted reads the cell that begins at start and has its opening quote at open.
func (s *splitter) quoted(start, open int) (cell []byte, end int) {
	text := s.text
	closing, doubled := closingQuote(text, open)
	if closing < 0 {
		s.misquoted = true
		return text[start:], len(text)
	}
	cell = text[open+1 : closing]
	s.lines += countLines(cell)
	if end = s.skipPadding(text, closing+1); end < len(text) && !s.endsCell(text[end]) {
		// The quotes were part of the text, as in: "Big" Joe.
		for ; end < len(text) && !s.endsCell(text[end]); end++ {
			s.misquoted = s.misquoted || text[end] == '"'
		}
		return text[start:end], end
	}
	if !doubled {
		return cell, end
	}
	if cap(s.spare)-len(s.spare) < len(cell) {
		s.spare = make([]byte, 0, max(len(cell), min(len(text), 8<<10)))
	}
	from := len(s.spare)
	for i := 0; i < len(cell); i++ {
		if s.spare = append(s.spare, cell[i]); cell[i] == '"' {
			i++
		}
	}
	return s.spare[from:], end
}

// blank reports a row of nothing but delimiters and spaces. Quotes mark it as a record all the
// same, unless they are only those of a file that quotes every cell.
func (s *splitter) blank() bool {
	for _, cell := range s.cells {
		if !isBlank(cell) {
			return false
		}
	}
	quotes, n := bytes.Count(s.raw, []byte{'"'}), len(s.cells)
	return quotes == 0 || n > 1 && quotes == 2*n && len(s.raw) == 3*n-1
}

func isBlank(cell []byte) bool { return len(bytes.TrimSpace(cell)) == 0 }
