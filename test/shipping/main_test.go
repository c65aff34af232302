// Package shipping builds what users install, and runs it as they would: outside
// the checkout, with the settings of the files in deploy/. Nothing here touches
// the machine's own packages, users, images or network.
package shipping

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/gridnode/gridnode/test/harness"
)

const version = "1.2.3"

// scratch lasts for all tests, which share one build.
var scratch string

func TestMain(m *testing.M) {
	var err error
	if scratch, err = os.MkdirTemp("", "gridnode-shipping-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(scratch)
	// Containers reach their root through it, as a user other than root.
	if err := os.Chmod(scratch, 0o755); err != nil {
		panic(err)
	}
	m.Run()
}

func needRoot(t *testing.T) {
	if runtime.GOOS != "linux" || os.Geteuid() != 0 {
		t.Skip("this needs root on Linux, for chroot and network namespaces")
	}
}

// try returns a command's stdout and, if it fails, an error with all that it printed.
func try(cmd *exec.Cmd) (string, error) {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil {
		return stdout.String(), fmt.Errorf("%s: %w\n%s%s", cmd, err, &stdout, &stderr)
	}
	return stdout.String(), nil
}

func must(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	out, err := try(cmd)
	harness.Must(t, err)
	return out
}

func run(t *testing.T, program string, args ...string) string {
	t.Helper()
	return must(t, harness.Command(program, args...))
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	harness.Must(t, err)
	return string(text)
}

func write(t *testing.T, path, text string) {
	t.Helper()
	harness.Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	harness.Must(t, os.WriteFile(path, []byte(text), 0o644))
}

// groups returns the first group of each match, of which there must be some.
func groups(t *testing.T, pattern, text string) (found []string) {
	t.Helper()
	for _, match := range regexp.MustCompile("(?m)"+pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	if len(found) == 0 {
		t.Fatalf("nothing matches %s in:\n%s", pattern, text)
	}
	return found
}

// dist returns the folder that `make dist` filled.
func dist(t *testing.T) string {
	t.Helper()
	dir := filepath.Join(scratch, "dist")
	if _, err := os.Stat(filepath.Join(dir, "SHA256SUMS")); err != nil {
		build := harness.Command("make", "-C", harness.Root(t), "dist", "DIST="+dir, "VERSION=v"+version, "PLATFORMS="+runtime.GOOS+"/"+runtime.GOARCH)
		build.Env = append(build.Env, "GOFLAGS=-buildvcs=false") // in place of this module's -mod=mod
		must(t, build)
	}
	return dir
}

// readmeExample returns the gridnode commands of the README's block that installs it.
func readmeExample(t *testing.T) (commands [][]string) {
	block := groups(t, "(?s)^```sh\n(go install .*?)```", read(t, harness.Root(t), "README.md"))[0]
	for _, line := range groups(t, `^(gridnode [^#\n]*)`, block) {
		commands = append(commands, strings.Fields(line))
	}
	return commands
}

func runReadmeExample(t *testing.T, binary string) {
	t.Helper()
	dir := t.TempDir()
	for _, command := range readmeExample(t) {
		cmd := harness.Command(binary, command[1:]...)
		cmd.Dir = dir
		must(t, cmd)
	}
	wantOrders(t, dir, "examples")
}

// wantOrders checks what the example wrote.
func wantOrders(t *testing.T, dir ...string) {
	t.Helper()
	groups(t, `^(\{"id":\d+,.*"total":[\d.]+\})$`, read(t, append(dir, "out", "orders.jsonl")...))
}
