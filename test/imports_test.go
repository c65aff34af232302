package test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/gridnode/gridnode/test/harness"
)

// layers lists the top-level packages. One may import those on later lines, and
// its own sub-packages. "." is the root package.
var layers = [][]string{
	{"test"},
	{"cmd", "deploy"},
	{"examples"},
	{"."},
	{"web"},
	{"metrics"},
	{"client", "backup"},
	{"httpjob"},
	{"feeds"},
	{"query"},
	{"sources", "targets"},
	{"connect"},
	{"formats"},
	{"pipeline"},
	{"grid"},
	{"ha"},
	{"partition"},
	{"api", "config", "telemetry"},
}

// strangers are the later layers that a package must still know nothing of.
var strangers = map[string][]string{
	"client":   {"httpjob", "feeds", "query", "sources", "targets", "connect", "formats", "pipeline", "grid", "ha", "config"},
	"backup":   {"httpjob", "feeds", "query", "sources", "targets", "connect", "formats", "pipeline", "ha"},
	"httpjob":  {"feeds", "query", "sources", "targets", "formats", "pipeline", "ha"},
	"feeds":    {"ha"},
	"sources":  {"grid", "ha"},
	"targets":  {"grid", "ha"},
	"connect":  {"formats", "grid", "ha"},
	"formats":  {"grid", "ha"},
	"pipeline": {"grid", "ha"},
}

func TestImportsPointDown(t *testing.T) {
	list := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...")
	list.Dir = harness.Root(t)
	out, err := list.Output()
	harness.Must(t, err)
	for line := range strings.Lines(string(out)) {
		paths := strings.Fields(line)
		importer, _ := insideModule(paths[0])
		if layerOf(importer) < 0 {
			t.Errorf("package %s is in no layer: add it to the list", importer)
			continue
		}
		for _, path := range paths[1:] {
			if imported, ours := insideModule(path); ours && !mayImport(importer, imported) {
				t.Errorf("%s may not import %s", importer, imported)
			}
		}
	}
}

func TestImportRules(t *testing.T) {
	for _, test := range []struct {
		importer, imported string
		allowed            bool
	}{
		{"grid", "ha/transport", true},
		{"ha", "ha/raftlog", true},
		{"cmd/gridnode", ".", true},
		{"ha", "grid", false},
		{"web", ".", false},
		{"sources/file", "targets/file", false},
		{"pipeline/expr", "grid", false},
		{"connect/files", "formats", false},
		{"grid", "unlisted", false},
	} {
		if got := mayImport(test.importer, test.imported); got != test.allowed {
			t.Errorf("mayImport(%s, %s) = %v", test.importer, test.imported, got)
		}
	}
}

func insideModule(path string) (relative string, ours bool) {
	if path == harness.Module {
		return ".", true
	}
	return strings.CutPrefix(path, harness.Module+"/")
}

func topOf(pkg string) string {
	top, _, _ := strings.Cut(pkg, "/")
	return top
}

func layerOf(pkg string) int {
	return slices.IndexFunc(layers, func(layer []string) bool { return slices.Contains(layer, topOf(pkg)) })
}

func mayImport(importer, imported string) bool {
	if topOf(importer) == topOf(imported) {
		return true
	}
	return layerOf(imported) > layerOf(importer) && !slices.Contains(strangers[topOf(importer)], topOf(imported))
}
