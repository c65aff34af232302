// Package files is where file sources and targets keep their bytes. A Store hides the kind of
// place; it knows nothing of formats or records.
//
// Names are separated by slashes. A missing file is an error that matches fs.ErrNotExist.
package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"syscall"
	"time"
)

// Store is a place that holds files.
type Store interface {
	// Find returns the files that a name or a glob stands for, in name order. It is an error if there is none.
	Find(ctx context.Context, pattern string) ([]string, error)
	// List returns the base names of what a folder holds.
	List(ctx context.Context, dir string) ([]string, error)
	Stat(ctx context.Context, name string) (Version, error)
	Open(ctx context.Context, name string) (File, error)
	// Write replaces all that follows offset with the content, and returns the file's new length
	// once that is durable. At offset 0 it creates the file and its folders; otherwise the file
	// must hold offset bytes already.
	Write(ctx context.Context, name string, offset int64, content func(io.Writer) error) (int64, error)
	// Rename puts a file in the place of another of the same folder, atomically and durably.
	Rename(ctx context.Context, from, to string) error
	// Remove deletes a file. One that is already gone is no error.
	Remove(ctx context.Context, name string) error
	Close() error
}

// File is an open file. It stays the same file when another takes its name.
type File interface {
	io.ReaderAt
	io.Closer
	Version() (Version, error)
}

// Version tells one content of a file from the next without reading it.
type Version struct {
	Size     int64 `json:"size"`
	Modified int64 `json:"modified"` // Unix nanoseconds
}

// Age is the time since the file was last written, by this machine's clock.
func (v Version) Age() time.Duration { return time.Since(time.Unix(0, v.Modified)) }

// New returns the store in which relative names start at root. If confined, no name may leave it.
func New(root string, confined bool) (Store, error) {
	if !confined {
		return Free(root), nil
	}
	store, err := Confined(root)
	if err != nil {
		return nil, err
	}
	return store, nil
}

// CheckPath refuses a path that no store serves.
func CheckPath(path string) error {
	if scheme, _, found := strings.Cut(path, "://"); found && !strings.Contains(scheme, "/") {
		return fmt.Errorf("%s:// is not supported: the path must be local", scheme)
	}
	if path == "" || strings.HasSuffix(path, "/") {
		return errors.New("the path must name a file, not a folder")
	}
	return nil
}

// Passing reports an error that may go away by itself: a full disk, or trouble with a network mount.
func Passing(err error) bool {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno.Temporary() || slices.Contains(passing, errno)
	}
	return errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
}

var passing = []syscall.Errno{
	syscall.ENOSPC, syscall.EDQUOT, syscall.EIO, syscall.ESTALE, syscall.ENOMEM, syscall.ENFILE,
	syscall.EBUSY, syscall.ENOTCONN, syscall.EHOSTDOWN,
}
