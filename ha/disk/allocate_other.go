//go:build !linux

package disk

import "os"

func allocate(path string, size int64) error { return os.WriteFile(path, make([]byte, size), 0o600) }
