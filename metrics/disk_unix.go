//go:build linux || darwin || freebsd

package metrics

import "syscall"

func diskSpace(dir string) (free, size float64, ok bool) {
	var fs syscall.Statfs_t
	err := syscall.Statfs(dir, &fs)
	return float64(fs.Bavail) * float64(fs.Bsize), float64(fs.Blocks) * float64(fs.Bsize), err == nil
}
