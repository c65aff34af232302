package file

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"time"

	"github.com/gridnode/gridnode/connect/files"
	"github.com/gridnode/gridnode/formats"
	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/pipeline/record"
)

// openingCost is what opening a file counts toward a page, so that a page of tiny files ends too.
const openingCost = 4 << 10

// abortGrace lets a read from a server end when the feed only pauses, so that the bookmark stays good.
const abortGrace = 2 * time.Second

type reader struct {
	*source
	store   files.Store
	abort   func() // ends what the store is doing
	options formats.Options
	key     string // of its bookmark

	found  []files.Entry
	listed time.Time

	at      cursor
	file    files.File // the file that the cursor is in, or nil if it is between two
	records *tape      // nil after an error
	waiting []files.Entry

	behind, ahead int64 // the bytes of the files that are finished, and of those that wait

	reportsFiles bool
	finished     []pipeline.FileVersion // in this page
}

// follow ties the store to a call's context, until the function that it returns is called.
func (r *reader) follow(ctx context.Context) (stop func() bool) {
	return context.AfterFunc(ctx, func() { time.AfterFunc(abortGrace, r.abort) })
}

func (r *reader) resume(ctx context.Context, env pipeline.Env, pattern string) (err error) {
	name, until := string(r.at.File), r.at.Until
	mark, _ := bookmarks.Take(r.key)
	if r.found = mark.found; r.found == nil || name == "" {
		if r.found, err = r.list(ctx, env, r.store, pattern); err != nil && (name == "" || !errors.Is(err, fs.ErrNotExist)) {
			return err
		}
	}
	r.listed = time.Now()
	r.options.MayBeEmpty = r.reportsFiles || len(r.found) > 1 && slices.ContainsFunc(r.found, func(file files.Entry) bool { return file.Size > 0 })
	for _, file := range r.found {
		if file.Name > name && (until == nil || file.Name <= string(until.File)) {
			r.waiting, r.ahead = append(r.waiting, file), r.ahead+file.Size
		} else if file.Name < name || file.Name == name && r.at.Done {
			r.behind += file.Size
		}
	}
	if name == "" || r.at.Done {
		return nil
	}
	if r.file, err = r.store.Open(ctx, name); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s was removed after the feed began to read it", r.store.Show(name))
	} else if err != nil {
		return err
	}
	if err := r.checkUnchanged(); err != nil {
		return err
	}
	if mark.tape.rewind(r.at) {
		r.records, mark.tape.in.ReaderAt = mark.tape, r.file
		return nil
	}
	return r.openRecords()
}

func (r *reader) Page(ctx context.Context, emit func(pipeline.Chunk) error) (pipeline.Page, error) {
	defer r.follow(ctx)()
	r.finished = nil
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
			r.found = nil // the cause may be that it is out of date
			return pipeline.Page{}, classify(ctx, err)
		}
		if err := emit(chunk); err != nil {
			return pipeline.Page{}, err
		}
		size += chunk.Bytes
	}
	page := pipeline.Page{More: r.more(), Done: max(r.done()-r.at.From, 0), Total: r.behind + r.ahead, Files: r.finished}
	if r.file != nil {
		if err := r.checkUnchanged(); err != nil {
			return pipeline.Page{}, classify(ctx, err)
		}
		r.at.Position = r.records.Position()
		page.Total += r.at.Identity.Size
	}
	if r.at.Until != nil {
		page.Total = r.at.Until.From
	}
	page.Total = max(page.Total-r.at.From, 0)
	if page.Done = min(page.Done, page.Total); !page.More {
		page.Done = page.Total
	}
	var err error
	page.Next, err = json.Marshal(r.at)
	return page, err
}

func (r *reader) more() bool { return r.file != nil || len(r.waiting) > 0 }

// done is how many bytes of all the files are behind the reader.
func (r *reader) done() int64 {
	if r.file == nil {
		return r.behind
	}
	return r.behind + min(r.records.Progress(), r.at.Identity.Size)
}

