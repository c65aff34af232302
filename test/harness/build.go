package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// Module is the import path of the product.
const Module = "github.com/gridnode/gridnode"

var programs struct {
	sync.Mutex
	dir   string
	paths map[string]string
}

// Root returns the folder of the product's module.
func Root(t T) string {
	t.Helper()
	out, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", Module).Output()
	if err != nil {
		t.Fatalf("find the folder of %s: %v", Module, err)
	}
	return strings.TrimSpace(string(out))
}

// Gridnode returns the path of the gridnode binary.
func Gridnode(t T) string {
	t.Helper()
	return Build(t, Module+"/cmd/gridnode")
}

// Embedder returns the path of a program that serves like gridnode, with Go handlers of its own.
func Embedder(t T) string {
	t.Helper()
	return Build(t, Module+"/test/embedder")
}

// Build compiles a main package, once per process, and returns the binary's path.
func Build(t T, pkg string, flags ...string) string {
	t.Helper()
	programs.Lock()
	defer programs.Unlock()
	key := fmt.Sprint(pkg, flags)
	if path, built := programs.paths[key]; built {
		return path
	}
	if programs.dir == "" {
		dir, err := os.MkdirTemp("", "gridnode-programs-")
		Must(t, err)
		programs.dir, programs.paths = dir, map[string]string{}
	}
	path := filepath.Join(programs.dir, fmt.Sprint(len(programs.paths), "-", filepath.Base(pkg)))
	build := exec.Command("go", slices.Concat([]string{"build", "-buildvcs=false", "-ldflags=-w", "-o", path}, flags, []string{pkg})...)
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if strings.HasPrefix(pkg, Module+"/") {
		// From its own module, the product gets the library versions that it ships with.
		build.Dir = Root(t)
	}
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("build %s: %v\n%s", pkg, err, out)
	}
	programs.paths[key] = path
	return path
}

// RemovePrograms deletes what Build made. Call it before the process exits.
func RemovePrograms() {
	programs.Lock()
	defer programs.Unlock()
	_ = os.RemoveAll(programs.dir)
	programs.dir, programs.paths = "", nil
}
