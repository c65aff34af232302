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

func (o *output) seal(ctx context.Context) error {
	if o.Sealed != "" || o.shared {
		return nil
	}
	if err := o.assemble(ctx); err != nil {
		return err
	}
	return o.noteSealed(ctx)
}

func (o *output) noteSealed(ctx context.Context) (err error) {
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
	appender, appends := o.store.(files.Appender)
	if own := o.ownPart(); own != nil && appends && o.format.Plain() && len(o.Parts) == 1 && own.Columns == len(o.Columns) {
		if err := o.verify(ctx, *own); err != nil {
			return explainLoss(err)
		}
		o.Sealed = pieceOf(o.term, 0)
		_, err = appender.Append(ctx, o.hidden(o.Sealed), own.Length, tail)
		return explainLoss(err)
	}
	return o.join(ctx, o.bodies(ctx))
}

func (o *output) join(ctx context.Context, bodies []formats.Body) error {
	for _, body := range bodies {
		defer body.Reader.(io.Closer).Close()
	}
	o.Sealed = joinedOf(o.term)
	_, err := o.create(ctx, o.Sealed, nil, func(w io.Writer) error { return explainLoss(o.format.Join(w, o.Columns, bodies)) })
	return err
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
		case there.Modified > o.SealedAs.Modified, there.Modified == o.SealedAs.Modified && there.Size == o.SealedAs.Size:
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
		if err := o.store.Remove(ctx, o.hidden(pieceOf(o.Parts[0].Term, 0))); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	dir := path.Dir(o.name)
	entries, err := o.store.List(ctx, dir, o.prefix)
	if err != nil && !files.Passing(err) && len(o.Parts) == 0 && o.Sealed == "" {
		return nil // a folder that was never usable holds nothing of this feed
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, entry := range entries {
		if o.mayRemove(entry) {
			if err := o.store.Remove(ctx, path.Join(dir, entry)); err != nil {
				return err
			}
		}
	}
	return nil
}
