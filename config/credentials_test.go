package config_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const strong, alsoStrong = "one-0123456789abcdefgh", "two-0123456789abcdefgh"

func secretFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "secret")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestCredentialsOpenTheirAddressesAndAreNeverPrinted(t *testing.T) {
	s, err := load(t, "read_token: [read-"+strong+", read-"+alsoStrong+"]", map[string]string{"GRIDNODE_CLUSTER_KEY": "key-" + strong},
		"--http=:1", "--gossip=0.0.0.0:2", "--peer=node.example:3", "--token-file", secretFile(t, "\ufeff"+strong+"\r\n"+alsoStrong+"\r\n"))
	if err != nil || !slices.Equal(s.Token.Values(), []string{strong, alsoStrong}) || len(s.ReadToken.Values()) != 2 || s.ClusterKey.First() != "key-"+strong {
		t.Fatalf("got %q, %q and %v", s.Token.Values(), s.ReadToken.Values(), err)
	}
	asJSON, err := json.Marshal(s)
	if printed := fmt.Sprintf("%+v %s", s, asJSON); err != nil || strings.Contains(printed, "0123456789") {
		t.Fatalf("printed as %s: %v", printed, err)
	}
}

func TestBadCredentialsAreRefusedWithoutBeingQuoted(t *testing.T) {
	file := secretFile(t, strong)
	for _, c := range [][]string{
		{"too easy to guess", "--token=0123456789"},
		{"too easy to guess", "--cluster-key=" + strings.Repeat("ab", 20)},
		{"too easy to guess", "--token=" + strong + ",0123456789"},
		{"is blank", "--http=:1", "--token= "},
		{"printable ASCII", "--token=é" + strong},
		{"cluster-key is the same as token", "--token=" + strong, "--cluster-key=" + strong},
		{"need --token too", "--read-token=" + strong},
		{"needs --token", "--http=:1", "--cluster-key=" + strong},
		{"needs --cluster-key", "--peer=:1", "--token=" + strong},
		{"both set", "--token=" + strong, "--token-file=" + file},
		{"cannot be read", "--token-file=" + strong},
		{"is empty", "--token-file=" + secretFile(t, "\n")},
		{"token-file is inside files-root", "--token-file=" + file, "--files-root=" + filepath.Dir(file)},
		{"secrets-dir is inside files-root", "--token=" + strong, "--files-root=.", "--secrets-dir=secrets"},
		{"both --tls-cert and --tls-key", "--tls-cert=" + file},
	} {
		if _, err := load(t, "", nil, c[1:]...); err == nil || !strings.Contains(err.Error(), c[0]) || strings.Contains(err.Error(), "0123456789") {
			t.Errorf("%q: got %v, want %q", c[1:], err, c[0])
		}
	}
}
