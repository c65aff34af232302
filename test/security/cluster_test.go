package security

import (
	"bufio"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gridnode/gridnode/test/harness"
)

func awaitKeyWarning(t *testing.T, n *harness.Node) {
	t.Helper()
	harness.Eventually(t, n.Name+" to log why", func() error {
		if !strings.Contains(n.Log(), "--cluster-key") {
			return errors.New("no warning yet")
		}
		return nil
	})
}

func TestANodeWithoutTheKeyCanNeitherJoinNorRead(t *testing.T) {
	t.Parallel()
	for name, keys := range map[string][2]string{"no key": {oldKey, ""}, "another key": {oldKey, newKey}, "a key that the cluster lacks": {"", newKey}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := harness.New(t, "--partitions", "4")
			member := c.Grow(1, "--cluster-key", keys[0])[0]
			stranger := c.Grow(1, "--cluster-key", keys[1], "--token", fullToken)[0]
			awaitKeyWarning(t, stranger)
			awaitKeyWarning(t, member)
			if view := c.View(); len(view.Nodes) != 1 {
				t.Errorf("the cluster has the nodes %v", view.Nodes)
			}
			if r := send(t, stranger, fullToken, "GET /v1/cluster", ""); strings.Contains(r.body, member.HTTP) {
				t.Errorf("the stranger knows the cluster: %s", r.body)
			}
			send(t, stranger, "", "GET /readyz", "").want(t, http.StatusServiceUnavailable, "with a token, this call says why")
			if log := member.Log() + stranger.Log(); strings.Contains(log, "0123456789abcdefgh") {
				t.Errorf("a log holds a key or a token:\n%s", log)
			}
		})
	}
}

func TestTheKeyChangesOneNodeAtATime(t *testing.T) {
	t.Parallel()
	c := harness.New(t, "--partitions", "4")
	nodes := c.Grow(2, "--cluster-key", oldKey)
	nodes[0].Join = []string{nodes[1].Gossip}
	c.WaitSettled()
	for _, keys := range []string{oldKey + "," + newKey, newKey + "," + oldKey, newKey} {
		for _, n := range nodes {
			harness.Kill(n)
			n.Flags = []string{"--cluster-key", keys}
			n.Start()
			c.WaitSettled()
			c.WaitJob(c.Submit(harness.Submission{Kind: "noop"}).ID)
		}
	}
}

// enterNamespace makes a network that leads nowhere and has one private address, and returns a way to run gridnode in it.
func enterNamespace(t *testing.T, address string) func(args ...string) *exec.Cmd {
	holder := exec.Command("unshare", "--user", "--map-root-user", "--net", "sh", "-c",
		`ip link set lo up && ip link add veth0 type veth peer name veth1 && ip address add "$0/24" dev veth0 &&
		ip link set veth0 up && ip link set veth1 up && echo made && exec sleep infinity`, address)
	said, says, err := os.Pipe()
	harness.Must(t, err)
	defer said.Close()
	holder.Stdout, holder.Stderr = says, says
	process := harness.Spawn(t, holder)
	harness.Must(t, says.Close())
	if line, _ := bufio.NewReader(said).ReadString('\n'); line != "made\n" {
		t.Fatalf("make a network namespace: %s", line)
	}
	return func(args ...string) *exec.Cmd {
		enter := []string{"--target", fmt.Sprint(process.PID()), "--user", "--net", "--preserve-credentials", harness.Gridnode(t)}
		return harness.Command("nsenter", append(enter, args...)...)
	}
}

func TestNodesOnEveryInterfaceAdvertiseAUsableAddress(t *testing.T) {
	t.Parallel()
	const private = "10.77.0.1"
	gridnode, dir := enterNamespace(t, private), t.TempDir()
	cert, key := issue(t, dir, private)
	token, clusterKey := write(t, dir, "token", fullToken+"\r\n"), write(t, dir, "cluster-key", oldKey+"\n")
	for i, more := range [][]string{nil, {"--join", private + ":7001"}} {
		name := fmt.Sprint("n", i+1)
		log := filepath.Join(dir, name+".log")
		harness.ShowLogOnFailure(t, name, log)
		harness.SpawnLogged(t, gridnode(append([]string{
			"serve", "--name", name, "--data-dir", filepath.Join(dir, name), "--files-root", filepath.Join(dir, "files"), "--partitions", "4",
			"--http", fmt.Sprint("0.0.0.0:800", i+1), "--gossip", fmt.Sprint("0.0.0.0:700", i+1), "--peer", fmt.Sprint(":900", i+1),
			"--token-file", token, "--cluster-key-file", clusterKey, "--tls-cert", cert, "--tls-key", key,
		}, more...)...), log)
	}
	harness.Eventually(t, "both nodes to be listed", func() error {
		out, err := gridnode("status", "--url", "https://"+private+":8002", "--token-file", token, "--ca-file", cert).CombinedOutput()
		if err != nil || !strings.Contains(string(out), "https://"+private+":8001") || !strings.Contains(string(out), private+":7002") {
			return errors.Join(err, errors.New(string(out)))
		}
		return nil
	})
}
