package harness

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

const isolatedVariable = "TEST_IS_ISOLATED"

// RunIsolated is the body of a TestMain whose tests get mounts and a loopback
// network of their own, which go with the process. It needs no root.
func RunIsolated(run func() int) (exitCode int) {
	var err error
	if os.Getenv(isolatedVariable) == "" {
		err = runAgainIsolated()
	} else if err = raiseLoopback(); err == nil {
		defer RemovePrograms()
		return run()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "run the tests in namespaces of their own:", err)
		return 1
	}
	return 0
}

func runAgainIsolated() error {
	// Inside, no module can be downloaded.
	if out, err := exec.Command("go", "list", "-deps", Module+"/cmd/gridnode").CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	again := exec.Command(os.Args[0], os.Args[1:]...)
	again.Env = append(os.Environ(), isolatedVariable+"=1")
	again.Stdout, again.Stderr = os.Stdout, os.Stderr
	again.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET, Unshareflags: syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	dieWithParent(again)
	runtime.LockOSThread()
	return again.Run()
}

func raiseLoopback() error {
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return errors.Join(unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request), unix.Close(socket))
}
