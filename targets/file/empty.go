package file

import (
	"context"
	"errors"
	"io"
	"io/fs"

	"github.com/gridnode/gridnode/formats"
	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/pipeline/record"
)

var errEmpty = errors.New("the feed has no records for the file, which is left as it was; set allow_empty to empty it")

// checkNotWiping keeps a feed with no records from replacing a file that has some: an export that
// failed looks just like one that had nothing to say. A part leaves this to its whole feed.
func (t *target) checkNotWiping(ctx context.Context, env pipeline.Env, o *output) error {
	if o.Records > 0 || o.Sealed != "" || t.allowEmpty || env.FilteredOut || env.Whole != "" {
		return nil
	}
	return o.checkVacant(ctx)
}

// checkPartsNotWiping is checkNotWiping for a feed with a file for each part, of which some may be empty.
func (t *target) checkPartsNotWiping(ctx context.Context, env pipeline.Env, parts []pipeline.State, joined pipeline.State) error {
	if t.allowEmpty || env.FilteredOut {
		return nil
	}
	for _, s := range parts {
		var part output
		if err := part.load(s); err != nil || part.Records > 0 {
			return err
		}
	}
	return t.withEach(ctx, env, joined, func(o *output) error { return o.checkVacant(ctx) })
}

// checkVacant passes a destination that is missing, or that can be read to its end without a record.
func (o *output) checkVacant(ctx context.Context) error {
	version, err := o.store.Stat(ctx, o.name)
	if errors.Is(err, fs.ErrNotExist) || err == nil && version.Size == 0 {
		return nil
	} else if err != nil {
		return err
	}
	file, err := o.store.Open(ctx, o.name)
	if err != nil {
		return err
	}
	defer file.Close()
	reader, err := o.format.Open(io.NewSectionReader(file, 0, version.Size), formats.Options{}, formats.Position{})
	for b := new(record.Block); err == nil; {
		var chunk pipeline.Chunk
		if chunk, err = reader.Next(4 << 10); err == nil {
			err = chunk.Parse(b)
		}
		if len(b.Records)+len(b.Malformed) > 0 {
			return errEmpty
		}
	}
	if _, ofContent := errors.AsType[*formats.Error](err); ofContent {
		return errEmpty
	} else if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
