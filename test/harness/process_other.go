//go:build !linux

package harness

import "os/exec"

// Only Linux can tie a child to its parent. Elsewhere, children are ended by
// the test's clean-up alone.
func dieWithParent(*exec.Cmd) {}
