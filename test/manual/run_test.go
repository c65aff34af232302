package manual

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/syntax"

	"github.com/gridnode/gridnode/examples"
	"github.com/gridnode/gridnode/test/harness"
)

var (
	// A block with one of these needs an engine, a cluster or an account. It is
	// only checked here; test/shipping runs what it can of it.
	foreign = []string{"docker", "kubectl", "sudo", "systemctl", "aws"}
	// These build or test the checkout, and are left out of a block.
	builders = []string{"make", "go"}
	// These stay in the foreground, so the reader goes on in another terminal.
	servers = []string{"serve", "dev", "fake"}
)

// runnable returns the commands of a page that can run here.
func runnable(t *testing.T, p page) string {
	var script strings.Builder
	for _, block := range p.blocksIn("sh") {
		// That is the binary which the test has built.
		file, err := parseShell(strings.ReplaceAll(block.text, "go run ./cmd/gridnode ", "gridnode "))
		if err != nil {
			t.Fatalf("%s: %v", block.place(), err)
		}
		if calls(file, foreign) {
			continue
		}
		file.Stmts = slices.DeleteFunc(file.Stmts, func(statement *syntax.Stmt) bool { return calls(statement, builders) })
		for _, statement := range file.Stmts {
			if _, simple := statement.Cmd.(*syntax.CallExpr); simple && slices.ContainsFunc(callsIn(statement), serves) {
				statement.Background = true
			}
		}
		if len(file.Stmts) > 0 {
			harness.Must(t, syntax.NewPrinter().Print(&script, file))
		}
	}
	return script.String()
}

func calls(node syntax.Node, programs []string) bool {
	return slices.ContainsFunc(callsIn(node), func(words []string) bool { return slices.Contains(programs, words[0]) })
}

func serves(words []string) bool {
	return len(words) > 1 && words[0] == "gridnode" && slices.Contains(servers, words[1])
}

// scene returns the script around a page's commands, which is empty if the page has none that run.
func scene(t *testing.T, p page) string {
	path := filepath.Join("testdata", strings.TrimSuffix(strings.TrimPrefix(p.path, "docs/"), ".md")+".sh")
	script, err := os.ReadFile(path)
	if !errors.Is(err, fs.ErrNotExist) {
		harness.Must(t, err)
	}
	switch commands, exists := runnable(t, p), err == nil; {
	case commands == "" && exists:
		t.Errorf("%s has no commands for %s", p.path, path)
		return ""
	case strings.Contains(commands, " &\n") && !exists:
		t.Errorf("%s starts a program in the background, whose failure would go unseen: check on it in %s", p.path, path)
	case commands != "" && !exists:
		return "page\n"
	}
	return string(script)
}

var pipelineName = regexp.MustCompile(`^name: (\S+)`)

// play runs a page within a scene, and returns all the output. The scene finds
// the page's whole pipelines in $BLOCKS/NAME.yaml.
func play(t *testing.T, p page, scene string) (output string, succeeded bool) {
	tools, folder := t.TempDir(), t.TempDir()
	for _, block := range p.blocksIn("yaml") {
		if name := pipelineName.FindStringSubmatch(block.text); name != nil {
			harness.Must(t, os.WriteFile(filepath.Join(tools, name[1]+".yaml"), []byte(block.text), 0o600))
		}
	}
	self, err := os.Executable()
	harness.Must(t, err)
	harness.Must(t, os.Symlink(harness.Gridnode(t), filepath.Join(tools, "gridnode")))
	harness.Must(t, os.WriteFile(filepath.Join(tools, ".curlrc"), []byte("fail-with-body\nsilent\nshow-error\n"), 0o600))
	harness.Must(t, os.CopyFS(filepath.Join(folder, "examples"), examples.Files))
	stage, err := os.ReadFile("testdata/stage.bash")
	harness.Must(t, err)

	said := filepath.Join(tools, "said")
	shell := harness.Command("bash", "-c", fmt.Sprintf("%s\npage() {\n%s}\n%s", stage, runnable(t, p), scene))
	shell.Dir, shell.SysProcAttr = folder, sandbox(t)
	shell.Env = []string{"PATH=" + tools + ":" + os.Getenv("PATH") + ":/usr/sbin:/sbin", "HOME=" + tools, "TMPDIR=" + t.TempDir(),
		"SAID=" + said, "BLOCKS=" + tools, "TEST=" + self}
	process := harness.SpawnLogged(t, shell, said)
	harness.ShowLogOnFailure(t, p.path, said)
	code := process.Wait()
	text, err := os.ReadFile(said)
	harness.Must(t, err)
	return string(text), code == 0
}

func TestShellBlocksRun(t *testing.T) {
	t.Parallel()
	for _, p := range readPages(t) {
		script := scene(t, p)
		if script == "" {
			continue
		}
		t.Run(p.path, func(t *testing.T) {
			t.Parallel()
			if _, succeeded := play(t, p, script); !succeeded {
				t.Error("a command failed")
			}
		})
	}
}

func TestAFailingCommandFailsItsPage(t *testing.T) {
	t.Parallel()
	for command, want := range map[string]string{
		"gridnode run absent.yaml | cat": "absent.yaml",
		"curl localhost:8420/v1/absent":  "404",
	} {
		p := parsePage("page.md", fenced("sh", command+"\ntrue"))
		if output, succeeded := play(t, p, "node\npage"); succeeded || !strings.Contains(output, want) {
			t.Errorf("%s: succeeded is %v, with\n%s", command, succeeded, output)
		}
	}
}

// sinkVariable turns the test binary into a server that accepts and prints every request.
const sinkVariable = "MANUAL_SINK"

func serveSink(address string) {
	log.Fatal(http.ListenAndServe(address, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // a short one shows in the line
		fmt.Printf("sink got %s %s %.100q\n", r.Method, r.URL.Path, body)
	})))
}
