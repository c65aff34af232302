package formats

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"
)

var errPageOverflow = errors.New("a page unpacks to more than its header says")

// packedPage gathers a page's compressed data from the reads that pass.
type packedPage struct {
	next, end int64 // what is yet to pass
	claimed   int64
	data      []byte
}

// packedPageOf returns the zero page if there is nothing to unpack. The header ends at offset.
func packedPageOf(header *format.PageHeader, codec format.CompressionCodec, offset int64) packedPage {
	page := packedPage{next: offset, end: offset + int64(header.CompressedPageSize), claimed: int64(header.UncompressedPageSize)}
	if v2 := &header.DataPageHeaderV2.V; header.Type == format.DataPageV2 {
		if v2.IsCompressed.Valid && !v2.IsCompressed.V {
			return packedPage{}
		}
		levels := int64(max(v2.RepetitionLevelsByteLength, 0)) + int64(max(v2.DefinitionLevelsByteLength, 0))
		page.next += levels // they are never compressed
	}
	switch codec {
	case format.Uncompressed:
		return packedPage{}
	case format.Snappy: // it begins with its length
		page.end = min(page.end, page.next+binary.MaxVarintLen32)
	}
	return page
}

// gather takes the page's share of a read, and reports whether that completed it.
func (p *packedPage) gather(read []byte, offset int64) bool {
	end := min(p.end, offset+int64(len(read)))
	if p.next < offset || p.next >= end {
		return false
	}
	p.data, p.next = append(p.data, read[p.next-offset:end-offset]...), end
	return p.next == p.end
}

// pageUnpacker tries a page before the library does, which sets no bound on the result and, given
// damaged LZ4, doubles its buffer until memory runs out.
type pageUnpacker struct {
	zstd   *zstd.Decoder
	buffer []byte
}

func (u *pageUnpacker) checkData(codec format.CompressionCodec, page packedPage) error {
	size, err := u.measure(codec, page.data, max(page.claimed, 0))
	if err == nil && size > page.claimed {
		err = errPageOverflow
	}
	if err != nil {
		return errorf(0, "the file is damaged: %s data: %v", codec, err)
	}
	return nil
}

// measure returns the size that data unpacks to, or gives up once that is past the limit.
func (u *pageUnpacker) measure(codec format.CompressionCodec, data []byte, limit int64) (_ int64, err error) {
	var unpacked io.Reader
	switch packed := bytes.NewReader(data); codec {
	case format.Snappy:
		size, err := snappy.DecodedLen(data)
		return int64(size), err
	case format.Lz4Raw:
		if int64(len(u.buffer)) <= limit {
			u.buffer = make([]byte, limit+1)
		}
		size, err := lz4.UncompressBlock(data, u.buffer)
		return int64(size), err
	case format.Gzip:
		unpacked, err = gzip.NewReader(packed)
	case format.Brotli:
		unpacked = brotli.NewReader(packed)
	case format.Zstd:
		if u.zstd == nil {
			u.zstd, err = zstd.NewReader(packed, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxPageBytes))
		} else {
			err = u.zstd.Reset(packed)
		}
		unpacked = u.zstd
	default:
		return 0, nil // the library names a codec that it lacks
	}
	if err != nil {
		return 0, err
	}
	return io.Copy(io.Discard, io.LimitReader(unpacked, limit+1))
}
