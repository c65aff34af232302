package formats

import (
	"bytes"
	"errors"
	"io"

	"github.com/parquet-go/parquet-go"
)

// pagePart is the first values of a page. Pages are left to the collector, since a chunk may be parsed again at any time.
type pagePart struct {
	page  parquet.Page
	count int
}

// leafReader cuts the pages of one column between rows, and measures their values without making them.
type leafReader struct {
	defined byte // the definition level of a value that is there
	pages   parquet.Pages

	page         parquet.Page
	passed, rows int // values of it, and rows that began among those
	left         int // values after them

	// What follows is of the values that are left. A row begins at a repetition level of 0.
	repeats, definitions []byte
	width                int      // of a text of fixed length
	offsets              []uint32 // of other texts, in the page or its dictionary
	indexes              []int32  // into the dictionary
}

func appendLeaves(leaves []leafReader, n *parquetNode) []leafReader {
	if n.convert != nil {
		return append(leaves, leafReader{defined: byte(n.defined)})
	}
	for _, child := range n.children {
		leaves = appendLeaves(leaves, child)
	}
	return leaves
}

func (r *leafReader) open(column parquet.ColumnChunk, row int64) error {
	if r.pages != nil {
		r.pages.Close()
	}
	*r = leafReader{defined: r.defined, pages: column.Pages()}
	return r.pages.SeekToRow(row)
}

func (r *leafReader) nextPage() error {
	page, err := r.pages.ReadPage()
	if err != nil {
		return err
	}
	*r = leafReader{
		defined: r.defined, pages: r.pages, page: page, left: int(page.NumValues()),
		repeats: page.RepetitionLevels(), definitions: page.DefinitionLevels(),
	}
	switch data := page.Data(); page.Type().Kind() {
	case parquet.FixedLenByteArray:
		r.width = page.Type().Length()
	case parquet.ByteArray:
		if dictionary := page.Dictionary(); dictionary != nil {
			r.indexes = data.Int32()
			data = dictionary.Page().Data()
		}
		_, r.offsets = data.ByteArray()
	}
	return nil
}

// read adds so many rows to a chunk's parts, and returns their size.
func (r *leafReader) read(parts *[]pagePart, rows int) (size int, _ error) {
	// A row that repeats may go on in the next page.
	for rows > 0 || r.left == 0 && r.repeats != nil {
		if r.left == 0 {
			if err := r.nextPage(); rows == 0 && errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				return 0, err
			}
		}
		if len(*parts) == 0 && r.passed > 0 {
			r.page, r.passed, r.rows = r.page.Slice(int64(r.rows), r.page.NumRows()), 0, 0
		}
		if len(*parts) == 0 || (*parts)[len(*parts)-1].page != r.page {
			*parts = append(*parts, pagePart{page: r.page})
		}
		count, begun := r.passRows(rows)
		(*parts)[len(*parts)-1].count += count
		r.passed, r.rows, r.left = r.passed+count, r.rows+begun, r.left-count
		rows, size = rows-begun, size+count*parquetValueBytes+r.passTexts(count)
	}
	return size, nil
}

// passRows returns how many values the page has of so many rows, and how many rows begin among them.
func (r *leafReader) passRows(rows int) (count, begun int) {
	if r.repeats == nil {
		return min(rows, r.left), min(rows, r.left)
	}
	for ; count < r.left && (begun < rows || r.repeats[count] > 0); count++ {
		if r.repeats[count] == 0 {
			begun++
		}
	}
	r.repeats = r.repeats[count:]
	return count, begun
}

// passTexts returns the length of the texts among so many values.
func (r *leafReader) passTexts(count int) (length int) {
	if r.definitions != nil {
		count, r.definitions = bytes.Count(r.definitions[:count], []byte{r.defined}), r.definitions[count:]
	}
	switch {
	case count == 0 || r.offsets == nil:
		return count * r.width
	case r.indexes == nil:
		length, r.offsets = int(r.offsets[count]-r.offsets[0]), r.offsets[count:]
	default:
		for _, i := range r.indexes[:count] {
			length += int(r.offsets[i+1] - r.offsets[i])
		}
		r.indexes = r.indexes[count:]
	}
	return length
}
