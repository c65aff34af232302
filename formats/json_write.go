package formats

import (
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

func (jsonWriter) Refit(w io.Writer, _ []string, body io.Reader) error {
	_, err := io.Copy(w, body)
	return err
}
