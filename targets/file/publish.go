package file

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"path"

	"github.com/gridnode/gridnode/connect/files"
	"github.com/gridnode/gridnode/formats"
)

func (o *output) seal(ctx context.Context) (err error) {
	if o.Sealed != "" {
		return nil
	}
	if err := o.assemble(ctx); err != nil {
		return err
	}
	o.SealedAs, err = o.store.Stat(ctx, o.hidden(o.Sealed))
	return err
}

// assemble makes one hidden file hold the whole result. That is this term's part, if there is no other
// and its header still stands. A former term's part is always copied: its writer may only be paused.
func (o *output) assemble(ctx context.Context) (err error) {
	tail := func(w io.Writer) error {
		_, err := w.Write(o.Tail())
		return err
	}
	if own := o.ownPart(); own != nil && o.format.Plain() && len(o.Parts) == 1 && own.Columns == len(o.Columns) {
		o.Sealed = partOf(o.term)
		_, err = o.store.Write(ctx, o.hidden(o.Sealed), own.Length, tail)
		return explainLoss(err)
	}
	o.Sealed = joinedOf(o.term)
	var bodies []formats.Body
	for _, p := range o.Parts {
		file, err := o.store.Open(ctx, o.hidden(partOf(p.Term)))
		if err != nil {
			return explainLoss(err)
		}
		defer file.Close()
		body := &exactReader{ctx: ctx, reader: io.NewSectionReader(file, p.Head, p.Length-p.Head), left: p.Length - p.Head}
		bodies = append(bodies, formats.Body{Reader: body, Columns: o.Columns, Widened: p.Columns < len(o.Columns)})
	}
	_, err = o.create(ctx, o.Sealed, nil, func(w io.Writer) error { return explainLoss(o.format.Join(w, o.Columns, bodies)) })
	return err
}

// exactReader fails where its reader ends early, and stops with its context.
type exactReader struct {
	ctx    context.Context
	reader io.Reader
	left   int64
}

func (r *exactReader) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := r.reader.Read(p)
	if r.left -= int64(n); errors.Is(err, io.EOF) && r.left > 0 {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

// publish renames the sealed file. If that is gone and the destination is no older, this has been done.
func (o *output) publish(ctx context.Context) error {
	if o.Sealed == "" {
		return errors.New("the file was not sealed")
	}
	sealed, err := o.store.Stat(ctx, o.hidden(o.Sealed))
	if err == nil && sealed.Size != o.SealedAs.Size {
		err = io.ErrUnexpectedEOF
	}
	if err == nil {
		err = o.store.Rename(ctx, o.hidden(o.Sealed), o.name)
	}
	if errors.Is(err, fs.ErrNotExist) {
		switch there, statErr := o.store.Stat(ctx, o.name); {
		case statErr != nil:
			err = statErr
		case there.Modified >= o.SealedAs.Modified:
			// The removal finds nothing, but syncs the folder, which a crash after the rename did not.
			err = o.store.Remove(ctx, o.hidden(o.Sealed))
		}
	}
	if err != nil {
		return explainLoss(err)
	}
	return o.sweep(ctx)
}

// sweep removes the hidden files of this term and those before it. The first part goes before the
// folder is listed: a former owner who creates a file too late to be listed finds that part gone.
func (o *output) sweep(ctx context.Context) error {
	if len(o.Parts) > 0 {
		if err := o.store.Remove(ctx, o.hidden(partOf(o.Parts[0].Term))); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	dir := path.Dir(o.name)
	entries, err := o.store.List(ctx, dir)
	if err != nil && !files.Passing(err) && len(o.Parts) == 0 && o.Sealed == "" {
		return nil // a folder that was never usable holds nothing of this feed
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, entry := range entries {
		if term, ours := o.termOf(entry); ours && term <= o.term {
			if err := o.store.Remove(ctx, path.Join(dir, entry)); err != nil {
				return err
			}
		}
	}
	return nil
}
