package formats

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/tdewolff/parse/v2/xml"

	"github.com/gridnode/gridnode/pipeline/record"
)

// textField holds the text of an element that has attributes or children too.
const textField = "#text"

// xmlParser turns elements, whose tags are known to match, into records. The fields of all open
// elements are on one stack.
type xmlParser struct {
	markup
	mark   byte
	commas bool
	names  []string
	values []record.Value
	shapes []*record.Schema // the last at each depth
}

// add reads the record at a span of the text that the lexer is in.
func (p *xmlParser) add(b *record.Block, text []byte, at span, row int64) {
	p.names, p.values = p.names[:0], p.values[:0]
	for p.input.Offset() <= at.start {
		p.Next()
	}
	name := record.View(p.name())
	content, err := p.element(0)
	if err != nil {
		b.Reject(row, err.Error(), record.String(record.View(text[at.start:at.end])).AppendJSON(nil))
		return
	}
	if len(p.names) == 0 {
		p.names, p.values = append(p.names, name), append(p.values, content)
	}
	copy(b.Add(p.shape(0, p.names), row), p.values)
}

func (p *xmlParser) shape(depth int, names []string) *record.Schema {
	for len(p.shapes) <= depth {
		p.shapes = append(p.shapes, nil)
	}
	if last := p.shapes[depth]; last == nil || !slices.Equal(last.Names(), names) {
		// A schema outlives its block, and names that pointed into the chunk would keep all of that.
		own := make([]string, len(names))
		for i, name := range names {
			own[i] = strings.Clone(name)
		}
		p.shapes[depth] = record.NewSchema(own...)
	}
	return p.shapes[depth]
}

// element reads to the end of the one that has just begun. It pushes its fields or, if it has none, returns its text.
func (p *xmlParser) element(depth int) (content record.Value, err error) {
	base, attributes := len(p.names), 0
	var text []byte
	var lists map[int][]record.Value // by place on the stack
	for null, inTag := false, true; err == nil; {
		switch kind, _ := p.Next(); kind {
		case xml.AttributeToken:
			if !inTag || isSchemaAttribute(p.Text()) {
				null = null || string(p.name()) == "nil" && (string(p.value()) == "true" || string(p.value()) == "1")
				continue
			}
			if raw := p.AttrVal(); len(raw) == len(p.value()) {
				return content, errors.New("not valid XML: the value of " + excerpt(p.Text()) + " is not in quotes")
			}
			var value []byte
			value, err = appendContent(nil, kind, p.value())
			name := record.View(p.name())
			if slices.Contains(p.names[base:], name) {
				name = string(p.Text())
			}
			if slices.Contains(p.names[base:], name) {
				return content, errors.New("not valid XML: the attribute " + name + " appears twice")
			}
			p.names, p.values, attributes = append(p.names, name), append(p.values, p.cell(value)), attributes+1
		case xml.StartTagCloseToken:
			inTag = false
		case xml.TextToken, xml.CDATAToken:
			if len(p.names) == base+attributes || !isBlank(text) {
				text, err = appendContent(text, kind, p.Text())
			} else {
				text, err = appendContent(nil, kind, p.Text())
			}
		case xml.StartTagToken:
			name := record.View(p.name())
			var child record.Value
			child, err = p.child(depth + 1)
			i := base + slices.Index(p.names[base:], name)
			if i >= base+attributes {
				if lists == nil {
					lists = map[int][]record.Value{}
				}
				lists[i] = append(lists[i], child)
				continue
			}
			if i >= base {
				p.names[i] = "@" + name
			}
			p.names, p.values = append(p.names, name), append(p.values, child)
		case xml.EndTagToken, xml.StartTagCloseVoidToken, xml.ErrorToken:
			for i, more := range lists {
				p.values[i] = record.Array(slices.Insert(more, 0, p.values[i])...)
			}
			if len(p.names) > base && !isBlank(text) {
				p.names, p.values = append(p.names, textField), append(p.values, p.cell(bytes.TrimSpace(text)))
			}
			if null {
				return record.Null(), nil
			}
			return p.cell(text), nil
		}
		if len(p.names)-base > MaxColumns {
			err = errColumns
		}
	}
	return content, err
}

func (p *xmlParser) child(depth int) (record.Value, error) {
	base := len(p.names)
	content, err := p.element(depth)
	if len(p.names) > base {
		content = record.Object(record.Record{Schema: p.shape(depth, p.names[base:]), Values: p.values[base:]})
		p.names, p.values = p.names[:base], p.values[:base]
		if p.mark != 0 || p.commas {
			content = content.Marked(cmp.Or(p.mark, record.EitherMark))
		}
	}
	return content, err
}

// cell takes a point for the decimal mark, as XML Schema does, unless the text or the file has a comma for one.
func (p *xmlParser) cell(text []byte) record.Value {
	v := record.Text(record.View(text))
	if p.mark == 0 && !p.commas && !strings.Contains(v.Str(), ",") {
		return v.Marked('.')
	}
	return v.Marked(p.mark)
}

// isSchemaAttribute reports one that is about the document's markup, not its data.
func isSchemaAttribute(name []byte) bool {
	return string(name) == "xmlns" || bytes.HasPrefix(name, []byte("xmlns:")) || bytes.HasPrefix(name, []byte("xsi:")) || string(name) == "xml:space"
}
