package file

import (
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
	path    pipeline.Template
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
}

// listed is a file and its version when the glob was matched.
type listed struct {
	name string
	files.Version
}

func (*source) ReadAhead() bool { return true }

func (s *source) Open(ctx context.Context, env pipeline.Env, from pipeline.Cursor) (pipeline.Reader, error) {
	var at cursor
	if from != nil {
		if err := json.Unmarshal(from, &at); err != nil {
			return nil, pipeline.Permanentf("read the cursor: %w", err)
		}
	}
	store, err := files.New(env.FilesRoot, env.Confined)
	if err != nil {
		return nil, classify(err)
	}
	r := &reader{source: s, store: store, options: s.options, at: at}
	r.options.Fields = env.Fields
	if err := r.resume(ctx, env); err != nil {
		r.Close()
		return nil, classify(err)
	}
	return r, nil
}

// Fingerprint covers the name, size and time of each file.
func (s *source) Fingerprint(ctx context.Context, env pipeline.Env) (string, error) {
	store, err := files.New(env.FilesRoot, env.Confined)
	if err != nil {
		return "", classify(err)
	}
	defer store.Close()
	found, err := s.list(ctx, env, store)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", classify(err)
	}
	sum := xxhash.New()
	for _, file := range found {
		fmt.Fprintf(sum, "%q %d %d\n", file.name, file.Size, file.Modified)
	}
	return fmt.Sprintf("%016x", sum.Sum64()), nil
}

func (s *source) list(ctx context.Context, env pipeline.Env, store files.Store) ([]listed, error) {
	pattern, err := s.path.Expand(env, func(value string) (string, error) {
		segment, err := pipeline.PathSegment(value)
		return files.Literal(segment), err
	})
	if err != nil {
		return nil, err
	}
	names, err := store.Find(ctx, pattern)
	if err != nil {
		return nil, err
	}
	found := make([]listed, len(names))
	for i, name := range names {
		if _, err := formats.Choose(s.format, name); err != nil {
			return nil, err
		}
		found[i].name = name
		if found[i].Version, err = store.Stat(ctx, name); err != nil {
			return nil, err
		}
	}
	return found, nil
}

// classify spares a feed further attempts at what only a person can put right.
func classify(err error) error {
	if files.Passing(err) {
		return err
	}
	return pipeline.Permanent(err)
}
