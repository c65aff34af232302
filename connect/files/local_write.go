package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

func (l *Local) Create(_ context.Context, name, like string, content func(io.Writer) error) (int64, error) {
	local, err := l.resolve(name)
	if err == nil {
		err = l.makeFolder(filepath.Dir(local))
	}
	if err != nil {
		return 0, err
	}
	mode := fs.FileMode(0o666)
	model, err := l.stat(like)
	if err == nil && model.Mode().IsRegular() {
		mode = 0o600 // until it has the model's group
	}
	f, err := l.disk.OpenFile(local, os.O_WRONLY|os.O_CREATE, mode)
	if err != nil {
		return 0, err
	}
	var length int64
	if mode == 0o600 {
		err = restrict(f, model, mode)
	}
	if err == nil {
		length, err = writeFrom(f, 0, content)
	}
	if err := errors.Join(err, f.Close()); err != nil {
		return 0, err
	}
	return length, l.syncFolder(filepath.Dir(local))
}

// restrict gives a file the group and permissions of a model, and those of more.
func restrict(f *os.File, model fs.FileInfo, more fs.FileMode) error {
	mode := model.Mode().Perm() | more
	if group, has := groupOf(model); has && f.Chown(-1, group) != nil {
		mode = withoutGroup(mode)
	}
	return f.Chmod(mode)
}

// withoutGroup gives a file's group no more than everyone has.
func withoutGroup(mode fs.FileMode) fs.FileMode { return mode&^0o070 | mode&(mode&0o007<<3) }

func (l *Local) Append(_ context.Context, name string, offset int64, content func(io.Writer) error) (int64, error) {
	local, err := l.resolve(name)
	if err != nil {
		return 0, err
	}
	f, err := l.disk.OpenFile(local, os.O_WRONLY, 0)
	if err != nil {
		return 0, err
	}
	length, err := writeFrom(f, offset, content)
	return length, errors.Join(err, f.Close())
}

func shorter(name string, size, offset int64) error {
	return fmt.Errorf("%s has %d bytes, but %d were written to it: %w", name, size, offset, io.ErrUnexpectedEOF)
}

func writeFrom(f *os.File, offset int64, content func(io.Writer) error) (int64, error) {
	size, err := f.Seek(0, io.SeekEnd)
	if err != nil {
		return 0, err
	}
	if size < offset {
		return 0, shorter(f.Name(), size, offset)
	}
	if size > offset {
		if err := f.Truncate(offset); err != nil {
			return 0, err
		}
		if _, err := f.Seek(offset, io.SeekStart); err != nil {
			return 0, err
		}
	}
	if err := content(f); err != nil {
		return 0, err
	}
	if err := f.Sync(); err != nil {
		return 0, err
	}
	return f.Seek(0, io.SeekCurrent)
}

func (l *Local) Rename(_ context.Context, from, to string) error {
	from, err := l.resolve(from)
	if err != nil {
		return err
	}
	if to, err = l.resolve(to); err != nil {
		return err
	}
	// A file that was kept private must not become readable by being written again.
	if old, err := l.disk.Stat(to); err == nil && old.Mode().IsRegular() {
		f, err := l.open(from)
		if err != nil {
			return err
		}
		if err := errors.Join(restrict(f, old, 0), f.Close()); err != nil {
			return err
		}
	}
	if err := l.disk.Rename(from, to); err != nil {
		return err
	}
	return l.syncFolder(filepath.Dir(to))
}

func (l *Local) Remove(_ context.Context, name string) error {
	local, err := l.resolve(name)
	if err != nil {
		return err
	}
	if err := l.disk.Remove(local); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return l.syncFolder(filepath.Dir(local))
}

// makeFolder is MkdirAll with each new entry synced, or a power cut could take the files below it.
func (l *Local) makeFolder(dir string) error {
	_, err := l.disk.Stat(dir)
	parent := filepath.Dir(dir)
	if !errors.Is(err, fs.ErrNotExist) || parent == dir {
		return err
	}
	if err := l.makeFolder(parent); err != nil {
		return err
	}
	if err := l.disk.Mkdir(dir, 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return l.syncFolder(parent)
}

func (l *Local) syncFolder(dir string) error {
	f, err := l.disk.OpenFile(dir, os.O_RDONLY, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	return f.Sync()
}
