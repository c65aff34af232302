package monitoring

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/prometheus/common/expfmt"

	"github.com/gridnode/gridnode/test/harness"
)

// promtool runs the program on PATH, or else Debian's. That is unpacked under
// bin/, since installing its package would start a Prometheus server.
func promtool(t *testing.T, input string, args ...string) {
	t.Helper()
	dir := filepath.Join(harness.Root(t), "bin", "prometheus")
	program, err := exec.LookPath("promtool")
	if err != nil {
		program, err = exec.LookPath(filepath.Join(dir, "usr", "bin", "promtool"))
	}
	if err != nil {
		harness.Must(t, os.MkdirAll(dir, 0o755))
		install := exec.Command("sh", "-c", `{ apt-get download prometheus || { apt-get update -qq && apt-get download prometheus; }; } && dpkg-deb -x prometheus_*.deb "$0"`, dir)
		install.Dir, program = t.TempDir(), filepath.Join(dir, "usr", "bin", "promtool")
		if out, err := install.CombinedOutput(); err != nil {
			t.Fatalf("install promtool: %v\n%s\nPut it on PATH.", err, out)
		}
	}
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Stdin = filepath.Join(harness.Root(t), "deploy", "monitoring"), strings.NewReader(input)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("promtool %v: %v\n%s", args, err, out)
	}
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(harness.Root(t), path))
	harness.Must(t, err)
	return text
}

func TestAlertsFireAndSayWhatToDo(t *testing.T) {
	promtool(t, "", "check", "rules", "alerts.yaml")
	promtool(t, "", "test", "rules", "alerts_test.yaml")
	var file struct {
		Groups []struct {
			Rules []struct {
				Alert               string
				Labels, Annotations map[string]string
			}
		}
	}
	harness.Must(t, yaml.Unmarshal(read(t, "deploy/monitoring/alerts.yaml"), &file))
	cases := string(read(t, "deploy/monitoring/alerts_test.yaml"))
	for _, group := range file.Groups {
		for _, rule := range group.Rules {
			if rule.Labels["severity"] == "" || rule.Annotations["summary"] == "" || rule.Annotations["action"] == "" {
				t.Errorf("%s needs a severity, a summary and an action", rule.Alert)
			}
			if !strings.Contains(cases, `"`+rule.Alert+`"`) {
				t.Errorf("no case in alerts_test.yaml fires %s", rule.Alert)
			}
		}
	}
}

func TestDashboardQueriesParse(t *testing.T) {
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	harness.Must(t, json.Unmarshal(read(t, "deploy/monitoring/dashboard.json"), &dashboard))
	var rules []map[string]string
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			rules = append(rules, map[string]string{"record": "panel", "expr": strings.ReplaceAll(target.Expr, "$__rate_interval", "1m")})
		}
	}
	if len(rules) == 0 {
		t.Fatal("the dashboard has no queries")
	}
	text, err := json.Marshal(map[string]any{"groups": []any{map[string]any{"name": "dashboard", "rules": rules}}})
	harness.Must(t, err)
	path := filepath.Join(t.TempDir(), "rules.yaml")
	harness.Must(t, os.WriteFile(path, text, 0o600))
	promtool(t, "", "check", "rules", "--lint=none", path)
}

func TestTheScrapeConfigInTheDocs(t *testing.T) {
	_, rest, _ := strings.Cut(string(read(t, "docs/monitoring.md")), "```yaml\n")
	config, _, _ := strings.Cut(rest, "```")
	dir := t.TempDir()
	for name, text := range map[string][]byte{"prometheus.yml": []byte(config), "alerts.yaml": read(t, "deploy/monitoring/alerts.yaml"), "read-token": nil} {
		harness.Must(t, os.WriteFile(filepath.Join(dir, name), text, 0o600))
	}
	promtool(t, "", "check", "config", filepath.Join(dir, "prometheus.yml"))
}

func (f families) labels(name string) (names []string) {
	for _, label := range f[name].Metric[0].Label {
		names = append(names, label.GetName())
	}
	return names
}

func checkQueries(t *testing.T, exported families) {
	selector := regexp.MustCompile(`\b((?:gridnode|process|go)_\w+?)(?:_bucket)?\b(?:\{([^}]*)\})?`)
	matcher := regexp.MustCompile(`(\w+)[=!]`)
	for _, file := range []string{"alerts.yaml", "dashboard.json"} {
		for _, used := range selector.FindAllStringSubmatch(string(read(t, "deploy/monitoring/"+file)), -1) {
			if exported[used[1]] == nil {
				t.Errorf("%s uses %s, which is not exported", file, used[1])
				continue
			}
			for _, label := range matcher.FindAllStringSubmatch(used[2], -1) {
				if !slices.Contains(append(exported.labels(used[1]), "job", "instance"), label[1]) {
					t.Errorf("%s uses the label %s, which %s lacks", file, label[1], used[1])
				}
			}
		}
	}
}

func checkDocs(t *testing.T, exported families) {
	documented := map[string]string{}
	for _, row := range regexp.MustCompile("(?m)^\\| `(gridnode_\\w+)` \\|([^|]*)").FindAllStringSubmatch(string(read(t, "docs/monitoring.md")), -1) {
		if documented[row[1]] = strings.TrimSpace(row[2]); exported[row[1]] == nil {
			t.Errorf("the docs list %s, which is not exported", row[1])
		}
	}
	for name := range exported {
		labels, listed := documented[name]
		if want := strings.Join(exported.labels(name), ", "); strings.HasPrefix(name, "gridnode_") && (!listed || labels != want) {
			t.Errorf("the docs must list %s with the labels %q", name, want)
		}
	}
}

func checkExposition(t *testing.T, exported families) {
	var text strings.Builder
	for _, family := range exported {
		_, err := expfmt.MetricFamilyToText(&text, family)
		harness.Must(t, err)
	}
	promtool(t, text.String(), "check", "metrics")
}
