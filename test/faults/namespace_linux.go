package faults

import (
	"os"
	"syscall"
	"testing"
)

// Capabilities, from linux/capability.h.
const capNetAdmin, capSysAdmin = 12, 21

// sandbox gives a process a network of its own, and the right to shape it.
func sandbox(*testing.T) *syscall.SysProcAttr {
	// The IPC namespace takes the shared memory of a killed PostgreSQL with it.
	attributes := &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWIPC}
	if uid, gid := os.Geteuid(), os.Getegid(); uid != 0 {
		// The user keeps their id, since PostgreSQL does not run as root.
		attributes.Cloneflags |= syscall.CLONE_NEWUSER
		attributes.UidMappings = []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}}
		attributes.GidMappings = []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}}
		attributes.AmbientCaps = []uintptr{capNetAdmin, capSysAdmin}
	}
	return attributes
}

func newNetwork() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
}
