package formats

import (
	"bufio"
	"bytes"
	"cmp"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// A page is unpacked whole. Most writers end one at 1 MiB, and DuckDB at 100.
const maxPageBytes, maxPageValues = 512 << 20, 64 << 20

var errPageSize = errorf(0, "a page claims more than the limit of %d MiB or %d values: write the file with smaller pages or row groups", maxPageBytes>>20, maxPageValues)

// pageGuard checks each page as it passes on its way to the library, which allocates whatever the
// header claims, and then whatever the data needs. A walk of its own would cost a remote file a
// request for each page.
type pageGuard struct {
	Input
	runs []pageRun // of the row group being read, in the file's order
	room int64     // what the pages may yet unpack to
	pageUnpacker
}

// pageRun is pages that follow each other, from the first that has not been checked.
type pageRun struct {
	start, next, end int64
	codec            format.CompressionCodec
	page             packedPage // the last, until its data has passed
}

func newPageGuard(in Input) *pageGuard {
	return &pageGuard{Input: in, room: expansionGrace + MaxExpansion*in.Size()}
}

// checkTotal refuses at once a file whose footer owns up to its size.
func (g *pageGuard) checkTotal(groups []format.RowGroup) error {
	room := g.room
	for _, group := range groups {
		for _, column := range group.Columns {
			if room -= max(column.MetaData.TotalUncompressedSize, 0); room < 0 {
				return errParquetExpansion
			}
		}
	}
	return nil
}

var errParquetExpansion = errorf(0, "the file unpacks to more than the limit of %d times its size; if it is sound, write it without compression", MaxExpansion)

// enter takes the codecs from the file's first group, as the library does.
func (g *pageGuard) enter(group, first *format.RowGroup) {
	g.runs = g.runs[:0]
	for i := range group.Columns {
		column, codec := &group.Columns[i].MetaData, first.Columns[i].MetaData.Codec
		data, start := column.DataPageOffset, cmp.Or(column.DictionaryPageOffset, column.DataPageOffset)
		if start < data {
			g.runs = append(g.runs, pageRun{start: start, next: start, end: data, codec: codec})
		}
		g.runs = append(g.runs, pageRun{start: data, next: data, end: start + column.TotalCompressedSize, codec: codec})
	}
	slices.SortFunc(g.runs, func(a, b pageRun) int { return cmp.Compare(a.start, b.start) })
}

func (g *pageGuard) ReadAt(p []byte, offset int64) (int, error) {
	n, err := g.Input.ReadAt(p, offset)
	end := offset + int64(n)
	first, _ := slices.BinarySearchFunc(g.runs, offset+1, func(run pageRun, at int64) int { return cmp.Compare(run.start, at) })
	for i := max(first-1, 0); i < len(g.runs) && g.runs[i].start < end; i++ {
		if err := g.follow(&g.runs[i], p[:n], offset); err != nil {
			return 0, err
		}
	}
	return n, err
}

// follow checks as much of a run as a read has reached.
func (g *pageGuard) follow(run *pageRun, read []byte, offset int64) error {
	for {
		if run.page.gather(read, offset) {
			if err := g.checkData(run.codec, run.page); err != nil {
				return err
			}
			run.page = packedPage{}
		}
		if run.next >= min(offset+int64(len(read)), run.end) {
			return nil
		}
		var held []byte
		if run.next >= offset {
			held = read[run.next-offset:]
		}
		if err := g.checkPage(run, held); err != nil {
			return err
		}
	}
}

// checkPage moves a run past its next page, of which held is the start.
func (g *pageGuard) checkPage(run *pageRun, held []byte) error {
	after := run.next + int64(len(held))
	rest := io.NewSectionReader(g.Input, after, max(run.end-after, 0))
	// The decoder's own count of bytes leaves some out.
	counted := &io.LimitedReader{R: io.MultiReader(bytes.NewReader(held), rest), N: run.end - run.next}
	in := bufio.NewReaderSize(counted, 256)
	var header format.PageHeader
	if err := thrift.NewDecoder(new(thrift.CompactProtocol).NewReader(in)).Decode(&header); err != nil {
		return (&watched{}).explain("Parquet", err)
	}
	size := max(header.UncompressedPageSize, header.CompressedPageSize)
	values := max(header.DataPageHeader.V.NumValues, header.DataPageHeaderV2.V.NumValues, header.DictionaryPageHeader.V.NumValues)
	if size > maxPageBytes || values > maxPageValues {
		return errPageSize
	}
	if g.room -= int64(max(size, 0)); g.room < 0 {
		return errParquetExpansion
	}
	data := run.end - counted.N - int64(in.Buffered())
	run.next, run.page = data+int64(max(header.CompressedPageSize, 0)), packedPageOf(&header, run.codec, data)
	return nil
}
