package harness

import (
	"bytes"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"
)

// Process is a child that is killed when its test ends, or the test binary dies.
type Process struct {
	t      T
	cmd    *exec.Cmd
	exited chan struct{}
}

// Command prepares a program to run without the caller's own gridnode settings.
func Command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "GRIDNODE_")
	})
	return cmd
}

// Spawn starts a command.
func Spawn(t T, cmd *exec.Cmd) *Process {
	t.Helper()
	p := &Process{t: t, cmd: cmd, exited: make(chan struct{})}
	dieWithParent(cmd)
	started := make(chan error)
	go func() {
		// The kernel signals the child when the thread that forked it ends.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(p.exited)
		started <- cmd.Start()
		_ = cmd.Wait() // the outcome is read from ProcessState
	}()
	Must(t, <-started)
	t.Cleanup(p.Kill)
	return p
}

// SpawnLogged starts a command that appends all its output to a file.
func SpawnLogged(t T, cmd *exec.Cmd, logPath string) *Process {
	t.Helper()
	log, err := os.OpenFile(logPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
	Must(t, err)
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	return Spawn(t, cmd)
}

// Signal sends a signal, unless the process has exited.
func (p *Process) Signal(signal syscall.Signal) { _ = p.cmd.Process.Signal(signal) }

// Kill sends SIGKILL and waits until the process is gone.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.exited
}

// Exited is closed once the process is gone.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Running reports whether the process still exists.
func (p *Process) Running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// Wait returns the exit code, which is -1 after a fatal signal.
func (p *Process) Wait() int {
	p.t.Helper()
	Receive(p.t, "the exit of "+p.cmd.String(), p.exited)
	return p.cmd.ProcessState.ExitCode()
}

// PID returns the process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Result is what a command left behind.
type Result struct {
	Code           int
	Stdout, Stderr string
}

// Run runs a gridnode command to its end.
func Run(t T, args ...string) Result {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := Command(Gridnode(t), args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	code := Spawn(t, cmd).Wait()
	return Result{code, stdout.String(), stderr.String()}
}

// MustRun runs a gridnode command that has to succeed, and returns its stdout.
func MustRun(t T, args ...string) string {
	t.Helper()
	result := Run(t, args...)
	if result.Code != 0 {
		t.Fatalf("gridnode %s: exit %d\n%s%s", strings.Join(args, " "), result.Code, result.Stdout, result.Stderr)
	}
	return result.Stdout
}

// logLines is how much of each log a failure shows.
const logLines = 40

// ShowLogOnFailure prints the end of a log if the test fails, or the start of
// the stack dump if the program crashed.
func ShowLogOnFailure(t T, name, path string) {
	t.Cleanup(func() {
		if !t.Failed() {
			return
		}
		text, _ := os.ReadFile(path)
		lines := strings.Split(strings.TrimSpace(string(text)), "\n")
		from := max(0, len(lines)-logLines)
		if crash := slices.IndexFunc(lines, startsCrash); crash >= 0 {
			from = max(0, crash-logLines/4)
		}
		t.Logf("log of %s, from line %d:\n%s", name, from+1, strings.Join(lines[from:min(len(lines), from+logLines)], "\n"))
	})
}

func startsCrash(line string) bool {
	return strings.HasPrefix(line, "panic: ") || strings.HasPrefix(line, "fatal error: ")
}
