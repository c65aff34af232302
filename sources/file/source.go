package file

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/gridnode/gridnode/connect/files"
	"github.com/gridnode/gridnode/formats"
	"github.com/gridnode/gridnode/pipeline"
)

type source struct {
	place   *files.Place
	parts   partCount
	format  string
	options formats.Options

	minAge, patience      time.Duration
	chunkBytes, pageBytes int
}

// cursor is a place in a file. The files that follow it are found anew when a feed resumes.
type cursor struct {
	File     []byte           `json:"file"` // a name need not be UTF-8
	Done     bool             `json:"done,omitempty"`
	Identity identity         `json:"identity"`
	Position formats.Position `json:"position"`

	// A part of a split feed has From bytes of the files before it, and ends where the next begins.
	From  int64   `json:"from,omitempty"`
	Until *cursor `json:"until,omitempty"`
}

func (*source) ReadAhead() bool { return true }

// UsesLocalFiles implements pipeline.FileUser.
func (s *source) UsesLocalFiles() bool { return s.place.Kind == files.KindLocal }

func (s *source) Open(ctx context.Context, env pipeline.Env, from pipeline.Cursor) (pipeline.Reader, error) {
	var at cursor
	if from != nil {
		if err := json.Unmarshal(from, &at); err != nil {
			return nil, pipeline.Permanentf("read the cursor: %w", err)
		}
	}
	r, err := s.open(ctx, env, at)
	if err != nil {
		return nil, err
	}
	return r, nil
}

func (s *source) open(ctx context.Context, env pipeline.Env, at cursor) (*reader, error) {
	life, abort := context.WithCancel(context.Background())
	r := &reader{source: s, abort: abort, options: s.options, at: at, reportsFiles: env.Increment.Seen != nil}
	r.options.Fields = env.Fields
	defer r.follow(ctx)()
	store, pattern, err := s.connect(life, env)
	if err != nil {
		abort()
		return nil, classify(ctx, err)
	}
	r.store, r.key = store, fmt.Sprint(env.FeedID, " ", env.Started.UnixNano(), " ", env.FilesRoot, " ", store.Show(pattern))
	if err := r.resume(ctx, env, pattern); err != nil {
		r.found = nil
		r.Close()
		return nil, classify(ctx, err)
	}
	return r, nil
}

func (s *source) connect(life context.Context, env pipeline.Env) (store files.Store, pattern string, err error) {
	if s.place.Kind != files.KindHTTP {
		pattern, err = s.place.Path.Expand(env, func(value string) (string, error) {
			segment, err := pipeline.PathSegment(value)
			return files.Literal(segment), err
		})
	}
	if err != nil {
		return nil, "", err
	}
	return s.place.Open(life, env, pattern)
}

// Fingerprint covers the name and version of each file. Only a download would tell that of a URL.
func (s *source) Fingerprint(ctx context.Context, env pipeline.Env) (string, error) {
	if s.place.Kind == files.KindHTTP {
		return "", nil
	}
	store, pattern, err := s.connect(ctx, env)
	if err != nil {
		return "", classify(ctx, err)
	}
	defer store.Close()
	found, err := store.Find(ctx, pattern)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", classify(ctx, err)
	}
	sum := xxhash.New()
	for _, file := range found {
		fmt.Fprintf(sum, "%q\n", versionOf(store, file))
	}
	return fmt.Sprintf("%016x", sum.Sum64()), nil
}

func versionOf(store files.Store, file files.Entry) pipeline.FileVersion {
	return pipeline.FileVersion{Name: store.Show(file.Name), Version: cmp.Or(file.Tag, fmt.Sprint(file.Size, " ", file.Modified))}
}

// list returns the files that the feed is to read. An incremental feed may find none.
func (s *source) list(ctx context.Context, env pipeline.Env, store files.Store, pattern string) ([]files.Entry, error) {
	seen := env.Increment.Seen
	found, err := store.Find(ctx, pattern)
	if err != nil && (seen == nil || !errors.Is(err, fs.ErrNotExist)) {
		return nil, err
	}
	wanted := found[:0]
	for _, file := range found {
		if _, err := formats.Choose(s.format, file.Name); err != nil {
			return nil, err
		}
		if seen != nil {
			if old, err := seen(ctx, versionOf(store, file)); err != nil {
				return nil, feedError{err}
			} else if old {
				continue
			}
		}
		wanted = append(wanted, file)
	}
	return wanted, nil
}

// feedError comes from the feed, which has given it its class.
type feedError struct{ error }

func classify(ctx context.Context, err error) error {
	if own, ok := errors.AsType[feedError](err); ok {
		return own.error
	}
	return cmp.Or(ctx.Err(), files.Classify(err))
}
