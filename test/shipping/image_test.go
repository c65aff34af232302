package shipping

import (
	"crypto/x509"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/gridnode/gridnode/test/harness"
)

// buildah needs no engine, and keeps its images with the tests' other files.
func buildah(args ...string) []string {
	return append([]string{"buildah", "--storage-driver", "vfs", "--root", scratch + "/images", "--runroot", scratch + "/run"}, args...)
}

func runBuildah(t *testing.T, args ...string) string {
	t.Helper()
	return strings.TrimSpace(run(t, "buildah", buildah(args...)[1:]...))
}

type imageConfig struct {
	User            string
	Entrypoint, Cmd []string
	Healthcheck     struct{ Test []string }
}

var built *imageConfig

// image builds the image named gridnode, once.
func image(t *testing.T) *imageConfig {
	needRoot(t)
	if built == nil {
		runBuildah(t, "build", "--isolation", "chroot", "--format", "docker", "--pull-never", "--build-arg", "TARGETARCH="+runtime.GOARCH,
			"--ignorefile", filepath.Join(harness.Root(t), ".dockerignore"), "--file", filepath.Join(harness.Root(t), "Dockerfile"),
			"--tag", "gridnode", filepath.Dir(dist(t)))
		var inspected struct{ Docker struct{ Config *imageConfig } }
		harness.Must(t, json.Unmarshal([]byte(runBuildah(t, "inspect", "--type", "image", "gridnode")), &inspected))
		built = inspected.Docker.Config
	}
	return built
}

// container is the image on a host, with variables and volumes.
type container struct {
	host
	name    string
	flags   []string
	process *harness.Process
}

func newContainer(net *network, imageName string) *container {
	t := net.t
	image(t)
	c := &container{host: net.attach(), name: runBuildah(t, "from", "--pull-never", "--http-proxy=false", imageName)}
	t.Cleanup(func() { runBuildah(t, "rm", c.name) })
	c.mount(filepath.Join(net.etc, "hosts"), "/etc/hosts")
	c.mount(filepath.Join(net.etc, "resolv.conf"), "/etc/resolv.conf")
	return c
}

func (c *container) setenv(name, value string) { c.flags = append(c.flags, "--env", name+"="+value) }

func (c *container) mount(from, to string) { c.flags = append(c.flags, "--volume", from+":"+to) }

// volume returns a folder of a test's, which belongs to the image's user.
func volume(t *testing.T, dir, name string) string {
	path := filepath.Join(dir, name)
	harness.Must(t, os.MkdirAll(path, 0o755))
	run(t, "chown", image(t).User, path)
	return path
}

func (c *container) exec(command ...string) *exec.Cmd {
	return c.command(slices.Concat(buildah("run", "--isolation", "chroot"), c.flags, []string{c.name, "--"}, command)...)
}

func (c *container) gridnode(args ...string) *exec.Cmd {
	return c.exec(slices.Concat(image(c.t).Entrypoint, args)...)
}

// start runs the entry point with these arguments, or else the image's.
func (c *container) start(args []string) {
	if len(args) == 0 {
		args = image(c.t).Cmd
	}
	c.process = spawn(c.t, c.name, c.gridnode(args...))
}

func (c *container) checkHealth() error {
	_, err := try(c.exec(image(c.t).Healthcheck.Test[1:]...))
	return err
}

// stop ends containers all at once, as an engine does. Each must exit with 0.
func stop(containers ...*container) {
	for _, c := range containers {
		c.signal(syscall.SIGTERM)
	}
	for _, c := range containers {
		if code := c.process.Wait(); code != 0 {
			c.t.Fatalf("%s exited with %d", c.name, code)
		}
	}
}

// followManual runs the commands of the manual that begin with prefix.
func (c *container) followManual(prefix string) {
	for _, line := range groups(c.t, "^"+prefix+" (gridnode .*)", manual(c.t)) {
		must(c.t, c.exec(strings.Fields(line)...))
	}
}

func manual(t *testing.T) string { return read(t, harness.Root(t), "docs", "deploying.md") }

func TestImageRunsTheExample(t *testing.T) {
	c := newContainer(newNetwork(t), "gridnode")
	if from := groups(t, "^FROM (.*)", read(t, harness.Root(t), "Dockerfile")); from[len(from)-1] != "scratch" {
		t.Errorf("the stages are %v", from)
	}
	for _, command := range readmeExample(t) {
		must(t, c.exec(command...))
	}
	root := runBuildah(t, "mount", c.name)
	wantOrders(t, root, "files", "examples")
	if owner, _ := strconv.Atoi(strings.TrimSpace(run(t, "stat", "--format", "%u", root+"/files/examples"))); owner == 0 {
		t.Error("the image runs as root")
	}
	must(t, c.gridnode("examples", "/tmp/examples"))

	write(t, root+"/files/zone.yaml", "name: z\nsource: {file: {path: a.csv}}\ntargets: {file: {path: b.csv}}\nschedule: {cron: '@daily', timezone: Asia/Tokyo}")
	must(t, c.gridnode("check", "zone.yaml"))
	if !x509.NewCertPool().AppendCertsFromPEM([]byte(read(t, root, "etc/ssl/certs/ca-certificates.crt"))) {
		t.Error("the image has no root certificates")
	}
}

func TestImageServesOnlyWithSecrets(t *testing.T) {
	c := newContainer(newNetwork(t), "gridnode")
	_, refused := try(c.gridnode(image(t).Cmd...))
	if _, exited := errors.AsType[*exec.ExitError](refused); !exited || !strings.Contains(refused.Error(), "GRIDNODE_TOKEN") {
		t.Fatalf("without secrets: %v", refused)
	}
	if c.checkHealth() == nil {
		t.Fatal("the health check passes without a node")
	}
	c.setenv("GRIDNODE_TOKEN", secret("token"))
	c.setenv("GRIDNODE_CLUSTER_KEY", secret("key"))
	c.start(nil)
	harness.Eventually(t, "the health check", c.checkHealth)
	awaitSettled(t, 1, c.gridnode)
	stop(c)
}

func secret(name string) string { return name + "-0123456789abcdef0123456789abcdef" }
