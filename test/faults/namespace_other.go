//go:build !linux

package faults

import (
	"syscall"
	"testing"
)

func sandbox(t *testing.T) *syscall.SysProcAttr {
	t.Skip("the fault run needs the network namespaces of Linux")
	return nil
}

func newNetwork() *syscall.SysProcAttr { return nil }
