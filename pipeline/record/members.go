package record

import (
	"encoding/binary"
	"errors"
	"io"
	"math/bits"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// readMembers takes an object apart. A decoder's bookkeeping for each token costs several times what
// the token does, so only escapes, letters beyond ASCII, nested values and faults go to the library.
func (r *objectReader) readMembers(b *Block, text string) bool {
	r.names, r.values = r.names[:0], r.values[:0]
	text = skipSpace(text[len("{"):])
	for more := !strings.HasPrefix(text, "}"); more; {
		name, rest := r.name(b, text)
		value, rest := r.value(b, skipSpace(rest))
		r.names, r.values = append(r.names, name), append(r.values, value)
		if text, more = strings.CutPrefix(skipSpace(rest), ","); more {
			text = skipSpace(text)
		}
	}
	return strings.HasPrefix(text, "}") && skipSpace(text[1:]) == ""
}

// name reads a name and its colon. Like value, it returns nothing as the rest if the text is not valid.
func (r *objectReader) name(b *Block, text string) (name, rest string) {
	if i := len(r.names); r.last != nil && i < len(r.last.keys) && strings.HasPrefix(text, r.last.keys[i]) {
		return r.last.names[i], text[len(r.last.keys[i]):]
	}
	key, rest := r.value(b, text)
	if rest = skipSpace(rest); key.kind != KindString || !strings.HasPrefix(rest, ":") {
		return "", ""
	}
	return key.text, rest[1:]
}

func (r *objectReader) value(b *Block, text string) (v Value, rest string) {
	if text == "" {
		return v, ""
	}
	switch text[0] {
	case '"':
		return r.quoted(b, text)
	case '{', '[':
		return r.nested(b, text)
	case 'n', 't', 'f':
		for _, word := range [...]string{"null", "true", "false"} {
			if strings.HasPrefix(text, word) {
				return fromJSON(word), text[len(word):]
			}
		}
	}
	if n := numberLength(text); n > 0 {
		return Number(text[:n]), text[n:]
	}
	return v, ""
}

func (r *objectReader) quoted(b *Block, text string) (v Value, rest string) {
	end := 1 + plainLength(text[1:])
	if end < len(text) && text[end] == '"' {
		return String(text[1:end]), text[end+1:]
	}
	for ; end < len(text) && text[end] != '"'; end++ {
		if text[end] == '\\' {
			end++
		}
	}
	if end >= len(text) {
		return v, ""
	}
	var err error
	if r.scratch, err = jsontext.AppendUnquote(r.scratch[:0], text[:end+1]); err != nil {
		return v, ""
	}
	return String(b.Keep(r.scratch)), text[end+1:]
}

func (r *objectReader) nested(b *Block, text string) (v Value, rest string) {
	r.reset(text)
	raw, err := r.next()
	if err != nil {
		return v, ""
	}
	if rest = text[len(raw):]; strings.ContainsAny(raw, " \t\r\n") {
		r.scratch = append(r.scratch[:0], raw...)
		_ = (*jsontext.Value)(&r.scratch).Compact() // raw is valid
		raw = b.Keep(r.scratch)
	}
	return fromJSON(raw), rest
}

// fault has the library say what is wrong with an object, if anything is.
func (r *objectReader) fault(text string) error {
	r.reset(text)
	if _, err := r.ReadValue(); err != nil {
		return err
	}
	if _, err := r.ReadToken(); !errors.Is(err, io.EOF) {
		return errors.New("text follows the end of the JSON object")
	}
	return nil
}

func skipSpace(text string) string {
	for text != "" && text[0] <= ' ' && (text[0] == ' ' || text[0] == '\n' || text[0] == '\t' || text[0] == '\r') {
		text = text[1:]
	}
	return text
}

// numberLength is the length of the JSON number that text begins with, or 0.
func numberLength(text string) int {
	i := 0
	take := func(a, b byte) bool {
		if i < len(text) && (text[i] == a || text[i] == b) {
			i++
			return true
		}
		return false
	}
	digits := func() bool {
		from := i
		for i < len(text) && text[i]-'0' <= 9 {
			i++
		}
		return i > from
	}
	if take('-', '-'); !take('0', '0') && !digits() || take('.', '.') && !digits() {
		return 0
	}
	if take('e', 'E') {
		if take('+', '-'); !digits() {
			return 0
		}
	}
	return i
}

// plainLength is how much of the start of text is ASCII that a JSON string holds as it is. It tests eight bytes at a time.
func plainLength(text string) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	i := 0
	for ; i+8 <= len(text); i += 8 {
		word := binary.LittleEndian.Uint64(bytesOf(text[i : i+8]))
		if special := (word | (word - ones*' ') | ((word ^ ones*'"') - ones) | ((word ^ ones*'\\') - ones)) & highs; special != 0 {
			return i + bits.TrailingZeros64(special)/8
		}
	}
	for i < len(text) && text[i]-' ' < 0x60 && text[i] != '"' && text[i] != '\\' {
		i++
	}
	return i
}
