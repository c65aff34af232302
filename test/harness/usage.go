package harness

import (
	"fmt"
	"os"
	"strings"
	"time"
)

// Usage is what a running process has consumed, as Linux reports it. Memory is
// resident bytes, which include the program's code and any files it has mapped.
type Usage struct {
	Memory, PeakMemory int64
	// Private is the part of Memory that no file backs.
	Private int64
	CPU     time.Duration
}

// clockTick is the unit of CPU time in /proc, whatever the kernel's own rate.
const clockTick = 10 * time.Millisecond

// Usage reads the process's figures. The peak that wait(2) reports would not
// do: it starts at the size of the parent.
func (p *Process) Usage() (Usage, error) {
	var usage Usage
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.PID()))
	if err != nil {
		return usage, err
	}
	for field, size := range map[string]*int64{"VmRSS:": &usage.Memory, "VmHWM:": &usage.PeakMemory, "RssAnon:": &usage.Private} {
		_, rest, _ := strings.Cut(string(status), field)
		if _, err := fmt.Sscan(rest, size); err != nil {
			return usage, fmt.Errorf("read %s of process %d: %w", field, p.PID(), err)
		}
		*size <<= 10
	}
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.PID()))
	if err != nil {
		return usage, err
	}
	// User and system time are the 12th and 13th fields after the program's name.
	_, rest, _ := strings.Cut(string(stat), ") ")
	var user, system time.Duration
	_, err = fmt.Sscan(strings.Join(strings.Fields(rest)[11:13], " "), &user, &system)
	usage.CPU = (user + system) * clockTick
	return usage, err
}

// ResetPeakMemory makes PeakMemory count from now.
func (p *Process) ResetPeakMemory() error {
	return os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", p.PID()), []byte("5"), 0)
}
