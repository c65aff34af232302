package formats

import (
	"bytes"
	"io"

	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/pipeline/record"
)

// jsonWriter writes a record on each line, bare or as the items of one array.
type jsonWriter struct{ array bool }

func (j jsonWriter) Encode(dst []byte, b *record.Block) ([]byte, []pipeline.Refusal) {
	for _, r := range b.Records {
		if j.array {
			dst = r.AppendJSON(append(dst, ",\n"...))
		} else {
			dst = append(r.AppendJSON(dst), '\n')
		}
	}
	return dst, nil
}

func (j jsonWriter) Body(w io.Writer, _ []string, block []byte, first bool) error {
	if j.array && first {
		block = block[len(","):]
	}
	_, err := w.Write(block)
	return err
}

func (j jsonWriter) Head([]string) []byte {
	if j.array {
		return []byte("[")
	}
	return nil
}

func (j jsonWriter) Tail() []byte {
	if j.array {
		return []byte("\n]\n")
	}
	return nil
}

func (jsonWriter) Widen([]string, []byte) ([]string, error) { return nil, nil }

func (jsonWriter) Merge(_, _ []string) ([]string, error) { return nil, nil }

func (j jsonWriter) Join(w io.Writer, _ []string, bodies []Body) error {
	readers := []io.Reader{bytes.NewReader(j.Head(nil))}
	for i, body := range bodies {
		readers = append(readers, &items{Reader: body, begun: !j.array, first: i == 0})
	}
	_, err := io.Copy(w, io.MultiReader(append(readers, bytes.NewReader(j.Tail()))...))
	return err
}

// items gives a body the comma that it lacks if it was the first of another file.
type items struct {
	io.Reader
	begun, first bool
}

func (r *items) Read(p []byte) (int, error) {
	if !r.begun {
		lead := []byte{0}
		if _, err := io.ReadFull(r.Reader, lead); err != nil {
			return 0, err
		}
		if lead[0] != ',' && !r.first {
			lead = []byte{',', lead[0]}
		}
		r.Reader, r.begun = io.MultiReader(bytes.NewReader(lead), r.Reader), true
	}
	return r.Reader.Read(p)
}
