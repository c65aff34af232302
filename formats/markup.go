package formats

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/tdewolff/parse/v2"
	"github.com/tdewolff/parse/v2/xml"
)

// markup reads XML that is in memory, for XML files and for the parts of a workbook.
//
// encoding/xml allocates for every token, and cannot begin in the middle of a document.
type markup struct {
	*xml.Lexer
	input *parse.Input
}

// newMarkup works on a copy of the text: the lexer appends to its input and writes to it.
func newMarkup(text []byte) markup {
	input := parse.NewInputBytes(slices.Clip(text))
	return markup{xml.NewLexer(input), input}
}

// name is that of the last tag or attribute, without its prefix.
func (m markup) name() []byte { return localName(m.Text()) }

func localName(name []byte) []byte {
	for i, c := range name {
		if c == ':' {
			return name[i+1:]
		}
	}
	return name
}

// value is that of the last attribute, still escaped.
func (m markup) value() []byte {
	value := m.AttrVal()
	if len(value) >= 2 && (value[0] == '"' || value[0] == '\'') {
		return value[1 : len(value)-1]
	}
	return value
}

// stopped says why the lexer gave no token, unless the text has ended.
func (m markup) stopped() error {
	if errors.Is(m.Err(), io.EOF) {
		return nil
	}
	return errors.New("not valid XML: it holds a zero byte")
}

// appendContent appends what a text or CDATA token stands for. With nothing to append to or to
// replace, it returns the token's own bytes.
func appendContent(dst []byte, kind xml.TokenType, text []byte) ([]byte, error) {
	if bytes.IndexByte(text, '\r') >= 0 {
		text = bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	}
	for kind != xml.CDATAToken {
		before, after, found := bytes.Cut(text, []byte("&"))
		if !found {
			break
		}
		name, rest, closed := bytes.Cut(after, []byte(";"))
		char := entity(string(name))
		if !closed || char == 0 {
			return dst, fmt.Errorf("not valid XML: %s begins with no entity of XML's own; a plain & is written &amp;",
				excerpt(bytes.ToValidUTF8(text[len(before):min(len(text), len(before)+12)], nil)))
		}
		dst, text = utf8.AppendRune(append(dst, before...), char), rest
	}
	if len(dst) == 0 {
		return slices.Clip(text), nil
	}
	return append(dst, text...), nil
}

var entities = map[string]rune{"amp": '&', "lt": '<', "gt": '>', "quot": '"', "apos": '\''}

// entity returns 0 for a name that stands for no character. Those that a document declares are not expanded.
func entity(name string) rune {
	if len(name) < 2 || name[0] != '#' {
		return entities[name]
	}
	digits, base := name[1:], 10
	if digits[0] == 'x' {
		digits, base = digits[1:], 16
	}
	code, err := strconv.ParseUint(digits, base, 21)
	if err != nil || !utf8.ValidRune(rune(code)) {
		return 0
	}
	return rune(code)
}
