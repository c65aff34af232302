//go:build !unix

package files

import "io/fs"

func groupOf(fs.FileInfo) (int, bool) { return 0, false }
