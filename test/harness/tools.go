package harness

import (
	"os/exec"
	"path/filepath"
)

// Tool returns a program on PATH, or else installs its conda-forge package under bin/.
func Tool(t T, program, pkg string) string {
	t.Helper()
	prefix := filepath.Join(Root(t), "bin", pkg)
	installed := filepath.Join(prefix, "bin", program)
	for _, candidate := range []string{program, installed} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	t.Logf("installing %s in %s", pkg, prefix)
	install := exec.Command("micromamba", "create", "--yes", "--quiet", "--prefix", prefix, "--channel", "conda-forge", pkg)
	if out, err := install.CombinedOutput(); err != nil {
		t.Fatalf("install %s: %v\n%s\nPut %s or micromamba on PATH.", pkg, err, out, program)
	}
	return installed
}
