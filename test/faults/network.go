package faults

import (
	"fmt"
	"net"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/gridnode/gridnode/test/harness"
)

// outside is the bridge's address, where the clients and the services are.
const outside = "10.77.0.254"

// host is a network namespace with one cable to the bridge.
type host struct {
	t       *testing.T
	address string
	// keeper is a process that does nothing but hold the namespace open.
	keeper *harness.Process
	cut    bool
}

// wire makes a bridge and joins that many hosts to it.
func wire(t *testing.T, count int) []*host {
	interfaces, err := net.Interfaces()
	harness.Must(t, err)
	for _, i := range interfaces {
		if i.Flags&net.FlagUp != 0 {
			t.Fatalf("%s is up, so this is not a new network namespace", i.Name)
		}
	}
	script(t, exec.Command("ip", "-batch", "-"), "link set lo up",
		"link add name hub address 02:00:00:00:00:fe type bridge", "address add "+outside+"/24 dev hub", "link set hub up")
	hosts := make([]*host, count)
	for i := range hosts {
		keeper := exec.Command("sleep", "infinity")
		keeper.SysProcAttr = newNetwork()
		h := &host{t: t, address: fmt.Sprint("10.77.0.", i+1), keeper: harness.Spawn(t, keeper)}
		script(t, exec.Command("ip", "-batch", "-"),
			fmt.Sprintf("link add name port%d type veth peer name eth0 netns %d", i, h.keeper.PID()),
			fmt.Sprintf("link set port%d master hub up", i))
		script(t, h.command("ip", "-batch", "-"), "link set lo up", "address add "+h.address+"/24 dev eth0", "link set eth0 up")
		hosts[i] = h
	}
	return hosts
}

// command prepares a program to run on the host. nsenter becomes that program, so signals reach it.
func (h *host) command(program string, args ...string) *exec.Cmd {
	return harness.Command("nsenter", append([]string{"--target", strconv.Itoa(h.keeper.PID()), "--net", "--", program}, args...)...)
}

// drop makes the host lose a share of the packets that come from those addresses.
// Their senders get no error, as they would from a rule on the way out.
func (h *host) drop(percent int, from ...string) {
	if len(from) == 0 {
		return
	}
	h.cut = true
	script(h.t, h.command("nft", "-f", "-"), "add table ip faults",
		"add chain ip faults in { type filter hook input priority 0; }",
		fmt.Sprintf("add rule ip faults in ip saddr { %s } numgen random mod 100 <= %d drop", strings.Join(from, ", "), percent-1))
}

func (h *host) mend() {
	if h.cut {
		script(h.t, h.command("nft", "-f", "-"), "delete table ip faults")
		h.cut = false
	}
}

func script(t *testing.T, cmd *exec.Cmd, lines ...string) {
	t.Helper()
	cmd.Stdin = strings.NewReader(strings.Join(lines, "\n") + "\n")
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s with %q: %v\n%s\nThe fault run needs ip, nft and nsenter, and a kernel with veth, bridges and nftables.", cmd, lines, err, out)
	}
}
