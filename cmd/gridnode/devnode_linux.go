package main

import "syscall"

// endWithParent leaves no node behind if dev itself is killed. The node's own
// process group keeps the terminal's Ctrl-C from it.
func endWithParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
}
