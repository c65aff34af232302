package file

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"slices"
	"time"

	"github.com/gridnode/gridnode/connect/files"
	"github.com/gridnode/gridnode/pipeline"
)

// write appends blocks to this term's part, over whatever was written but not committed.
func (o *output) write(ctx context.Context, blocks []pipeline.Encoded) (err error) {
	if o.Sealed != "" {
		return errors.New("records came after the file was sealed")
	}
	blocks = slices.DeleteFunc(slices.Clone(blocks), func(b pipeline.Encoded) bool { return b.Records == 0 })
	if len(blocks) == 0 {
		return nil
	}
	for _, block := range blocks {
		if o.Columns, err = o.Widen(o.Columns, block.Data); err != nil {
			return err
		}
		o.Records += int64(block.Records)
	}
	if err := o.checkRoom(); err != nil {
		return err
	}
	first := len(o.Parts) == 0
	head := o.Head(o.Columns)
	sum := summer{crc32.Checksum(head, castagnoli)}
	if own := o.ownPart(); own != nil {
		sum.value = own.Sum
	}
	before := sum
	body := func(w io.Writer) error {
		sum, w = before, io.MultiWriter(w, &sum)
		for i, block := range blocks {
			if err := o.Body(w, o.Columns, block.Data, first && i == 0); err != nil {
				return err
			}
		}
		return nil
	}
	appender, appends := o.store.(files.Appender)
	if own := o.ownPart(); own != nil && appends {
		own.Length, err = appender.Append(ctx, o.hidden(pieceOf(o.term, 0)), own.Length, body)
		own.Sum = sum.value
		return explainLoss(err)
	} else if own != nil {
		length, err := o.create(ctx, pieceOf(o.term, own.Added+1), nil, body)
		own.Added, own.Length, own.Sum = own.Added+1, own.Length+length, sum.value
		return err
	}
	length, err := o.create(ctx, pieceOf(o.term, 0), head, body)
	o.Parts = append(o.Parts, part{Term: o.term, Columns: len(o.Columns), Head: int64(len(head)), Length: length, Sum: sum.value})
	return err
}

func (o *output) checkRoom() error {
	if most := o.format.MaxRecords; most > 0 && o.Records > most {
		return fmt.Errorf("there are more records than the %d that %s holds: write CSV or Parquet", most, o.format.Name)
	}
	return nil
}

func (o *output) ownPart() *part {
	if last := len(o.Parts) - 1; last >= 0 && o.Parts[last].Term == o.term {
		return &o.Parts[last]
	}
	return nil
}

// create writes a hidden file that the committed state does not name yet, and so can take it back
// on any sign that the feed has gone on without this term.
func (o *output) create(ctx context.Context, ending string, head []byte, body func(io.Writer) error) (int64, error) {
	if _, err := o.store.Stat(ctx, o.name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return 0, err
	}
	name := o.hidden(ending)
	length, err := o.store.Create(ctx, name, o.name, func(w io.Writer) error {
		buffered := bufio.NewWriterSize(w, 64<<10)
		buffered.Write(head) //nolint:errcheck // a bufio.Writer repeats its error
		if err := body(buffered); err != nil {
			return err
		}
		return buffered.Flush()
	})
	if err == nil && len(o.Parts) > 0 {
		_, err = o.store.Stat(ctx, o.hidden(pieceOf(o.Parts[0].Term, 0)))
		err = explainLoss(err)
	}
	if err == nil {
		err = ctx.Err()
	}
	if err != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
		defer cancel()
		_ = o.store.Remove(ctx, name) // the first error says more
	}
	return length, err
}

// explainLoss words the errors that mean a committed part is not as it was left.
func explainLoss(err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("records already written are gone, because a hidden file was removed, the folder is not shared by all nodes, or the feed was restored from a backup and has ended since; start a new feed: %w", err)
	}
	return err
}
