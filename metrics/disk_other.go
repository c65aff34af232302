//go:build !(linux || darwin || freebsd)

package metrics

func diskSpace(string) (free, size float64, ok bool) { return 0, 0, false }
