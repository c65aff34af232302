package formats

import (
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/theory/jsonpath/spec"

	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/pipeline/record"
)

// jsonReader reads the records of one JSON value, or of several in a row.
type jsonReader struct {
	*jsonStream
	options Options
	steps   []spec.Selector
	found   bool     // the path has led somewhere in the current value
	passed  []string // some of the names that it did not match
}

func openJSON(in Input, options Options, at Position) (Reader, error) {
	w, err := openText(in, options.Encoding, at)
	if err != nil {
		return nil, err
	}
	stream, err := newJSONStream(w)
	r := &jsonReader{jsonStream: stream, options: options, found: at.Records > 0}
	if options.Records != nil {
		r.steps = options.Records.steps
	}
	return r, err
}

func (r *jsonReader) Next(size int) (pipeline.Chunk, error) {
	type span struct {
		text  []byte
		lines int64
	}
	if r.at.Offset == 0 && r.PeekKind() == 0 && r.ended && isBlank(r.text) {
		return pipeline.Chunk{}, errorAt(0, "the file is empty, which is not valid JSON")
	}
	if err := r.fill(size + size/8); err != nil {
		return pipeline.Chunk{}, err
	}
	start, spans := r.at, make([]span, 0, size/128)
	for r.at.Offset-start.Offset < int64(size) || len(spans) == 0 {
		text, err := r.nextRecord()
		if errors.Is(err, io.EOF) && len(spans) > 0 {
			break
		}
		if err != nil {
			return pipeline.Chunk{}, err
		}
		spans = append(spans, span{text, r.at.Lines})
	}
	r.at.Records += int64(len(spans))
	r.at.Within = r.within()
	code, cells := r.options.Encoding, r.options.cells
	return pipeline.Chunk{Bytes: int(min(r.at.Offset-start.Offset, MaxRecordBytes)), Parse: func(b *record.Block) error {
		for i, s := range spans {
			if checkText(s.text, 0, code) != nil {
				return checkText(s.text, s.lines-countLines(s.text), code)
			}
			addJSON(b, s.text, start.Records+int64(i)+1)
		}
		cells.Apply(b)
		return nil
	}}, nil
}

// within is JSON after which a new decoder is in the state that this one is in after a record.
func (r *jsonReader) within() string {
	if r.StackDepth() == 0 {
		return ""
	}
	var text strings.Builder
	for depth := 1; depth <= r.StackDepth(); depth++ {
		if kind, _ := r.StackIndex(depth); kind == '{' {
			text.WriteString(`{"":`)
			continue
		}
		text.WriteString("[")
		if depth <= len(r.steps) {
			index, _ := r.steps[depth-1].(spec.Index)
			text.WriteString(strings.Repeat("0,", int(index)))
		}
	}
	return text.String() + "{}"
}

// nextRecord walks to the next record. It enters only what lies on the path, so the decoder's
// depth says how many steps have been matched.
func (r *jsonReader) nextRecord() ([]byte, error) {
	for {
		depth := r.StackDepth()
		if depth == 0 && r.at.Offset > 0 && !r.found {
			return nil, r.errNotFound()
		}
		if kind := r.PeekKind(); kind == 0 || kind == '}' || kind == ']' {
			if _, length := r.StackIndex(depth); length == 0 && r.wildcardAt(depth) {
				r.found = true
			}
			if _, err := r.token(); err != nil {
				return nil, err
			}
			continue
		}
		onPath, err := r.step(depth)
		if err != nil {
			return nil, err
		}
		switch kind, arrived := r.PeekKind(), depth >= len(r.steps); {
		case !onPath || !arrived && kind != '{' && kind != '[':
			err = r.skip()
		case depth > len(r.steps) || arrived && (kind == '{' || r.wildcardAt(depth) && kind != '['):
			r.found = true
			return r.record()
		case kind == '{' || kind == '[':
			r.found = r.found || arrived
			_, err = r.token()
		default:
			var text []byte
			if text, err = r.value(); err == nil {
				err = errorf(r.at.Lines+1, "records must be objects or an array of them, not %s", excerpt(text))
			}
		}
		if err != nil {
			return nil, err
		}
	}
}

func (r *jsonReader) wildcardAt(depth int) bool {
	return depth > 0 && depth <= len(r.steps) && isWildcard(r.steps[depth-1])
}

// step reports whether the value that comes next lies on the path, having read its name if it has one.
func (r *jsonReader) step(depth int) (bool, error) {
	if depth == 0 {
		r.found, r.passed = false, r.passed[:0]
	}
	if depth == 0 || depth > len(r.steps) {
		return true, nil
	}
	want := r.steps[depth-1]
	kind, index := r.StackIndex(depth)
	if kind == '[' {
		return isWildcard(want) || want == spec.Index(index), nil
	}
	token, err := r.token()
	if err != nil {
		return false, err
	}
	name := token.String()
	if isWildcard(want) || want == spec.Name(name) {
		return true, nil
	}
	if len(r.passed) < 20 && !slices.Contains(r.passed, name) {
		r.passed = append(r.passed, name)
	}
	return false, nil
}

func (r *jsonReader) errNotFound() error {
	if len(r.passed) == 0 {
		return errorf(r.at.Lines+1, "there is nothing at `records: %s`", r.options.Records.text)
	}
	return errorf(r.at.Lines+1, "there is nothing at `records: %s`; the names found are %q", r.options.Records.text, r.passed)
}
