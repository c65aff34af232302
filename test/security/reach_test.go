package security

import (
	"database/sql"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	_ "github.com/ncruces/go-sqlite3/driver"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/test/harness"
)

const (
	fromFile = "source: {file: {path: in.csv}}\n"
	toFile   = "\ntargets: [{file: {path: out.jsonl}}]\n"
)

func makeSQLite(t *testing.T, path string) {
	db, err := sql.Open("sqlite3", path)
	harness.Must(t, err)
	defer db.Close()
	_, err = db.Exec("CREATE TABLE t (id INTEGER PRIMARY KEY); INSERT INTO t VALUES (1)")
	harness.Must(t, err)
}

func TestPipelinesStayInsideTheFilesRoot(t *testing.T) {
	t.Parallel()
	s, outside := start(t), t.TempDir()
	write(t, s.root, "in.csv", "id\n1\n")
	makeSQLite(t, filepath.Join(s.root, "in.db"))
	write(t, outside, "private.csv", "id\n1\n")
	makeSQLite(t, filepath.Join(outside, "private.db"))
	harness.Must(t, os.Symlink(outside, filepath.Join(s.root, "link")))
	harness.Must(t, os.Symlink(filepath.Join(outside, "new.db"), filepath.Join(s.root, "dangling.db")))
	up, err := filepath.Rel(s.root, outside)
	harness.Must(t, err)
	fill := strings.NewReplacer("UP", up, "OUT", outside)
	source := func(keys string) string { return "source: {" + keys + "}" + toFile }
	target := func(keys string) string { return fromFile + "targets: [{" + keys + "}]" }
	const root, escapes = "outside the files root", "escapes"

	wantEnd(t, "a file inside", s.run("file", fromFile+toFile, nil), "succeeded", "")
	wantEnd(t, "a database inside", s.run("db", source(`sql: {url: "sqlite:in.db", table: t}`), nil), "succeeded", "")
	for i, c := range [][2]string{
		{source(`file: {path: UP/private.csv}`), root},
		{source(`file: {path: OUT/private.csv}`), root},
		{source(`file: {path: link/private.csv}`), escapes},
		{source(`file: {path: "UP/*.csv"}`), root},
		{source(`file: {path: "l*/p*.csv"}`), escapes},
		{"params: {p: {default: UP}}\n" + source(`file: {path: "${params.p}/private.csv"}`), "one name"},
		{fromFile + "steps: [{lookup: {file: UP/private.csv, key: [id], as: row}}]" + toFile, root},
		{fromFile + "steps: [{lookup: {file: link/private.csv, key: [id], as: row}}]" + toFile, escapes},
		{target(`file: {path: UP/new.csv}`), root},
		{target(`file: {path: link/new.csv}`), escapes},
		{source(`sql: {url: "sqlite:UP/private.db", table: t}`), root},
		{source(`sql: {url: "sqlite:link/private.db", table: t}`), escapes},
		{source(`sql: {url: "sqlite:file:OUT/private.db?mode=ro", table: t}`), "no parameters"},
		{source(`sql: {url: "sqlite:in.db", query: "ATTACH 'OUT/private.db' AS p"}`), "attached databases"},
		{source(`sql: {url: "sqlite:in.db", query: "VACUUM INTO 'OUT/new.db'"}`), "cannot VACUUM"},
		{target(`sql: {url: "sqlite:dangling.db", table: t}`), escapes},
		{source(`sql: {url: "postgres://u@` + s.HTTP + `/d?sslkey=OUT/private.csv", table: t}`), root},
		{source(`sql: {url: "postgres://u@` + s.HTTP + `/d?passfile=OUT/private.csv", table: t}`), "does not take passfile"},
		{source(`sql: {url: "postgres://u@` + s.HTTP + `/d?service=x", table: t}`), "does not take service"},
		{source(`sql: {url: "postgres://u@/d?host=OUT", table: t}`), "Unix socket"},
		{source(`sql: {url: "mysql://u@` + s.HTTP + `/d?socket=OUT/s", table: t}`), "Unix socket"},
		{source(`sql: {url: "mysql://u@` + s.HTTP + `/d?allowAllFiles=true", table: t}`), `not "allowAllFiles"`},
		{source(`sql: {url: "mysql://u@` + s.HTTP + `/d?ssl-ca=OUT/private.csv", table: t}`), root},
		{source(`sql: {url: "sqlserver://u@` + s.HTTP + `?certificate=OUT/private.csv", table: t}`), root},
	} {
		feed := s.run(fmt.Sprint("p", i), fill.Replace(c[0]), nil)
		if wantEnd(t, c[0], feed, "failed", c[1]); feed.ID == "" {
			t.Errorf("%s did not run: %s", c[0], errorOf(feed))
		}
	}
	if entries, err := os.ReadDir(outside); err != nil || len(entries) != 2 {
		t.Errorf("the folder outside has %v: %v", entries, err)
	}
}

func TestNoConnectorDialsADeniedAddress(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	harness.Must(t, err)
	defer listener.Close()
	go func() {
		if conn, err := listener.Accept(); err == nil {
			t.Error("the denied server was reached")
			conn.Close()
		}
	}()
	allowed := serveAt(t, "127.0.0.2:0", redirectTo("http://"+listener.Addr().String()))
	s := start(t, "--egress-deny", "127.0.0.1,::1")
	write(t, s.root, "in.csv", "id\n1\n")
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	fill := strings.NewReplacer("DENIED", "localhost:"+port, "ALLOWED", allowed)
	var definitions []string
	for _, keys := range []string{
		`http: {url: "http://DENIED/"}`,
		`http: {url: "ALLOWED/"}`,
		`http: {url: "ALLOWED/", auth: {oauth2: {token_url: "http://DENIED/", client_id: a, client_secret: b}}}`,
		`file: {path: "http://DENIED/a.csv"}`,
		`file: {path: "s3://bucket/a.csv", auth: {s3: {endpoint: "http://DENIED", region: r}}}`,
		`file: {path: "sftp://u@DENIED/a.csv", auth: {sftp: {password: password}}}`,
		`sql: {url: "postgres://u@DENIED/d", table: t}`,
		`sql: {url: "mysql://u@DENIED/d", table: t}`,
		`sql: {url: "sqlserver://u@DENIED", table: t}`,
	} {
		definitions = append(definitions, "source: {"+keys+"}"+toFile)
	}
	definitions = append(definitions, fromFile+`targets: [{http: {url: "http://DENIED/"}}]`, fromFile+`targets: [{sql: {url: "postgres://u@DENIED/d", table: t}}]`)
	for i, definition := range definitions {
		wantEnd(t, definition, s.run(fmt.Sprint("p", i), fill.Replace(definition), nil), "failed", "--egress-deny")
	}
	job := s.httpJob(fill.Replace(`{"url":"http://DENIED/"}`))
	wantEnd(t, "a job", api.Feed{State: job.State, Error: new(string(job.Error))}, "failed", "--egress-deny")
}
