package value

import (
	"bytes"
	"encoding/binary"
	"strings"

	"github.com/gridnode/gridnode/pipeline/record"
)

// The first byte of a key. Stored rows depend on the encoding, so it never changes.
const (
	tagNull     = 0x01
	tagNegative = 0x10
	tagZero     = 0x11
	tagPositive = 0x12
	tagTime     = 0x20
	tagText     = 0x30
	tagBytes    = 0x40
)

// Beyond, put after a key, makes a bound above every key that begins with that one.
const Beyond = "\xff"

// AppendKey appends v's key. No key is the beginning of another, so keys can be strung together.
func AppendKey(dst []byte, v record.Value) []byte {
	switch classes[v.Kind()] {
	case Number:
		return appendNumber(dst, v)
	case Time:
		t := v.Time()
		dst = binary.BigEndian.AppendUint64(append(dst, tagTime), uint64(t.Unix())^(1<<63))
		return binary.BigEndian.AppendUint32(dst, uint32(t.Nanosecond()))
	case Text:
		return appendEscaped(append(dst, tagText), v.Str())
	case Bytes:
		return appendEscaped(append(dst, tagBytes), v.Str())
	}
	return append(dst, tagNull)
}

// AppendSortKey is AppendKey for one term of an ORDER BY.
func AppendSortKey(dst []byte, v record.Value, descending, nullsLast bool) []byte {
	start := len(dst)
	if dst = AppendKey(dst, v); v.IsNull() && nullsLast || !v.IsNull() && descending {
		invert(dst[start:])
	}
	return dst
}

func invert(key []byte) {
	for i := range key {
		key[i] = ^key[i]
	}
}

func appendEscaped(dst []byte, text string) []byte {
	for {
		zero := strings.IndexByte(text, 0)
		if zero < 0 {
			return append(append(dst, text...), 0, 1)
		}
		dst, text = append(append(dst, text[:zero]...), 0, 0xff), text[zero+1:]
	}
}

// appendNumber writes the sign, the place of the first digit, and then the digits in pairs.
func appendNumber(dst []byte, v record.Value) []byte {
	var buffer [40]byte
	digits := appendDigits(buffer[:0], v)
	tag := byte(tagPositive)
	if digits[0] == '-' {
		tag, digits = tagNegative, digits[1:]
	}
	place := len(digits)
	if point := bytes.IndexByte(digits, '.'); point >= 0 {
		copy(digits[1:], digits[:point])
		place, digits = point, digits[1:]
	}
	for len(digits) > 0 && digits[0] == '0' {
		place, digits = place-1, digits[1:]
	}
	if len(digits) == 0 {
		return append(dst, tagZero)
	}
	for digits[len(digits)-1] == '0' {
		digits = digits[:len(digits)-1]
	}
	if len(digits)%2 == 1 {
		digits = append(digits, '0')
	}
	start := len(dst) + 1
	dst = binary.BigEndian.AppendUint16(append(dst, tag), uint16(place+1<<15))
	for i := 0; i < len(digits); i += 2 {
		dst = append(dst, 1+10*(digits[i]-'0')+digits[i+1]-'0')
	}
	if dst = append(dst, 0); tag == tagNegative {
		invert(dst[start:])
	}
	return dst
}
