package sim

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/gridnode/gridnode/test/harness"
)

// planted lists the patches in test/planted, each a fault that the simulation must find.
var planted = []struct {
	name   string
	breaks promise
}{
	{"acknowledge-before-sync", durable},
	{"run-before-commit", finishes},
	{"ignore-fence", ordered},
	{"exit-before-copies", durable},
	{"move-watermark-early", accounted},
}

func TestPlantedFaultsStillApply(t *testing.T) {
	for _, fault := range planted {
		t.Run(fault.name, func(t *testing.T) { plant(t, fault.name) })
	}
}

var patchedFile = regexp.MustCompile(`(?m)^\+\+\+ b/(\S+)`)

// plant applies a patch to copies of its files, and returns the file for go's -overlay that puts them in place.
func plant(t *testing.T, name string) string {
	root, dir := harness.Root(t), t.TempDir()
	patch, err := os.ReadFile(filepath.Join(root, "test", "planted", name+".patch"))
	harness.Must(t, err)
	replace := map[string]string{}
	for _, match := range patchedFile.FindAllStringSubmatch(string(patch), -1) {
		original, copied := filepath.Join(root, match[1]), filepath.Join(dir, match[1])
		text, err := os.ReadFile(original)
		harness.Must(t, err)
		harness.Must(t, os.MkdirAll(filepath.Dir(copied), 0o700))
		harness.Must(t, os.WriteFile(copied, text, 0o600))
		replace[original] = copied
	}
	apply := exec.Command("git", "apply", "-C1")
	// Inside another repository, git would pass over the patch's paths in silence.
	apply.Dir, apply.Stdin, apply.Env = dir, bytes.NewReader(patch), append(os.Environ(), "GIT_CEILING_DIRECTORIES="+filepath.Dir(dir))
	if out, err := apply.CombinedOutput(); err != nil {
		t.Fatalf("test/planted/%s.patch no longer applies; make the same fault again and save its git diff: %v\n%s", name, err, out)
	}
	overlay, err := json.Marshal(map[string]any{"Replace": replace})
	harness.Must(t, err)
	path := filepath.Join(dir, "overlay.json")
	harness.Must(t, os.WriteFile(path, overlay, 0o600))
	return path
}
