package formats

import (
	"errors"
	"io"

	"github.com/gridnode/gridnode/pipeline/record"
)

type xlsxPacker struct{ byName }

func (xlsxPacker) refuse(values []record.Value) (int, error) {
	for i, v := range values {
		if !FitsCell(v) {
			return i, errCellLength
		}
	}
	return 0, nil
}

func (xlsxPacker) describe(header *columnSet, _ []record.Record) []string { return header.names }

func (xlsxPacker) pack(w io.Writer, columns []string, staged *stagedReader) error {
	book, err := NewWorkbook(w, columns)
	if err != nil {
		return err
	}
	var header columnSet
	header.add(columns)
	row := make([]record.Value, len(columns))
	add := func(run []record.Record, places []int) error {
		clear(row)
		for _, r := range run {
			for i, column := range places {
				row[column] = r.Values[i]
			}
			if err := book.Add(row); err != nil {
				return err
			}
		}
		return nil
	}
	var b record.Block
	var frames []byte
	for {
		if frames, err = staged.next(frames); errors.Is(err, io.EOF) {
			return book.Close()
		} else if err != nil {
			return err
		}
		if err := header.eachRun(frames, &b, add); err != nil {
			return err
		}
	}
}
