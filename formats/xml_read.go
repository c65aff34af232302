package formats

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/tdewolff/parse/v2/xml"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"

	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/pipeline/record"
)

// MaxXMLDepth bounds how deep elements nest.
const MaxXMLDepth = 1000

// xmlReader cuts a document after a record. Its position's Within names the open elements, separated by slashes.
type xmlReader struct {
	*window
	options Options
	path    xmlPath
	// sole says that the path was taken for being the only one, so that any other is a fault.
	sole bool
	// ifNone is the fault of a file in which the path finds nothing.
	ifNone error
	strays strays
	commas bool // the file has decimal commas
}

type span struct{ start, end int }

var declaredEncoding = regexp.MustCompile(`^\s*<\?xml[^>]*\sencoding\s*=\s*["']([^"']+)`)

func openXML(in Input, options Options, at Position) (Reader, error) {
	w, err := openText(in, options.Encoding, Position{})
	if err == nil {
		err = w.fill(sampleBytes)
	}
	if err != nil {
		return nil, err
	}
	// A declaration that can be read is not in UTF-16, whatever it says, or has been decoded by its mark.
	if match := declaredEncoding.FindSubmatch(w.text); match != nil && options.Encoding == nil && !bytes.HasPrefix(bytes.ToLower(match[1]), []byte("utf-16")) {
		if options.Encoding, err = htmlindex.Get(string(match[1])); err != nil {
			return nil, errorf(1, "the file declares the unknown encoding %q: set `encoding`", match[1])
		}
		if options.Encoding != unicode.UTF8 {
			return openXML(in, options, at)
		}
		options.Encoding = nil
	}
	r := &xmlReader{window: w, options: options}
	top := w.text[:min(len(w.text), sampleBytes)]
	if options.Records != nil {
		r.path = options.Records.elements
		r.ifNone = checkPath(top, r.path)
	} else {
		all := outlineOf(top)
		if r.path, r.sole, err = findRecords(top, all, options.Fields); err != nil {
			return nil, err
		}
		r.strays = newStrays(all, r.path, options.Fields)
	}
	r.commas = hasDecimalCommas(top, options.Fields)
	if at.Offset > 0 {
		r.window, err = openText(in, options.Encoding, at)
	}
	return r, err
}

func (r *xmlReader) Next(size int) (pipeline.Chunk, error) {
	var spans []span
	var within string
	n, err := r.records(size, func(text []byte, ended bool) (end int, err error) {
		end, within, spans, err = r.cut(text, ended)
		return end, err
	})
	if err != nil {
		return pipeline.Chunk{}, err
	}
	if n == 0 {
		return pipeline.Chunk{}, r.end()
	}
	before, options := r.at, r.options
	text := r.take(n)
	r.at.Within, r.at.Records = within, before.Records+int64(len(spans))
	return pipeline.Chunk{Bytes: n, Parse: func(b *record.Block) error {
		if err := checkText(text, before.Lines, options.Encoding); err != nil {
			return err
		}
		parser := xmlParser{markup: newMarkup(text), mark: options.Decimal, commas: r.commas}
		for i, s := range spans {
			parser.add(b, text, s, before.Records+int64(i)+1)
		}
		return nil
	}}, nil
}

func (r *xmlReader) end() error {
	if r.at.Within != "" {
		return errorf(r.at.Lines+1, "not valid XML: the file ends inside <%s>, as if cut short", r.at.Within)
	}
	if r.at.Records > 0 {
		return io.EOF
	}
	return firstOf(r.ifNone, io.EOF)
}

