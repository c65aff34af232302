package databases

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gridnode/gridnode/connect/httpclient"
	"github.com/gridnode/gridnode/connect/sqldb"
	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/sources/sourcetest"
	sqlsource "github.com/gridnode/gridnode/sources/sql"
	sqltarget "github.com/gridnode/gridnode/targets/sql"
	"github.com/gridnode/gridnode/targets/targettest"
	"github.com/gridnode/gridnode/test/harness"
)

func sqlSource(d *database) pipeline.Connector { return sqlsource.Connector(d.pool) }

func targetDefinition(d *database, keys string) (*pipeline.Definition, error) {
	return targettest.Define(sqltarget.Connector(d.pool), d.yaml(keys))
}

func TestBadDefinitionsAreRefused(t *testing.T) {
	d := &database{url: "postgres://localhost/shop"}
	for keys, words := range map[string]string{
		"key: id":                              "either table or query",
		"table: t, split: 0":                   "number of parts",
		"query: SELECT 1, split: auto":         "split needs a key",
		"query: 'SELECT :regoin'":              `unknown param "regoin"`,
		"query: 'SELECT 1; SELECT 2'":          "one statement",
		`query: "SELECT '${params.a}' FROM t"`: "inside quotes",
	} {
		if _, err := sourcetest.Define(sqlSource(d), d.yaml(keys)); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("%s: got %v, want %q", keys, err, words)
		}
	}
	for keys, words := range map[string]string{
		"mode: upsert":                 "needs a key",
		"delete_when: gone":            "needs a key",
		"allow_empty: true":            "only mode: replace",
		"mode: replace, replace_by: a": "every row",
	} {
		if _, err := targetDefinition(d, "table: t, "+keys); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("%s: got %v, want %q", keys, err, words)
		}
	}
}

// reach reads from a URL that is a secret, as a node that serves does.
func reach(t *testing.T, pool *sqldb.Pool, root, url string) error {
	t.Cleanup(pool.Close)
	env := sourcetest.Env()
	env.Secret, env.FilesRoot, env.Confined = func(string) (string, error) { return url, nil }, root, true
	_, err := sourcetest.Read(t.Context(), sourcetest.Source(t, sqlsource.Connector(pool), `sql: {url: "${secrets.DB}", query: SELECT 1}`), env, nil)
	return err
}

func TestConnectionsObeyTheNode(t *testing.T) {
	on(t, func(t *testing.T, d *database) {
		harness.Must(t, reach(t, sqldb.NewPool(nil), "", d.url))
		deny, err := httpclient.ParseDenyList([]string{"127.0.0.1"})
		harness.Must(t, err)
		failsForGood(t, reach(t, sqldb.NewPool(deny), "", d.url), "--egress-deny")

		t.Setenv("PGPASSWORD", Password)
		failsForGood(t, reach(t, sqldb.NewPool(nil), "", strings.Replace(d.url, ":"+Password, "", 1)), "tester")
		for _, password := range []string{"hunter2", "hunter2%zz", "hunter2/x", "hunter2#x"} {
			err := reach(t, sqldb.NewPool(nil), "", strings.Replace(d.url, Password, password, 1))
			if !pipeline.IsPermanent(err) || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("with the password %s: %v", password, err)
			}
		}
	}, "postgres", "mariadb")
}

func TestSQLiteStaysInsideTheFilesRoot(t *testing.T) {
	outside, root := newDatabase(t, "sqlite"), t.TempDir()
	outside.exec("CREATE TABLE t (id int)")
	path := strings.TrimPrefix(outside.url, "sqlite:")
	relative, err := filepath.Rel(root, path)
	harness.Must(t, err)
	harness.Must(t, os.Symlink(path, filepath.Join(root, "link.db")))
	for name, words := range map[string]string{path: "outside the files root", relative: "outside the files root", "link.db": "escapes", "absent.db": "no such file"} {
		failsForGood(t, reach(t, sqldb.NewPool(nil), root, "sqlite:"+name), words)
	}
	connect(t, "sqlite:"+filepath.Join(root, "in", "a.db")).exec("CREATE TABLE t (id int)")
	harness.Must(t, reach(t, sqldb.NewPool(nil), root, "sqlite:in/a.db"))
}
