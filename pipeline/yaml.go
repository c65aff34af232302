package pipeline

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

type nodeKind int

const (
	nullNode nodeKind = iota
	scalarNode
	listNode
	mapNode
)

// node is a YAML value with aliases and merges resolved.
type node struct {
	kind         nodeKind
	line, column int
	text         string // a scalar as written, so that 1.10 and 007 keep their digits
	quoted       bool   // a scalar that is a string whatever it spells
	block        bool   // a scalar written below a | or >
	items        []*node
	keys         []*node // of a map; items holds their values
	size, depth  int     // with aliases expanded
}

func (n *node) get(key string) *node {
	for i, k := range n.keys {
		if k.text == key {
			return n.items[i]
		}
	}
	return nil
}

func (n *node) describe() string {
	return [...]string{"nothing", fmt.Sprintf("%.60q", n.text), "a list", "a map"}[n.kind]
}

// yamlReader stops at its first problem: past a syntax error, the rest is noise.
type yamlReader struct {
	file    string
	anchors map[string]*node
	problem *Problem
}

func (r *yamlReader) fail(line, column int, format string, args ...any) *node {
	if r.problem == nil {
		r.problem = &Problem{File: r.file, Line: line, Column: column, Message: fmt.Sprintf(format, args...)}
	}
	return &node{}
}

func (r *yamlReader) failAt(tk *token.Token, format string, args ...any) *node {
	if tk == nil {
		return r.fail(1, 1, format, args...)
	}
	return r.fail(tk.Position.Line, tk.Position.Column, format, args...)
}

func readYAML(file string, data []byte) (*node, *Problem) {
	r := &yamlReader{file: file, anchors: map[string]*node{}}
	root := r.read(data)
	return root, r.problem
}

func (r *yamlReader) read(data []byte) *node {
	if len(data) > MaxDefinitionBytes {
		return r.fail(1, 1, "a definition may be at most %d MiB", MaxDefinitionBytes>>20)
	}
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return r.fail(1, 1, "%v", err)
	}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data))
	if r.checkLines(text); r.problem != nil {
		return nil
	}
	tokens := lexer.Tokenize(text)
	if r.checkTokens(tokens); r.problem != nil {
		return nil
	}
	r.checkSpaces(text, tokens)
	if tokens = r.onlyDocument(tokens); r.problem != nil {
		return nil
	}
	parsed, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if err != nil {
		return r.syntaxError(text, err)
	}
	var root *node
	for _, document := range parsed.Docs {
		if document.Body == nil {
			continue
		}
		if root != nil {
			return r.failAt(document.Body.GetToken(), secondDocument)
		}
		root = r.convert(document.Body)
	}
	if root == nil || root.kind == nullNode {
		return r.fail(1, 1, "the definition is empty; it needs name, source and targets")
	}
	return root
}

// oddSpace matches a space that YAML takes for a letter, where it was meant to indent or to follow a key or a dash.
var oddSpace = regexp.MustCompile(`^[ -]*(?:[\w.-]+ *: *)?(` + oddSpaces + `)|^[ -]*[\w.-]+(` + oddSpaces + `):`)

const oddSpaces = `[\x{A0}\x{2000}-\x{200B}\x{202F}\x{3000}]`

// checkSpaces names such a space, which comes with text copied from a web page and cannot be seen.
func (r *yamlReader) checkSpaces(text string, tokens token.Tokens) {
	var verbatim strings.Builder // quoted and block text may hold any letter
	for _, tk := range tokens {
		if tk.Type == token.SingleQuoteType || tk.Type == token.DoubleQuoteType || tk.PreviousType() == token.LiteralType || tk.PreviousType() == token.FoldedType {
			verbatim.WriteString(tk.Origin)
		}
	}
	checked := 0
	for i, line := range strings.Split(text, "\n") {
		match := oddSpace.FindStringSubmatchIndex(line)
		if match == nil {
			continue
		}
		at := strings.Index(verbatim.String()[checked:], strings.TrimLeft(line[:match[1]], " "))
		if at < 0 {
			column := max(match[2], match[4])
			space, _ := utf8.DecodeRuneInString(line[column:])
			r.fail(i+1, column+1, "this is a no-break or other special space (%U), which YAML reads as a letter; type a plain space", space)
			return
		}
		checked += at + 1
	}
}

const secondDocument = "a file holds one pipeline, and this is a second document"

// onlyDocument returns the tokens of the one document that is not empty. The
// parser cannot be left to find it: it drops all that follows an empty one.
func (r *yamlReader) onlyDocument(tokens token.Tokens) (content token.Tokens) {
	closed, directiveLine := false, 0
	for _, tk := range tokens {
		switch {
		case tk.Type == token.DocumentHeaderType, tk.Type == token.DocumentEndType:
			closed = len(content) > 0
		case tk.Type == token.DirectiveType && len(content) == 0:
			directiveLine = tk.Position.Line
		case tk.Type == token.CommentType, tk.Position.Line == directiveLine:
		case closed:
			r.failAt(tk, secondDocument)
			return nil
		default:
			content = append(content, tk)
		}
	}
	return content
}