// cut finds the records in text, and where the last tag ends that is not inside one.
func (r *xmlReader) cut(text []byte, ended bool) (end int, within string, spans []span, err error) {
	var open [][]byte
	if r.at.Within != "" {
		open = bytes.Split([]byte(r.at.Within), []byte("/"))
	}
	outside := slices.Clone(open) // at end
	recordDepth, start := 0, 0
	for m := newMarkup(text); ; {
		kind, raw := m.Next()
		at := m.input.Offset()
		fault := func(format string, args ...any) error { return errorf(r.lineAt(at), format, args...) }
		switch kind {
		case xml.ErrorToken:
			if err := m.stopped(); err != nil {
				return 0, "", nil, fault("%w", err)
			}
			if ended && len(open) > 0 {
				return 0, "", nil, fault("not valid XML: the file ends inside <%s>, as if cut short", open[len(open)-1])
			}
			if ended {
				end = len(text)
			}
			return end, string(bytes.Join(outside, []byte("/"))), spans, nil
		case xml.StartTagToken:
			if at == len(text) && !ended {
				continue // the name may be cut
			}
			if len(m.Text()) == 0 || bytes.IndexByte(m.Text(), '/') >= 0 {
				return 0, "", nil, fault("not valid XML: a < is followed by no element's name; a plain < is written &lt;")
			}
			if open = append(open, m.Text()); len(open) > MaxXMLDepth {
				return 0, "", nil, fault("elements nest deeper than the limit of %d", MaxXMLDepth)
			}
			if recordDepth == 0 && r.path.matches(open) {
				recordDepth, start = len(open), at-len(raw)
			} else if recordDepth == 0 && r.sole && !r.path.leadsThrough(open) {
				return 0, "", nil, fault("<%s> is not among the records, which were taken to be %s: set `records`", m.Text(), r.path)
			}
			fallthrough
		case xml.AttributeToken:
			if recordDepth == 0 && at < len(text) {
				if stray := r.strays.find(open, m.name()); stray != "" {
					return 0, "", nil, fault("%s is not among the records, which were taken to be %s: set `records`", stray, r.path)
				}
			}
			continue
		case xml.StartTagCloseToken:
		case xml.EndTagToken, xml.StartTagCloseVoidToken:
			if raw[len(raw)-1] != '>' {
				continue
			}
			if len(open) == 0 || kind == xml.EndTagToken && !bytes.Equal(m.Text(), open[len(open)-1]) {
				return 0, "", nil, fault("not valid XML: </%s> closes no element of that name", m.Text())
			}
			if len(open) == recordDepth {
				recordDepth, spans = 0, append(spans, span{start, at})
			}
			open = open[:len(open)-1]
		default:
			continue
		}
		if recordDepth == 0 {
			end, outside = at, append(outside[:0], open...)
		}
	}
}

// xmlPath names the elements from the root down to a record or, if anywhere, from any element.
type xmlPath struct {
	names    []string // "*" is any
	anywhere bool
}

func (p xmlPath) String() string {
	if p.anywhere {
		return "//" + strings.Join(p.names, "/")
	}
	return "/" + strings.Join(p.names, "/")
}

var xmlStep = regexp.MustCompile(`^(\*|[^][()@=*'"\s.][^][()@=*'"\s]*)$`)

func parseXMLPath(text string) (xmlPath, error) {
	p := xmlPath{anywhere: !strings.HasPrefix(text, "/") || strings.HasPrefix(text, "//")}
	for name := range strings.SplitSeq(strings.TrimLeft(text, "/"), "/") {
		if !xmlStep.MatchString(name) {
			return p, errors.New("a file is read in one pass, so the path may hold only names and *, as in /orders/order or //order")
		}
		p.names = append(p.names, string(localName([]byte(name))))
	}
	return p, nil
}

func (p xmlPath) matches(open [][]byte) bool {
	extra := len(open) - len(p.names)
	return (extra == 0 || extra > 0 && p.anywhere) && p.leadsThrough(open[extra:])
}

func (p xmlPath) leadsThrough(open [][]byte) bool {
	return len(open) <= len(p.names) && slices.EqualFunc(open, p.names[:len(open)], func(element []byte, name string) bool {
		return name == "*" || string(localName(element)) == name
	})
}
