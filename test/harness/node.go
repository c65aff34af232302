package harness

import (
	"os"
	"slices"
	"sync/atomic"
	"syscall"
)

// Node is one `gridnode serve`. Its name, addresses and data folder last across restarts.
type Node struct {
	Name, HTTP, Gossip, Peer string
	DataDir                  string
	// Join and Flags take effect at the next Start.
	Join, Flags []string

	cluster *Cluster
	logPath string
	process atomic.Pointer[Process]
	// excused is set from when a node is told to stop or pause until it is started or resumed.
	excused atomic.Bool
}

// URL is the base of the node's REST API.
func (n *Node) URL() string { return "http://" + n.HTTP }

// Process returns the node's latest process.
func (n *Node) Process() *Process { return n.process.Load() }

// Up reports whether the node runs and has not been told to stop or pause.
func (n *Node) Up() bool { return !n.excused.Load() && n.Process().Running() }

// Start starts the process and does not wait for it.
func (n *Node) Start() {
	c := n.cluster
	c.t.Helper()
	args := []string{"serve", "--name", n.Name, "--data-dir", n.DataDir, "--files-root", c.FilesRoot,
		"--http", n.HTTP, "--gossip", n.Gossip, "--peer", n.Peer}
	for _, address := range n.Join {
		args = append(args, "--join", address)
	}
	n.process.Store(SpawnLogged(c.t, Command(c.Program, slices.Concat(args, c.Flags, n.Flags)...), n.logPath))
	n.excused.Store(false)
}

// WaitAlive waits until the node answers /healthz.
func (n *Node) WaitAlive() {
	n.cluster.t.Helper()
	n.waitFor("/healthz")
}

// WaitReady waits until the node answers /readyz.
func (n *Node) WaitReady() {
	n.cluster.t.Helper()
	n.waitFor("/readyz")
}

func (n *Node) waitFor(path string) {
	t := n.cluster.t
	t.Helper()
	Eventually(t, n.Name+" to answer "+path, func() error {
		n.mustNotHaveCrashed()
		return n.Get(path, nil)
	})
}

func (n *Node) mustNotHaveCrashed() {
	n.cluster.t.Helper()
	if p := n.Process(); !n.excused.Load() && !p.Running() {
		n.cluster.t.Fatalf("%s exited by itself with code %d", n.Name, p.Wait())
	}
}

// Excuse stops counting the node as up: it may exit by itself, or go its own way.
func (n *Node) Excuse() { n.excused.Store(true) }

// Signal sends SIGKILL, SIGTERM, SIGSTOP or SIGCONT and does not wait.
func (n *Node) Signal(signal syscall.Signal) {
	n.excused.Store(signal != syscall.SIGCONT)
	n.Process().Signal(signal)
}

// Wipe deletes the data folder of a node that has stopped.
func (n *Node) Wipe() {
	n.cluster.t.Helper()
	Must(n.cluster.t, os.RemoveAll(n.DataDir))
}

// Log returns all that the node's processes have printed.
func (n *Node) Log() string {
	n.cluster.t.Helper()
	text, err := os.ReadFile(n.logPath)
	Must(n.cluster.t, err)
	return string(text)
}

// Kill sends SIGKILL to the nodes at once and waits until they are gone.
func Kill(nodes ...*Node) {
	for _, n := range nodes {
		n.Signal(syscall.SIGKILL)
	}
	for _, n := range nodes {
		n.Process().Wait()
	}
}

// Terminate sends SIGTERM to the nodes at once and waits until each has exited with 0.
func Terminate(nodes ...*Node) {
	for _, n := range nodes {
		n.cluster.t.Helper()
		n.Signal(syscall.SIGTERM)
	}
	for _, n := range nodes {
		n.WaitCleanExit()
	}
}

// WaitCleanExit waits until the node has exited with 0.
func (n *Node) WaitCleanExit() {
	n.cluster.t.Helper()
	if code := n.Process().Wait(); code != 0 {
		n.cluster.t.Fatalf("%s exited with code %d, want 0", n.Name, code)
	}
}
