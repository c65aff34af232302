package shipping

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/gridnode/gridnode/test/harness"
)

func TestArchiveRunsTheExample(t *testing.T) {
	check := harness.Command("sha256sum", "--check", "SHA256SUMS")
	check.Dir = dist(t)
	name, dir := "gridnode_"+version+"_"+runtime.GOOS+"_"+runtime.GOARCH, t.TempDir()
	groups(t, "^("+name+".tar.gz): OK$", must(t, check))

	run(t, "tar", "-C", dir, "-xzf", filepath.Join(dist(t), name+".tar.gz"))
	binary := filepath.Join(dir, name, "gridnode")
	groups(t, "^gridnode (v"+version+") ", run(t, binary, "version"))
	runReadmeExample(t, binary)
}

func TestGoInstallRunsTheExample(t *testing.T) {
	// A repository of the files as they are now, committed or not.
	repository, home := t.TempDir(), t.TempDir()
	git := func(args ...string) {
		run(t, "git", append([]string{"-C", harness.Root(t), "--git-dir", repository, "--work-tree", ".",
			"-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgSign=false", "-c", "tag.gpgSign=false"}, args...)...)
	}
	run(t, "git", "init", "--bare", repository)
	git("add", "--all")
	git("commit", "--message", "Release")
	git("tag", "v"+version)

	// The module cache is a new one, fed by the machine's, which must not learn of this version.
	settings := strings.Fields(run(t, "go", "env", "GOMODCACHE", "GOPROXY"))
	install := harness.Command("go", "install", "-trimpath", "-modcacherw", harness.Module+"/cmd/gridnode@v"+version)
	install.Dir = home
	install.Env = append(install.Env, "CGO_ENABLED=0", "GOFLAGS=-buildvcs=false", "GOBIN="+home, "GOMODCACHE="+filepath.Join(home, "modules"),
		"GOPROXY=file://"+settings[0]+"/cache/download,"+settings[1], "GONOPROXY="+harness.Module, "GONOSUMDB=*",
		"GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_COUNT=1",
		"GIT_CONFIG_KEY_0=url.file://"+repository+".insteadOf", "GIT_CONFIG_VALUE_0=https://"+harness.Module)
	must(t, install)

	binary := filepath.Join(home, "gridnode")
	groups(t, "^gridnode (v"+version+") ", run(t, binary, "version"))
	runReadmeExample(t, binary)
}
