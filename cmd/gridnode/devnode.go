package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/gridnode/gridnode"
)

// devNode is a `gridnode serve` that dev runs.
type devNode struct {
	name string
	gridnode.Addresses
	process *exec.Cmd
	// ended is closed once the process has been waited for.
	ended chan struct{}
}

// startDevNode returns once the node listens. When it ends, it is sent to exits.
func startDevNode(ctx context.Context, name string, args []string, exits chan<- *devNode) (*devNode, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	process := exec.Command(self, append([]string{"serve", "--log-json", "--gossip", "127.0.0.1:0", "--peer", "127.0.0.1:0"}, args...)...)
	// A variable such as GRIDNODE_JOIN would take a throw-away node into a real cluster.
	process.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "GRIDNODE_") && !strings.HasPrefix(variable, gridnode.SecretPrefix)
	})
	process.SysProcAttr = endWithParent()
	log, err := process.StderrPipe()
	if err != nil {
		return nil, err
	}
	if err := process.Start(); err != nil {
		return nil, fmt.Errorf("start %s: %w", name, err)
	}
	node := &devNode{name: name, process: process, ended: make(chan struct{})}
	listening := make(chan gridnode.Addresses, 1)
	go func() {
		node.relay(bufio.NewReader(log), listening)
		_ = process.Wait() // ProcessState tells how it ended.
		close(node.ended)
		exits <- node
	}()
	select {
	case node.Addresses = <-listening:
		return node, nil
	case <-node.ended:
		return nil, node.failure()
	case <-ctx.Done():
		node.kill()
		return nil, ctx.Err()
	}
}

// relay picks the node's addresses out of its log, and passes on what is not routine.
func (n *devNode) relay(log *bufio.Reader, listening chan<- gridnode.Addresses) {
	for {
		line, err := log.ReadString('\n')
		if err != nil {
			return
		}
		var entry struct {
			Level, Msg string
			gridnode.Addresses
		}
		_ = json.Unmarshal([]byte(line), &entry) // A line that is not JSON has no level, and is passed on.
		if entry.Msg == "listening" && listening != nil {
			listening <- entry.Addresses
			listening = nil
		} else if entry.Level != "INFO" {
			fmt.Fprintf(os.Stderr, "%s | %s", n.name, line)
		}
	}
}

func (n *devNode) failure() error {
	err := fmt.Errorf("%s could not start (%s)", n.name, n.process.ProcessState)
	if n.process.ProcessState.ExitCode() == exitUsage {
		return usageError{err}
	}
	return err
}

func (n *devNode) kill() {
	_ = n.process.Process.Kill() // It fails only if the process has ended.
	<-n.ended
}
