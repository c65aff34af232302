//go:build unix

package files

import (
	"io/fs"
	"syscall"
)

func groupOf(info fs.FileInfo) (int, bool) { return int(info.Sys().(*syscall.Stat_t).Gid), true }
