// Package lookup keeps the files of lookup steps in memory, indexed by key.
//
// It promises that a key has one row or the file is refused, that feeds which use
// the same version of a file share one copy, and that the copies are bounded.
package lookup

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/gridnode/gridnode/pipeline"
)

const (
	// MaxBytes bounds the memory of one file's keys and wanted columns.
	MaxBytes = 256 << 20
	// keptBytes bounds the files that are kept for later feeds.
	keptBytes = 2 * MaxBytes
	keptFiles = 256
)

// Files is a node's lookup files. It is safe for concurrent use.
type Files struct {
	maxBytes int
	// reading lets one file be read at a time, which bounds the memory of that too.
	reading chan struct{}

	mu   sync.Mutex
	kept []*index // latest use first
}

// version is what an index was made of.
type version struct {
	source            pipeline.Source
	root, fingerprint string
}

// NewFiles returns an empty set of files.
func NewFiles() *Files {
	return &Files{maxBytes: MaxBytes, reading: make(chan struct{}, 1)}
}

// Open returns a finder over the file as it is now.
func (f *Files) Open(ctx context.Context, feed pipeline.Env, from pipeline.LookupSource) (pipeline.Finder, error) {
	// The file is read whole, whatever part of its own source the feed reads.
	env := feed
	env.Increment, env.Fields = pipeline.Increment{}, nil
	for _, name := range slices.Concat(from.Key, from.Fields) {
		env.Fields = append(env.Fields, pipeline.Field{Name: name, From: name})
	}
	fingerprint, err := from.File.Fingerprint(ctx, env)
	if err != nil {
		return nil, err
	}
	wanted := version{from.File, env.FilesRoot, fingerprint}
	if found := f.find(wanted); found != nil {
		return found, nil
	}
	select {
	case f.reading <- struct{}{}:
		defer func() { <-f.reading }()
	case <-ctx.Done():
		return nil, fmt.Errorf("wait for another file to be read: %w", ctx.Err())
	}
	if found := f.find(wanted); found != nil {
		return found, nil
	}
	made := newIndex(wanted, from, f.maxBytes)
	if err := made.read(ctx, env); err != nil {
		return nil, err
	}
	if fingerprint != "" {
		f.keep(made)
	}
	return made, nil
}

func (f *Files) find(wanted version) *index {
	f.mu.Lock()
	defer f.mu.Unlock()
	kept := f.kept
	i := slices.IndexFunc(kept, func(x *index) bool { return x.version == wanted })
	if i < 0 {
		return nil
	}
	found := kept[i]
	copy(kept[1:], kept[:i])
	kept[0] = found
	return found
}

func (f *Files) keep(made *index) {
	f.mu.Lock()
	defer f.mu.Unlock()
	kept, bytes := []*index{made}, made.bytes
	for _, older := range f.kept {
		if bytes += older.bytes; bytes <= keptBytes && len(kept) < keptFiles {
			kept = append(kept, older)
		}
	}
	f.kept = kept
}
