package files

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// ErrOutside refuses a path that leaves the files root.
var ErrOutside = errors.New("the path is outside the files root (--files-root)")

var errFolder = errors.New("is a folder, not a file")

// Local is the machine's own file system. Relative names start at one folder.
type Local struct {
	dir  string
	disk disk
}

// disk is what Local needs of *os.Root, so that the whole file system can stand in for one.
type disk interface {
	OpenFile(name string, flag int, perm fs.FileMode) (*os.File, error)
	Stat(name string) (fs.FileInfo, error)
	Mkdir(name string, perm fs.FileMode) error
	Rename(from, to string) error
	Remove(name string) error
	Close() error
}

// Free returns a store that reaches whatever the user can.
func Free(dir string) *Local { return &Local{dir: dir, disk: wholeDisk(dir)} }

// Confined returns a store that no name leaves, by "..", by an absolute path or by a symbolic link.
func Confined(dir string) (*Local, error) {
	dir, err := filepath.Abs(dir)
	if err == nil {
		err = os.MkdirAll(dir, 0o777)
	}
	if err != nil {
		return nil, fmt.Errorf("create the files root: %w", err)
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, fmt.Errorf("open the files root: %w", err)
	}
	return &Local{dir: dir, disk: root}, nil
}

func (l *Local) Close() error { return l.disk.Close() }

// resolve spells a name as the disk takes it. It is os.Root that confines; the check here only
// gives the plain cases a plain message.
func (l *Local) resolve(name string) (string, error) {
	local := filepath.Clean(filepath.FromSlash(name))
	if _, free := l.disk.(wholeDisk); free {
		return local, nil
	}
	if inside, err := filepath.Rel(l.dir, local); err == nil {
		local = inside
	}
	if !filepath.IsLocal(local) {
		return "", fmt.Errorf("%s: %w", name, ErrOutside)
	}
	return local, nil
}

func (l *Local) stat(name string) (fs.FileInfo, error) {
	local, err := l.resolve(name)
	if err != nil {
		return nil, err
	}
	return l.disk.Stat(local)
}

func (l *Local) open(name string) (*os.File, error) {
	local, err := l.resolve(name)
	if err != nil {
		return nil, err
	}
	// Without O_NONBLOCK, opening a named pipe waits for a writer.
	return l.disk.OpenFile(local, os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

func (l *Local) Stat(_ context.Context, name string) (Version, error) {
	info, err := l.stat(name)
	if err != nil {
		return Version{}, err
	}
	return versionOf(name, info)
}

func (l *Local) Open(_ context.Context, name string) (File, error) {
	f, err := l.open(name)
	if err != nil {
		return nil, err
	}
	file := localFile{f, name}
	if _, err := file.Version(); err != nil {
		f.Close()
		return nil, err
	}
	return file, nil
}

func (*Local) Show(name string) string { return name }

func (l *Local) Find(ctx context.Context, pattern string) ([]Entry, error) {
	return find(ctx, l, pattern, l.dir)
}

func (l *Local) List(ctx context.Context, dir, prefix string) ([]string, error) {
	return basesOf(l.children(ctx, dir, prefix))
}

func (l *Local) children(_ context.Context, dir, prefix string) (found []child, err error) {
	f, err := l.open(dir)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	names, err := f.Readdirnames(0)
	for _, name := range names {
		if strings.HasPrefix(name, prefix) {
			found = append(found, child{base: name})
		}
	}
	return found, err
}

type localFile struct {
	*os.File
	name string
}

func (f localFile) Version() (Version, error) {
	info, err := f.Stat()
	if err != nil {
		return Version{}, err
	}
	return versionOf(f.name, info)
}

func versionOf(name string, info fs.FileInfo) (Version, error) {
	switch {
	case info.IsDir():
		return Version{}, fmt.Errorf("%s %w", name, errFolder)
	case !info.Mode().IsRegular():
		return Version{}, fmt.Errorf("%s is a pipe or a device, not a regular file", name)
	}
	return Version{Size: info.Size(), Modified: info.ModTime().UnixNano()}, nil
}

// wholeDisk is the unconfined file system, seen from one folder.
type wholeDisk string

func (d wholeDisk) at(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(string(d), name)
}

func (d wholeDisk) OpenFile(name string, flag int, perm fs.FileMode) (*os.File, error) {
	return os.OpenFile(d.at(name), flag, perm)
}
func (d wholeDisk) Stat(name string) (fs.FileInfo, error)     { return os.Stat(d.at(name)) }
func (d wholeDisk) Mkdir(name string, perm fs.FileMode) error { return os.Mkdir(d.at(name), perm) }
func (d wholeDisk) Rename(from, to string) error              { return os.Rename(d.at(from), d.at(to)) }
func (d wholeDisk) Remove(name string) error                  { return os.Remove(d.at(name)) }
func (wholeDisk) Close() error                                { return nil }
