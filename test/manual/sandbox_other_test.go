//go:build !linux

package manual

import (
	"syscall"
	"testing"
)

func sandbox(t *testing.T) *syscall.SysProcAttr {
	t.Skip("running the manual's commands needs the network namespaces of Linux")
	return nil
}
