package raftlog

import (
	"errors"
	"os"
	"syscall"
)

func syncData(file *os.File) error {
	return uninterrupted(func() error { return syscall.Fdatasync(int(file.Fd())) })
}

func allocate(file *os.File, size int64) error {
	err := uninterrupted(func() error { return syscall.Fallocate(int(file.Fd()), 0, 0, size) })
	if errors.Is(err, errors.ErrUnsupported) {
		return file.Truncate(size)
	}
	return err
}

func uninterrupted(call func() error) error {
	for {
		if err := call(); !errors.Is(err, syscall.EINTR) {
			return err
		}
	}
}