// next returns a chunk, or io.EOF when a file has ended.
func (r *reader) next(ctx context.Context) (pipeline.Chunk, error) {
	if r.file == nil {
		if err := r.begin(ctx); err != nil {
			return pipeline.Chunk{}, err
		}
	}
	first := r.records.Position() == r.records.opening
	chunk, err := r.records.Next(r.chunkBytes)
	if err != nil {
		r.records = nil
		// A file that is being rewritten is often broken too, and the change is the cause.
		if err := r.checkUnchanged(); err != nil {
			return chunk, err
		}
		if !errors.Is(err, io.EOF) {
			return chunk, r.inFile(err)
		}
		if r.reportsFiles && !r.endsInFile() {
			r.finished = append(r.finished, versionOf(r.store, files.Entry{Name: string(r.at.File), Version: r.at.Identity.Version}))
		}
		r.end()
		return chunk, io.EOF
	}
	name, parse := r.store.Show(string(r.at.File)), chunk.Parse
	// A file that is unpacked or decoded may be longer than its size.
	whole := r.at.Identity.Size <= int64(r.chunkBytes) && (r.records.room == 0 || chunk.Bytes < r.chunkBytes/2)
	fields := r.options.Fields
	chunk.Parse = func(b *record.Block) error {
		b.File = name
		err := parse(b)
		if err == nil && first {
			err = checkIsData(b, whole, fields)
		}
		if err != nil {
			return pipeline.Permanentf("%s: %w", name, err)
		}
		return nil
	}
	return chunk, nil
}

// endsInFile reports whether the next part begins inside the cursor's file.
func (r *reader) endsInFile() bool {
	return r.at.Until != nil && !r.at.Until.Done && bytes.Equal(r.at.Until.File, r.at.File)
}

func (r *reader) begin(ctx context.Context) (err error) {
	next := r.waiting[0]
	r.at = cursor{File: []byte(next.Name), From: r.at.From, Until: r.at.Until}
	if r.file, r.at.Identity, err = r.openStill(ctx, next); err != nil {
		return err
	}
	r.waiting, r.ahead = r.waiting[1:], r.ahead-next.Size
	if r.endsInFile() {
		r.at.Identity = r.at.Until.Identity
		if err := r.checkUnchanged(); err != nil {
			return err
		}
	}
	return r.openRecords()
}

func (r *reader) end() {
	r.file.Close()
	r.file, r.records, r.behind = nil, nil, r.behind+r.at.Identity.Size
	r.at = cursor{File: r.at.File, Done: true, From: r.at.From, Until: r.at.Until}
}

func (r *reader) openRecords() error {
	format, err := formats.Choose(r.format, string(r.at.File))
	if err != nil {
		return err
	}
	t := &tape{in: &input{r.file, r.at.Identity.Size}, name: string(r.at.File), identity: r.at.Identity}
	if t.Reader, err = format.Open(t.in, r.options, r.at.Position); err != nil {
		return r.inFile(err)
	}
	if r.endsInFile() {
		t.Reader.(formats.Divisible).StopAt(r.at.Until.Position)
	}
	if t.opening = (formats.Position{Offset: -1}); r.at.Position == (formats.Position{}) {
		t.opening = t.Reader.Position()
	}
	if t.start = t.Reader.Position(); !format.Plain() || r.options.Encoding != nil {
		t.room = 2 * pageBytes
	}
	r.records = t
	return nil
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
	return fmt.Errorf("%s changed after the feed began to read it (it %s): start a new feed to read it as it is now", r.store.Show(string(r.at.File)), change)
}

func (r *reader) Close() error {
	defer r.abort()
	var mark bookmark
	if r.records != nil && r.records.room > 0 {
		mark.tape, r.records.in.ReaderAt = r.records, nil
	}
	if len(r.found) >= manyFiles && r.more() {
		mark.found = r.found
	}
	if mark.tape != nil || mark.found != nil {
		bookmarks.Put(r.key, mark)
	}
	if download, ok := r.store.(interface{ Release() }); ok && (!r.more() || r.file != nil && r.records == nil) {
		download.Release()
	}
	if r.file != nil {
		r.file.Close()
	}
	return r.store.Close()
}

func (r *reader) inFile(err error) error {
	if _, ofContent := errors.AsType[*formats.Error](err); !ofContent && r.place.Kind != files.KindLocal {
		return err // it names the file
	}
	return fmt.Errorf("%s: %w", r.store.Show(string(r.at.File)), err)
}
