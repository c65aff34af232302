//go:build !linux

package main

import "syscall"

// endWithParent has no equal here: only a dev that exits by itself stops its nodes.
func endWithParent() *syscall.SysProcAttr { return nil }
