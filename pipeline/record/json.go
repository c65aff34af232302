package record

import (
	"bytes"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// AppendJSON appends v as JSON. Decimals are plain numbers; absent is null.
func (v Value) AppendJSON(dst []byte) []byte {
	switch v.kind {
	case KindAbsent, KindNull:
		return append(dst, "null"...)
	case KindText, KindString:
		if plainLength(v.text) == len(v.text) {
			return append(append(append(dst, '"'), v.text...), '"')
		}
		dst, _ = jsontext.AppendQuote(dst, v.text) // fails only on invalid UTF-8, which a string never holds
		return dst
	case KindDate, KindTimestamp, KindBytes:
		return append(v.AppendText(append(dst, '"')), '"')
	default:
		return v.AppendText(dst)
	}
}

// AppendJSON appends r as a JSON object on one line, without its absent fields.
func (r Record) AppendJSON(dst []byte) []byte {
	dst = append(dst, '{')
	empty := len(dst)
	for i := range r.Values {
		v := &r.Values[i]
		if v.kind == KindAbsent {
			continue
		}
		if len(dst) > empty {
			dst = append(dst, ',')
		}
		dst = v.AppendJSON(append(dst, r.Schema.keys[i]...))
	}
	return append(dst, '}')
}

// ParseJSON reads one JSON value of any kind. The result shares nothing with data.
func ParseJSON(data []byte) (Value, error) {
	compact := jsontext.Value(bytes.Clone(data))
	if err := compact.Compact(jsontext.AllowInvalidUTF8(false)); err != nil {
		return Value{}, err
	}
	return fromJSON(View(compact)), nil
}

// fromJSON wraps a valid, compact JSON value.
func fromJSON(raw string) Value {
	switch raw[0] {
	case 'n':
		return Null()
	case 't', 'f':
		return Bool(raw[0] == 't')
	case '{', '[':
		return Value{kind: KindJSON, text: raw}
	case '"':
		if strings.IndexByte(raw, '\\') < 0 {
			return String(raw[1 : len(raw)-1])
		}
		text, _ := jsontext.AppendUnquote(nil, raw) // raw is valid
		return String(View(text))
	default:
		return Number(raw)
	}
}

// MarshalJSON writes what AppendJSON appends.
func (v Value) MarshalJSON() ([]byte, error) { return v.AppendJSON(nil), nil }

// UnmarshalJSON reads what ParseJSON reads.
func (v *Value) UnmarshalJSON(data []byte) (err error) {
	*v, err = ParseJSON(data)
	return err
}

// Array is the JSON array of these values.
func Array(items ...Value) Value {
	text := []byte{'['}
	for i, item := range items {
		if i > 0 {
			text = append(text, ',')
		}
		text = item.AppendJSON(text)
	}
	return Value{kind: KindJSON, text: View(append(text, ']'))}
}

// Object is the JSON object of r's fields.
func Object(r Record) Value { return Value{kind: KindJSON, text: View(r.AppendJSON(nil))} }

// IsArray reports whether v is a JSON array.
func (v Value) IsArray() bool { return v.kind == KindJSON && v.text[0] == '[' }

// IsObject reports whether v is a JSON object.
func (v Value) IsObject() bool { return v.kind == KindJSON && v.text[0] == '{' }

// Members yields the members of an object, or with empty names the items of an array.
func (v Value) Members(yield func(name string, member Value) bool) {
	if v.kind != KindJSON {
		return
	}
	s := scanners.Get().(*scanner)
	defer scanners.Put(s)
	s.reset(v.text)
	_, _ = s.ReadToken() // v is valid, so nothing here fails
	for kind := s.PeekKind(); kind != '}' && kind != ']'; kind = s.PeekKind() {
		var name string
		if v.IsObject() {
			raw, _ := s.next()
			name = fromJSON(raw).text
		}
		raw, _ := s.next()
		if !yield(name, fromJSON(raw)) {
			return
		}
	}
}

// Member returns the named member of an object, or absent.
func (v Value) Member(name string) Value {
	if v.IsObject() {
		for key, member := range v.Members {
			if key == name {
				return member
			}
		}
	}
	return Value{}
}
