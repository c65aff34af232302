//go:build !linux

package raftlog

import "os"

func syncData(file *os.File) error { return file.Sync() }

func allocate(file *os.File, size int64) error { return file.Truncate(size) }
