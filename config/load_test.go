package config_test

import (
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"github.com/gridnode/gridnode/config"
)

func load(t *testing.T, file string, env map[string]string, args ...string) (config.Settings, error) {
	t.Helper()
	t.Chdir(t.TempDir())
	if err := os.WriteFile("node.yaml", []byte(file), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("GRIDNODE_CONFIG", "node.yaml")
	for name, value := range env {
		t.Setenv(name, value)
	}
	var s config.Settings
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	s.Flags(flags)
	if err := flags.Parse(args); err != nil {
		t.Fatal(err)
	}
	err := s.Load(flags)
	return s, err
}

func TestFlagBeatsVariableBeatsFile(t *testing.T) {
	got, err := load(t,
		"\ufeffname: 007\r\nzone: file\r\nworkers: 1\r\nrepair_after: 1m\r\nreplicas: 3\r\njoin: [a, b]\r\nsecrets-dir:\r\n",
		map[string]string{"GRIDNODE_ZONE": "variable", "GRIDNODE_WORKERS": "2", "GRIDNODE_JOIN": "c:1, exec=list a,b"},
		"--workers=3")
	want := config.Default()
	want.Name, want.Zone, want.Workers, want.RepairAfter, want.Replicas = "007", "variable", 3, time.Minute, 3
	want.Join = []string{"c:1", "exec=list a,b"}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, %v\nwant %+v", got, err, want)
	}
}

func TestFileOfCommentsChangesNothing(t *testing.T) {
	if got, err := load(t, "# workers: 3\n", nil); err != nil || !reflect.DeepEqual(got, config.Default()) {
		t.Fatalf("got %+v, %v", got, err)
	}
}

func TestRefusals(t *testing.T) {
	for name, c := range map[string]struct {
		file string
		env  map[string]string
		args []string
		want string
	}{
		"unknown key":          {file: "name: a\nwokers: 3", want: `node.yaml:2:1: unknown setting "wokers"; did you mean "workers"?`},
		"bad value":            {file: "grace: 20", want: `node.yaml:1:1: grace is "20"; it must be a duration`},
		"bad value overridden": {file: "workers: many", args: []string{"--workers=1"}, want: "whole number"},
		"list for one value":   {file: "zone: [a, b]", want: "zone takes a plain value"},
		"both spellings":       {file: "data-dir: a\ndata_dir: b", want: "node.yaml:2:1: data-dir is set twice"},
		"broken YAML":          {file: "join: [a", want: "node.yaml:1:7: "},
		"not a mapping":        {file: "- a", want: "node.yaml:1:1: expected settings"},
		"missing file":         {args: []string{"--config=absent.yaml"}, want: "absent.yaml"},
		"bad variable":         {env: map[string]string{"GRIDNODE_REPLICAS": "0"}, want: `GRIDNODE_REPLICAS: replicas is "0"`},
		"no workers":           {args: []string{"--workers=0"}, want: "workers is 0"},
		"no port":              {args: []string{"--http=localhost"}, want: "HOST:PORT"},
		"every interface":      {args: []string{"--http=:8420"}, want: "needs --token"},
		"wildcard gossip":      {args: []string{"--gossip=0.0.0.0:1"}, want: "needs --cluster-key"},
		"a name for peers":     {args: []string{"--peer=localhost.example:1"}, want: "needs --cluster-key"},
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := load(t, c.file, c.env, c.args...); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Fatalf("got %v, want %q", err, c.want)
			}
		})
	}
}

func TestEverySettingIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../docs/cli.md")
	if err != nil {
		t.Fatal(err)
	}
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	new(config.Settings).Flags(flags)
	flags.VisitAll(func(f *pflag.Flag) {
		if !strings.Contains(string(page), "\n| `--"+f.Name+"` |") {
			t.Errorf("docs/cli.md has no row for --%s", f.Name)
		}
	})
}
