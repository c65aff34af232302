// Package files is where file sources and targets keep their bytes. A Store hides the kind of
// place; it knows nothing of formats or records.
//
// Names are separated by slashes. A missing file is an error that matches fs.ErrNotExist.
package files

import (
	"context"
	"errors"
	"io"
	"slices"
	"syscall"
	"time"

	"github.com/gridnode/gridnode/connect/httpcall"
	"github.com/gridnode/gridnode/connect/httpclient"
	"github.com/gridnode/gridnode/pipeline"
)

// Store is a place that holds files. It is not for concurrent use.
type Store interface {
	// Find returns the files that a name or a glob stands for, in name order. It is an error if there is none.
	Find(ctx context.Context, pattern string) ([]Entry, error)
	Stat(ctx context.Context, name string) (Version, error)
	Open(ctx context.Context, name string) (File, error)
	// Show is a name as the user would write it.
	Show(name string) string
	Close() error
}

// Writable is any Store but that of a URL.
type Writable interface {
	Store
	// List returns the base names with a prefix of what a folder holds.
	List(ctx context.Context, dir, prefix string) ([]string, error)
	// Create writes a file and its folders, and returns its length once that is durable. If the
	// file named like exists, none can read the new one who cannot read that.
	Create(ctx context.Context, name, like string, content func(io.Writer) error) (int64, error)
	// Rename puts a file in the place of another of the same folder, atomically and durably.
	Rename(ctx context.Context, from, to string) error
	// Remove deletes a file. One that is already gone is no error.
	Remove(ctx context.Context, name string) error
}

// Appender is a Writable store whose files can grow.
type Appender interface {
	// Append replaces all that follows offset, which the file must reach, with the content. It
	// returns the new length once that is durable.
	Append(ctx context.Context, name string, offset int64, content func(io.Writer) error) (int64, error)
}

// Entry is a file that was found.
type Entry struct {
	Name string
	Version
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
	// Tag follows the content, in a store whose files appear whole and never change while they are open.
	Tag string `json:"tag,omitempty"`
}

// Age is the time since the file was last written, by this machine's clock.
func (v Version) Age() time.Duration { return time.Since(time.Unix(0, v.Modified)) }

// Classify spares a feed further attempts at what only a person can put right.
func Classify(err error) error {
	if _, ofCall := errors.AsType[*httpclient.Error](err); ofCall {
		return httpcall.Classify(err)
	}
	if Passing(err) {
		return err
	}
	return pipeline.Permanent(err)
}

// Passing reports an error that may go away by itself: a full disk, or trouble with a network or a server.
func Passing(err error) bool {
	if remote, ok := errors.AsType[*remoteError](err); ok {
		return remote.passing
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno.Temporary() || slices.Contains(passing, errno)
	}
	return errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
}

var passing = []syscall.Errno{
	syscall.ENOSPC, syscall.EDQUOT, syscall.EIO, syscall.ESTALE, syscall.ENOMEM, syscall.ENFILE,
	syscall.EBUSY, syscall.ENOTCONN, syscall.EHOSTDOWN,
}
