package record

import (
	"encoding/base64"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// AppendText appends v as a cell shows it: null as nothing, times as ISO 8601
// in UTC, bytes as base64, objects and arrays as JSON.
func (v Value) AppendText(dst []byte) []byte {
	switch v.kind {
	case KindInt:
		return strconv.AppendInt(dst, v.num, 10)
	case KindDecimal:
		return v.appendDecimal(dst)
	case KindFloat:
		return jsontext.AppendFloat(dst, v.Float(), 64)
	case KindBool:
		return strconv.AppendBool(dst, v.Bool())
	case KindDate:
		return v.Time().AppendFormat(dst, time.DateOnly)
	case KindTimestamp:
		return v.Time().AppendFormat(dst, time.RFC3339Nano)
	case KindBytes:
		return base64.StdEncoding.AppendEncode(dst, bytesOf(v.text))
	default:
		return append(dst, v.text...)
	}
}

// String returns what AppendText appends.
func (v Value) String() string {
	if v.IsString() {
		return v.text
	}
	return string(v.AppendText(nil))
}

// Excerpt returns v as JSON, cut short enough for a message.
func (v Value) Excerpt() string {
	const longest = 60
	text := v.AppendJSON(nil)
	if len(text) <= longest {
		return string(text)
	}
	end := longest
	for !utf8.RuneStart(text[end]) {
		end--
	}
	return string(text[:end]) + "…"
}
