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

func (l *Local) Write(_ context.Context, name string, offset int64, content func(io.Writer) error) (int64, error) {
	local, err := l.resolve(name)
	if err != nil {
		return 0, err
	}
	flag := os.O_WRONLY
	if offset == 0 {
		flag |= os.O_CREATE
		if err := l.makeFolder(filepath.Dir(local)); err != nil {
			return 0, err
		}
	}
	f, err := l.disk.OpenFile(local, flag, 0o666)
	if err != nil {
		return 0, err
	}
	length, err := writeFrom(f, offset, content)
	if err := errors.Join(err, f.Close()); err != nil {
		return 0, err
	}
	if offset == 0 {
		return length, l.syncFolder(filepath.Dir(local))
	}
	return length, nil
}

func writeFrom(f *os.File, offset int64, content func(io.Writer) error) (int64, error) {
	size, err := f.Seek(0, io.SeekEnd)
	if err != nil {
		return 0, err
	}
	if size < offset {
		return 0, fmt.Errorf("%s has %d bytes, but %d were written to it: %w", f.Name(), size, offset, io.ErrUnexpectedEOF)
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
		if err := l.disk.Chmod(from, old.Mode().Perm()); err != nil {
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