func (r *yamlReader) syntaxError(text string, err error) *node {
	located, ok := errors.AsType[yaml.Error](err)
	if !ok || located.GetToken() == nil {
		return r.fail(1, 1, "%v", err)
	}
	message, at := located.GetMessage(), located.GetToken().Position
	if lines := strings.Split(text, "\n"); at.Line >= 1 && at.Line <= len(lines) {
		line := lines[at.Line-1]
		switch indent := line[:len(line)-len(strings.TrimLeft(line, " \t"))]; {
		case strings.Contains(indent, "\t"):
			return r.fail(at.Line, strings.Index(indent, "\t")+1, "this line is indented with a tab; YAML needs spaces")
		case strings.Contains(line, "${"):
			message += `; inside { } or [ ], put a value with ${...} in quotes`
		case strings.ContainsAny(line, `?"'([`):
			message += `; if this is an expression, put all of it in quotes`
		}
	}
	return r.fail(at.Line, at.Column, "invalid YAML: %s", message)
}

func (r *yamlReader) convert(source ast.Node) *node {
	if r.problem != nil {
		return &node{}
	}
	tk := source.GetToken()
	n := &node{kind: scalarNode, line: tk.Position.Line, column: tk.Position.Column, text: tk.Value}
	switch s := source.(type) {
	case *ast.AnchorNode:
		n = r.convert(s.Value)
		r.anchors[s.Name.GetToken().Value] = n
		return n
	case *ast.AliasNode:
		if name := s.Value.GetToken().Value; r.anchors[name] != nil {
			return r.anchors[name]
		}
		return r.failAt(tk, "no anchor &%s comes before this alias; if * starts a value, put the value in quotes", s.Value.GetToken().Value)
	case *ast.TagNode:
		if tk.Value != "!!str" || s.Value == nil {
			return r.failAt(tk, "YAML reads %s as a tag; if ! starts an expression, put the expression in quotes", tk.Value)
		}
		tagged := *r.convert(s.Value)
		tagged.quoted = true
		return &tagged
	case *ast.MappingKeyNode:
		return r.convert(s.Value)
	case *ast.NullNode:
		if n.kind = nullNode; tk.Type == token.ImplicitNullType {
			n.text = ""
		}
	case *ast.LiteralNode:
		n.text, n.quoted, n.block = s.Value.Value, true, true
	case *ast.StringNode:
		n.text, n.quoted = s.Value, tk.Type == token.SingleQuoteType || tk.Type == token.DoubleQuoteType
	case *ast.SequenceNode:
		n.kind, n.text = listNode, ""
		for _, item := range s.Values {
			n.items = append(n.items, r.convert(item))
		}
	case *ast.MappingNode:
		r.fillMap(n, s.Values)
	case *ast.MappingValueNode:
		r.fillMap(n, []*ast.MappingValueNode{s})
	}
	n.size = nodeBytes + len(n.text)
	for _, child := range slices.Concat(n.keys, n.items) {
		n.size, n.depth = n.size+child.size, max(n.depth, child.depth+1)
	}
	switch {
	case n.size > maxExpandedBytes:
		return r.fail(n.line, n.column, "with its aliases written out, the definition is larger than %d MiB", maxExpandedBytes>>20)
	case n.depth > maxNesting:
		return r.fail(n.line, n.column, "a definition may be nested at most %d deep", maxNesting)
	}
	return n
}

func (r *yamlReader) fillMap(n *node, pairs []*ast.MappingValueNode) {
	n.kind, n.text = mapNode, ""
	seen := map[string]*node{}
	var merged []*node
	for _, pair := range pairs {
		if pair.Key.IsMergeKey() {
			if value := r.convert(pair.Value); value.kind == listNode {
				merged = append(merged, value.items...)
			} else {
				merged = append(merged, value)
			}
			continue
		}
		key := r.convert(pair.Key)
		if first := seen[key.text]; first != nil {
			r.fail(key.line, key.column, "the key %q is given twice; the first is on line %d", key.text, first.line)
		} else if key.kind > scalarNode {
			r.fail(key.line, key.column, "a key must be a name, not %s", key.describe())
		}
		value := r.convert(pair.Value)
		if value.kind == nullNode {
			value = &node{line: key.line, column: key.column, text: value.text, size: nodeBytes}
		}
		seen[key.text], n.keys, n.items = key, append(n.keys, key), append(n.items, value)
	}
	if len(n.keys) > 0 {
		n.line, n.column = n.keys[0].line, n.keys[0].column
	}
	for _, other := range merged {
		if other.kind != mapNode {
			r.fail(n.line, n.column, "<< merges maps, not %s", other.describe())
		}
		for i, key := range other.keys {
			if seen[key.text] == nil {
				seen[key.text], n.keys, n.items = key, append(n.keys, key), append(n.items, other.items[i])
			}
		}
	}
}
