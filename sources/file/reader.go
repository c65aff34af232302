package file

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/gridnode/gridnode/connect/files"
	"github.com/gridnode/gridnode/formats"
	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/pipeline/record"
)

// openingCost is what opening a file counts toward a page, so that a page of tiny files ends too.
const openingCost = 4 << 10

type reader struct {
	*source
	store   files.Store
	options formats.Options

	at      cursor
	file    files.File // the file that the cursor is in, or nil if it is between two
	records formats.Reader
	waiting []listed // files not yet begun

	behind, ahead int64 // the bytes of the files that are finished, and of those that wait
}

func (r *reader) resume(ctx context.Context, env pipeline.Env) error {
	name := string(r.at.File)
	found, err := r.list(ctx, env, r.store)
	if err != nil && (name == "" || !errors.Is(err, fs.ErrNotExist)) {
		return err
	}
	for _, file := range found {
		if file.name > name {
			r.waiting, r.ahead = append(r.waiting, file), r.ahead+file.Size
		} else if file.name < name || r.at.Done {
			r.behind += file.Size
		}
	}
	if name == "" || r.at.Done {
		return nil
	}
	if r.file, err = r.store.Open(ctx, name); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s was removed after the feed began to read it", name)
	} else if err != nil {
		return err
	}
	if err := r.checkUnchanged(); err != nil {
		return err
	}
	return r.openRecords()
}

func (r *reader) Page(ctx context.Context, emit func(pipeline.Chunk) error) (pipeline.Page, error) {
	for size := 0; size < r.pageBytes && r.more(); {
		if err := ctx.Err(); err != nil {
			return pipeline.Page{}, err
		}
		chunk, err := r.next(ctx)
		if errors.Is(err, io.EOF) {
			size += openingCost
			continue
		}
		if err != nil {
			return pipeline.Page{}, classify(err)
		}
		if err := emit(chunk); err != nil {
			return pipeline.Page{}, err
		}
		size += chunk.Bytes
	}
	page := pipeline.Page{More: r.more(), Done: r.behind, Total: r.behind + r.ahead}
	if r.file != nil {
		if err := r.checkUnchanged(); err != nil {
			return pipeline.Page{}, classify(err)
		}
		r.at.Position = r.records.Position()
		page.Done += min(r.at.Position.Offset, r.at.Identity.Size)
		page.Total += r.at.Identity.Size
	}
	var err error
	page.Next, err = json.Marshal(r.at)
	return page, err
}

func (r *reader) more() bool { return r.file != nil || len(r.waiting) > 0 }

// next returns a chunk, or io.EOF when a file has ended.
func (r *reader) next(ctx context.Context) (pipeline.Chunk, error) {
	if r.file == nil {
		if err := r.begin(ctx); err != nil {
			return pipeline.Chunk{}, err
		}
	}
	name := string(r.at.File)
	chunk, err := r.records.Next(r.chunkBytes)
	if err != nil {
		// A file that is being rewritten is often broken too, and the change is the cause.
		if err := r.checkUnchanged(); err != nil {
			return chunk, err
		}
		if !errors.Is(err, io.EOF) {
			return chunk, inFile(name, err)
		}
		r.file.Close()
		r.file, r.behind = nil, r.behind+r.at.Identity.Size
		r.at = cursor{File: r.at.File, Done: true}
		return chunk, io.EOF
	}
	parse := chunk.Parse
	chunk.Parse = func(b *record.Block) error {
		b.File = name
		return pipeline.Permanent(inFile(name, parse(b)))
	}
	return chunk, nil
}

func (r *reader) begin(ctx context.Context) (err error) {
	next := r.waiting[0]
	r.waiting, r.ahead = r.waiting[1:], r.ahead-next.Size
	r.at = cursor{File: []byte(next.name)}
	if r.file, r.at.Identity, err = r.openStill(ctx, r.store, next.name); err != nil {
		return err
	}
	return r.openRecords()
}

func (r *reader) openRecords() error {
	name := string(r.at.File)
	format, err := formats.Choose(r.format, name)
	if err != nil {
		return err
	}
	r.records, err = format.Open(io.NewSectionReader(r.file, 0, r.at.Identity.Size), r.options, r.at.Position)
	return inFile(name, err)
}

func (r *reader) checkUnchanged() error {
	now, err := identify(r.file)
	if err != nil || now == r.at.Identity {
		return err
	}
	change := "was rewritten"
	if was := r.at.Identity.Size; now.Size != was {
		change = fmt.Sprintf("went from %d to %d bytes", was, now.Size)
	}
	return fmt.Errorf("%s changed after the feed began to read it (it %s): start a new feed to read it as it is now", r.at.File, change)
}

func (r *reader) Close() error {
	if r.file != nil {
		r.file.Close()
	}
	return r.store.Close()
}

func inFile(name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", name, err)
}
