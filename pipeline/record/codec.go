package record

import (
	"encoding/binary"
	"errors"
)

// The stored form of a block is its file and page, then for each record the
// number of its schema (followed by the names, when new), its row and its values.
// A value is its kind, with flags for the parts that follow.
const (
	hasNum  = 1 << 4
	hasFine = 1 << 5
	hasText = 1 << 6
)

// ErrDamaged reports bytes that Encode did not write.
var ErrDamaged = errors.New("the stored block is damaged")

// Encode appends b's records and their positions in a compact form.
func (b *Block) Encode(dst []byte) []byte {
	dst = binary.AppendVarint(appendString(dst, b.File), b.Page)
	numbers := map[*Schema]int64{}
	var last *Schema
	var row, number int64
	for _, r := range b.Records {
		known := r.Schema == last
		if !known {
			if number, known = numbers[r.Schema]; !known {
				number = int64(len(numbers))
				numbers[r.Schema] = number
			}
		}
		dst, last = binary.AppendVarint(dst, number), r.Schema
		if !known {
			dst = binary.AppendVarint(dst, int64(r.Schema.Len()))
			for _, name := range r.Schema.names {
				dst = appendString(dst, name)
			}
		}
		dst, row = binary.AppendVarint(dst, r.Row-row), r.Row
		for _, v := range r.Values {
			dst = v.encode(dst)
		}
	}
	return dst
}

func (v Value) encode(dst []byte) []byte {
	tag := len(dst)
	dst = append(dst, byte(v.kind))
	if v.num != 0 {
		dst[tag] |= hasNum
		dst = binary.AppendVarint(dst, v.num)
	}
	if v.fine != 0 {
		dst[tag] |= hasFine
		dst = binary.AppendVarint(dst, int64(v.fine))
	}
	if v.text != "" {
		dst[tag] |= hasText
		dst = appendString(dst, v.text)
	}
	return dst
}

func appendString(dst []byte, s string) []byte {
	return append(binary.AppendVarint(dst, int64(len(s))), s...)
}

// Decode replaces b's content with what Encode wrote. Its values point into data; its schemas do not.
func (b *Block) Decode(data []byte) error {
	b.Reset()
	d := decoder{rest: data}
	b.File, b.Page = string(d.bytes()), d.int()
	var schemas []*Schema
	var row int64
	for len(d.rest) > 0 {
		number := d.int()
		if number == int64(len(schemas)) {
			names := make([]string, d.length())
			for i := range names {
				names[i] = string(d.bytes())
			}
			schemas = append(schemas, NewSchema(names...))
		}
		if number < 0 || number >= int64(len(schemas)) {
			return ErrDamaged
		}
		row += d.int()
		values := b.Add(schemas[number], row)
		for i := range values {
			values[i] = d.value()
		}
	}
	return d.err
}

type decoder struct {
	rest []byte
	err  error
}

func (d *decoder) fail() { d.rest, d.err = nil, ErrDamaged }

func (d *decoder) int() int64 {
	n, size := varintAt(d.rest, 0)
	if size > len(d.rest) {
		d.fail()
		return 0
	}
	d.rest = d.rest[size:]
	return n
}

// length reads a count of things that take at least a byte each.
func (d *decoder) length() int {
	n := d.int()
	if n < 0 || n > int64(len(d.rest)) {
		d.fail()
		return 0
	}
	return int(n)
}

func (d *decoder) bytes() []byte {
	n := d.length()
	taken := d.rest[:n]
	d.rest = d.rest[n:]
	return taken
}

func (d *decoder) value() Value {
	data := d.rest
	if len(data) == 0 || Kind(data[0]%hasNum) > KindJSON {
		d.fail()
		return Value{}
	}
	tag, at := data[0], 1
	var num, fine, length int64
	if tag&hasNum != 0 {
		num, at = varintAt(data, at)
	}
	if tag&hasFine != 0 {
		fine, at = varintAt(data, at)
	}
	if tag&hasText != 0 {
		length, at = varintAt(data, at)
	}
	if length < 0 || length > int64(len(data)-at) {
		d.fail()
		return Value{}
	}
	v := Value{kind: Kind(tag % hasNum), num: num, fine: int32(fine)}
	if length > 0 {
		v.text = View(data[at : at+int(length)])
	}
	d.rest = data[at+int(length):]
	return v
}

// varintAt is binary.Varint, small enough to be inlined. It returns where the number ends, or a place past data.
func varintAt(data []byte, at int) (int64, int) {
	var n uint64
	for shift := 0; at < len(data) && shift < 64; shift += 7 {
		c := data[at]
		n |= uint64(c&0x7f) << shift
		if at++; c < 0x80 {
			return int64(n>>1) ^ -int64(n&1), at
		}
	}
	return 0, len(data) + 1
}
