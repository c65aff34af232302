package shipping

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/gridnode/gridnode/test/harness"
)

const unitPath = "usr/lib/systemd/system/gridnode.service"

// machine is a folder that dpkg takes for the root of a system.
type machine struct {
	t    *testing.T
	root string
}

func installPackage(t *testing.T) machine {
	needRoot(t)
	m := machine{t, t.TempDir()}
	harness.Must(t, os.Chmod(m.root, 0o755))
	for _, empty := range []string{"etc/passwd", "etc/group", "etc/login.defs", "var/lib/dpkg/status"} {
		write(t, m.path(empty), "")
	}
	m.install()
	return m
}

func (m machine) path(name string) string { return filepath.Join(m.root, name) }

func (m machine) install() {
	m.dpkg("--install", filepath.Join(dist(m.t), "gridnode_"+version+"_"+runtime.GOARCH+".deb"))
}

// dpkg runs the package's scripts with DPKG_ROOT, since the folder has no shell.
func (m machine) dpkg(args ...string) {
	run(m.t, "dpkg", append([]string{"--root", m.root, "--log", m.path("dpkg.log"), "--force-script-chrootless", "--force-depends"}, args...)...)
}

func (m machine) unit(key string) string {
	return groups(m.t, "^"+key+"=-?(.*)", read(m.t, m.path(unitPath)))[0]
}

// asService prepares a command as systemd would the unit's: with its user, state folder and variables.
func (m machine) asService(h host, command ...string) *exec.Cmd {
	user := groups(m.t, "^"+m.unit("User")+`:[^:]*:(\d+:\d+):`, read(m.t, m.path("etc/passwd")))[0]
	state := m.path("var/lib/" + m.unit("StateDirectory"))
	harness.Must(m.t, os.MkdirAll(state, 0o750))
	run(m.t, "chown", user, state)
	cmd := h.command(slices.Concat([]string{"chroot", "--userspec", user, m.root}, command)...)
	cmd.Env = append(cmd.Env, regexp.MustCompile(`(?m)^\w+=.*`).FindAllString(read(m.t, m.path(m.unit("EnvironmentFile"))), -1)...)
	return cmd
}

// start returns the node's process, and a way to run commands beside it.
func (m machine) start(h host) (*harness.Process, func(...string) *exec.Cmd) {
	command := strings.Fields(m.unit("ExecStart"))
	node := spawn(m.t, h.ip, m.asService(h, command...))
	gridnode := func(args ...string) *exec.Cmd { return m.asService(h, append([]string{command[0]}, args...)...) }
	must(m.t, gridnode("health", "--wait", harness.Patience.String()))
	return node, gridnode
}

func TestPackageRunsTheExample(t *testing.T) {
	m := installPackage(t)
	runReadmeExample(t, m.path("usr/bin/gridnode"))
	groups(t, `(complete .* gridnode)$`, read(t, m.path("usr/share/bash-completion/completions/gridnode")))
	run(t, m.path("usr/bin/gridnode"), "check", m.path("usr/share/gridnode/examples/orders.yaml"))
	groups(t, `^(600 0\n750 0)$`, run(t, "stat", "--format", "%a %u", m.path("etc/gridnode/gridnode.env"), m.path("etc/gridnode/secrets")))
}

func TestUnitIsValid(t *testing.T) {
	m := installPackage(t)
	write(t, m.path("usr/lib/systemd/system/sysinit.target"), "[Unit]\n")
	// A misspelt key is only a warning.
	out, err := harness.Command("systemd-analyze", "verify", "--man=no", "--root", m.root, "gridnode.service").CombinedOutput()
	if err != nil || len(out) > 0 {
		t.Fatalf("%v: %s", err, out)
	}
}

func TestPackageKeepsSettingsAndData(t *testing.T) {
	m, h := installPackage(t), newHost(t, "127.0.0.1")
	node, gridnode := m.start(h)
	must(t, gridnode("apply", "/usr/share/gridnode/examples/orders.yaml"))
	node.Signal(syscall.SIGTERM)
	if code := node.Wait(); code != 0 {
		t.Fatalf("the node exited with %d", code)
	}

	settings := m.path("etc/gridnode/gridnode.yaml")
	write(t, settings, read(t, settings)+"workers: 7\n")
	m.install()
	groups(t, "^(workers: 7)$", read(t, settings))

	m.dpkg("--purge", "gridnode")
	m.install()
	_, gridnode = m.start(h)
	must(t, gridnode("pipelines", "orders"))
}

func TestCommentedSettingsMakeACluster(t *testing.T) {
	net := newNetwork(t)
	hosts, names := []host{net.attach(), net.attach()}, map[string]string{}
	for i, h := range hosts {
		names[h.ip] = fmt.Sprintf("grid%d.internal", i+1)
	}
	net.publish(names)
	var gridnode func(...string) *exec.Cmd
	for _, h := range hosts {
		m := installPackage(t)
		enable := func(file, pattern, with string) {
			write(t, m.path(file), regexp.MustCompile("(?m)"+pattern).ReplaceAllString(read(t, m.path(file)), with))
		}
		enable("etc/gridnode/gridnode.yaml", `^#(\w)`, "$1")
		enable("etc/gridnode/gridnode.env", `^#(\w+)=`, "$1=${1}-0123456789abcdef")
		run(t, "cp", filepath.Join(net.etc, "hosts"), filepath.Join(net.etc, "resolv.conf"), m.path("etc"))
		_, gridnode = m.start(h)
	}
	must(t, gridnode("init"))
	awaitSettled(t, len(hosts), gridnode)
}
