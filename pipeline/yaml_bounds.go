package pipeline

import (
	"strings"
	"unicode/utf8"

	"github.com/goccy/go-yaml/token"
)

// Bounds on a definition. A schema of a few thousand fields fits in each.
const (
	// MaxDefinitionBytes is the longest text that Parse reads.
	MaxDefinitionBytes = 1 << 20
	maxNesting         = 64
	maxTokens          = 60_000
	maxKeys            = 10_000   // the YAML parser is quadratic in the keys of a map
	maxPathBytes       = 32 << 20 // and gives every value a copy of the keys that lead to it
	maxExpandedBytes   = 4 << 20  // of all values, counting each use of an alias
	nodeBytes          = 16       // what a value counts for besides its text
	// maxSigns bounds brackets, commas and lone marks such as dashes, in quotes too: the lexer makes all its tokens before they can be counted.
	maxSigns = 200_000
	// maxTrimmedBytes bounds what the lexer copies, which is a block of text again for each blank line at its end.
	maxTrimmedBytes = 16 << 20
)

// checkLines bounds the lexer's work before it starts.
func (r *yamlReader) checkLines(text string) {
	number, signs, offset, trimmed := 0, 0, 0, 0
	for line := range strings.Lines(text) {
		number, offset = number+1, offset+len(line)
		for _, sign := range []string{"[", "]", "{", "}", ","} {
			signs += strings.Count(line, sign)
		}
		for word := range strings.FieldsSeq(line) {
			if strings.Trim(word, "-?:.") == "" {
				signs++
			}
		}
		if trimmed += offset; strings.TrimSpace(line) != "" {
			trimmed = 0
		}
		switch {
		case !utf8.ValidString(line) || strings.IndexByte(line, 0) >= 0:
			r.fail(number, 1, "this line is not UTF-8 text; save the file as UTF-8")
		case signs > maxSigns:
			r.fail(number, 1, "a definition may have at most %d brackets and commas, and lone marks such as dashes", maxSigns)
		case trimmed > maxTrimmedBytes:
			r.fail(number, 1, "there are too many blank lines in a row here")
		default:
			continue
		}
		return
	}
}

// level is an open list or map.
type level struct {
	column     int // of its keys or dashes; 0 within brackets
	above, key int // bytes of the keys that lead to it, and of its current one
}

// checkTokens bounds the parser's work before it starts.
func (r *yamlReader) checkTokens(tokens token.Tokens) {
	open := []level{{column: -1}}
	top := func() *level { return &open[len(open)-1] }
	push := func(column int) { open = append(open, level{column: column, above: top().above + top().key}) }
	enter := func(column int) {
		for top().column > column {
			open = open[:len(open)-1]
		}
		if top().column != 0 && top().column < column {
			push(column)
		}
	}
	keys, pathBytes := 0, 0
	for i, tk := range tokens {
		switch tk.Type {
		case token.SequenceStartType, token.MappingStartType:
			push(0)
		case token.SequenceEndType, token.MappingEndType:
			if top().column == 0 {
				open = open[:len(open)-1]
			}
		case token.SequenceEntryType, token.MappingKeyType:
			enter(max(tk.Position.Column, 1))
		case token.MappingValueType:
			key := tokens[max(i-1, 0)]
			enter(max(key.Position.Column, 1))
			keys, top().key = keys+1, len(key.Value)
		}
		switch pathBytes += top().above + top().key; {
		case len(open) > maxNesting+1:
			r.failAt(tk, "a definition may be nested at most %d deep", maxNesting)
		case keys > maxKeys:
			r.failAt(tk, "a definition may have at most %d keys", maxKeys)
		case i >= maxTokens:
			r.failAt(tk, "a definition may have at most %d keys, values and signs", maxTokens)
		case pathBytes > maxPathBytes:
			r.failAt(tk, "the keys above this value are too long for so many values")
		default:
			continue
		}
		return
	}
}
