package raftlog

import (
	"errors"
	"io"
	"os"
)

// Files is where a log is kept: on Disk, or in a simulation.
type Files interface {
	// List returns the names in a folder, sorted. It makes the folder if need be.
	List(dir string) ([]string, error)
	ReadFile(path string) ([]byte, error)
	// Open makes the file if need be.
	Open(path string) (File, error)
	Rename(from, to string) error
	Remove(path string) error
	// SyncDir makes the names in a folder durable.
	SyncDir(dir string) error
}

// File is one open segment.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	// Allocate reserves room. Bytes that were never written read as zeros.
	Allocate(size int64) error
	// SyncData makes what was written durable.
	SyncData() error
}

// Disk is the operating system's files.
var Disk Files = disk{}

type disk struct{}

func (disk) List(dir string) ([]string, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	files, err := os.ReadDir(dir)
	names := make([]string, len(files))
	for i, file := range files {
		names[i] = file.Name()
	}
	return names, err
}

func (disk) Open(path string) (File, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	return diskFile{file}, nil
}

func (disk) ReadFile(path string) ([]byte, error) { return os.ReadFile(path) }
func (disk) Rename(from, to string) error         { return os.Rename(from, to) }
func (disk) Remove(path string) error             { return os.Remove(path) }
func (disk) SyncDir(dir string) error             { return SyncDir(dir) }

type diskFile struct{ *os.File }

func (f diskFile) Allocate(size int64) error { return allocate(f.File, size) }
func (f diskFile) SyncData() error           { return syncData(f.File) }

// SyncDir makes the names in a folder on disk durable.
func SyncDir(dir string) error {
	file, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}
