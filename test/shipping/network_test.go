package shipping

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/gridnode/gridnode/test/harness"
)

// network is a bridge in a namespace of its own, which leads nowhere else. The
// files in deploy/ can so keep their fixed ports and their wildcard addresses.
type network struct {
	host
	// etc has the hosts and resolv.conf of all on the network.
	etc   string
	hosts int
}

// host is a network namespace.
type host struct {
	t             *testing.T
	namespace, ip string
}

var namespaces int

func newHost(t *testing.T, ip string) host {
	needRoot(t)
	namespaces++
	h := host{t, fmt.Sprintf("gridnode-shipping-%d-%d", os.Getpid(), namespaces), ip}
	run(t, "ip", "netns", "add", h.namespace)
	t.Cleanup(func() {
		h.signal(syscall.SIGKILL)
		run(t, "ip", "netns", "delete", h.namespace)
	})
	h.configure("link set lo up")
	return h
}

func (h host) configure(commands ...string) {
	for _, command := range commands {
		run(h.t, "ip", append([]string{"-n", h.namespace}, strings.Fields(command)...)...)
	}
}

func (h host) command(args ...string) *exec.Cmd {
	return harness.Command("ip", append([]string{"netns", "exec", h.namespace}, args...)...)
}

// signal reaches the gridnode processes of the host, and not the programs that started them.
func (h host) signal(signal syscall.Signal) {
	for _, field := range strings.Fields(run(h.t, "ip", "netns", "pids", h.namespace)) {
		pid, _ := strconv.Atoi(field)
		if name, _ := os.ReadFile(filepath.Join("/proc", field, "comm")); string(name) == "gridnode\n" {
			_ = syscall.Kill(pid, signal) // It may have ended.
		}
	}
}

// get fetches a URL, and fails unless the status is one of success.
func (h host) get(url string, flags ...string) (string, error) {
	return try(h.command(slices.Concat([]string{"curl", "--silent", "--fail-with-body", "--noproxy", "*", "--max-time", "10", url}, flags)...))
}

func newNetwork(t *testing.T) *network {
	n := &network{host: newHost(t, "10.77.0.1"), etc: t.TempDir()}
	n.configure("link add name bridge0 type bridge", "address add "+n.ip+"/24 dev bridge0", "link set bridge0 up")
	write(t, filepath.Join(n.etc, "resolv.conf"), "nameserver 127.0.0.1\n")
	n.publish(nil)
	return n
}

// attach makes a host with an address that none had before.
func (n *network) attach() host {
	n.hosts++
	h, port := newHost(n.t, fmt.Sprint("10.77.0.", n.hosts+1)), fmt.Sprint("port", n.hosts)
	n.configure("link add "+port+" type veth peer name eth0 netns "+h.namespace, "link set "+port+" master bridge0 up")
	h.configure("address add "+h.ip+"/24 dev eth0", "link set eth0 up")
	return h
}

// publish replaces all names, which are given by address.
func (n *network) publish(names map[string]string) {
	text := "127.0.0.1 localhost\n"
	for ip, name := range names {
		text += ip + " " + name + "\n"
	}
	write(n.t, filepath.Join(n.etc, "hosts"), text)
}

// spawn starts a node, whose log a failure shows.
func spawn(t *testing.T, name string, cmd *exec.Cmd) *harness.Process {
	log := filepath.Join(t.TempDir(), "log")
	harness.ShowLogOnFailure(t, name, log)
	return harness.SpawnLogged(t, cmd, log)
}

// awaitSettled waits until so many nodes are alive, and own all as planned.
func awaitSettled(t *testing.T, nodes int, gridnode func(args ...string) *exec.Cmd) {
	t.Helper()
	harness.Eventually(t, fmt.Sprint(nodes, " settled nodes"), func() error {
		out, err := try(gridnode("status"))
		if err == nil && (!strings.Contains(out, ", settled") || strings.Count(out, " alive ") != nodes) {
			err = fmt.Errorf("the status is %s", out)
		}
		return err
	})
}
