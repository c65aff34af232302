package databases

import (
	"context"
	"database/sql"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/gridnode/gridnode/connect/sqldb"
	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/pipeline/record"
	"github.com/gridnode/gridnode/sources/sourcetest"
	sqlsource "github.com/gridnode/gridnode/sources/sql"
	sqltarget "github.com/gridnode/gridnode/targets/sql"
	"github.com/gridnode/gridnode/targets/targettest"
	"github.com/gridnode/gridnode/test/harness"
)

// lasting is a harness.T for what all tests share.
type lasting struct {
	harness.T
	mu       sync.Mutex
	cleanups []func()
}

func (l *lasting) Helper()                           {}
func (l *lasting) Context() context.Context          { return context.Background() }
func (l *lasting) Fatalf(format string, args ...any) { log.Panicf(format, args...) }

func (l *lasting) Cleanup(f func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cleanups = append(l.cleanups, f)
}

var (
	allTests = &lasting{}
	servers  = map[string]func() string{
		"postgres": sync.OnceValue(func() string { return StartPostgres(allTests, "fsync=off", "max_connections=200") }),
		"mariadb": sync.OnceValue(func() string {
			if url := os.Getenv("TEST_MYSQL_URL"); url != "" {
				return url
			}
			return StartMariaDB(allTests)
		}),
	}
	names atomic.Int64
)

func TestMain(m *testing.M) {
	code := m.Run()
	for _, cleanup := range slices.Backward(allTests.cleanups) {
		cleanup()
	}
	harness.RemovePrograms()
	os.Exit(code)
}

// database is an empty database of one test's own.
type database struct {
	*sqldb.DB
	t    *testing.T
	url  string
	pool *sqldb.Pool
}

func newDatabase(t *testing.T, kind string) *database {
	url := "sqlite:" + filepath.Join(t.TempDir(), "a b.db")
	if kind != "sqlite" {
		server, name := servers[kind](), fmt.Sprintf("db%d_%d", os.Getpid(), names.Add(1))
		first := map[string]string{"postgres": "postgres", "mariadb": "mysql"}[kind]
		if url = server + name; kind == "postgres" { // a schema is far quicker to make than a database
			url = server + first + "?search_path=" + name
		}
		admin := Open(t, server+first)
		_, err := admin.Conns.Exec("CREATE SCHEMA " + name)
		harness.Must(t, err)
		admin.Conns.Close()
	}
	return connect(t, url)
}

func connect(t *testing.T, url string) *database {
	d := &database{DB: Open(t, url), t: t, url: url, pool: sqldb.NewPool(nil)}
	t.Cleanup(d.pool.Close)
	return d
}

// on runs a test on each kind of database, or on those given.
func on(t *testing.T, test func(*testing.T, *database), kinds ...string) {
	if kinds == nil {
		kinds = []string{"postgres", "mariadb", "sqlite"}
	}
	for _, kind := range kinds {
		t.Run(kind, func(t *testing.T) { test(t, newDatabase(t, kind)) })
	}
}

// in returns the database for use in a subtest.
func (d database) in(t *testing.T) *database {
	d.t = t
	return &d
}

// pick chooses by dialect.
func (d *database) pick(postgres, mysql, sqlite string) string {
	return map[*sqldb.Dialect]string{sqldb.Postgres: postgres, sqldb.MySQL: mysql, sqldb.SQLite: sqlite}[d.Dialect]
}

func (d *database) exec(statements ...string) {
	d.t.Helper()
	for _, statement := range statements {
		if _, err := d.Conns.Exec(statement); err != nil {
			d.t.Fatalf("%.200s: %v", statement, err)
		}
	}
}

func (d *database) query(query string) (columns []string, table [][]sql.NullString) {
	d.t.Helper()
	rows, err := d.Conns.Query(query)
	harness.Must(d.t, err)
	defer rows.Close()
	columns, err = rows.Columns()
	harness.Must(d.t, err)
	for rows.Next() {
		cells, pointers := make([]sql.NullString, len(columns)), make([]any, len(columns))
		for i := range cells {
			pointers[i] = &cells[i]
		}
		harness.Must(d.t, rows.Scan(pointers...))
		table = append(table, cells)
	}
	harness.Must(d.t, rows.Err())
	return columns, table
}

// text gives a result with | between cells and a space between rows.
func (d *database) text(query string) string {
	d.t.Helper()
	_, table := d.query(query)
	var lines []string
	for _, row := range table {
		var cells []string
		for _, cell := range row {
			if !cell.Valid {
				cell.String = "NULL"
			}
			cells = append(cells, cell.String)
		}
		lines = append(lines, strings.Join(cells, "|"))
	}
	return strings.Join(lines, " ")
}

func (d *database) expect(query, want string) {
	d.t.Helper()
	if got := d.text(query); got != want {
		d.t.Fatalf("%s gave\n%.500s, not\n%.500s", query, got, want)
	}
}

func (d *database) stagingTables() []string {
	return strings.Fields(d.text(d.pick(
		"SELECT tablename FROM pg_tables WHERE schemaname = current_schema() AND tablename",
		"SELECT table_name FROM information_schema.tables WHERE table_schema = database() AND table_name",
		"SELECT name FROM sqlite_schema WHERE type = 'table' AND name") + " LIKE 'gridnode_stage%'"))
}

// yaml is a source or target in this database.
func (d *database) yaml(keys string) string { return fmt.Sprintf("sql: {url: %q, %s}", d.url, keys) }

func (d *database) source(keys string) pipeline.Source {
	d.t.Helper()
	return sourcetest.Source(d.t, sqlsource.Connector(d.pool), d.yaml(keys))
}

func (d *database) target(keys string) pipeline.Target {
	d.t.Helper()
	return targettest.Target(d.t, sqltarget.Connector(d.pool), d.yaml(keys))
}

// read returns a source's records as JSON, with a new reader for each page.
func (d *database) read(keys string) []string {
	d.t.Helper()
	pages, err := sourcetest.ReadReopening(d.t.Context(), d.source(keys), sourcetest.Env(), nil)
	harness.Must(d.t, err)
	return pages.Records()
}

func newEnv() pipeline.Env {
	env := sourcetest.Env()
	env.FeedID, env.Term = fmt.Sprint(names.Add(1)), 1
	return env
}

// deliver runs a whole feed of blocks, a delivery each, into a target.
func (d *database) deliver(keys string, blocks ...*record.Block) (violations []pipeline.Violation, err error) {
	target, env, ctx := d.target(keys), newEnv(), d.t.Context()
	var state pipeline.State
	for i, b := range blocks {
		data, unfit := target.Encode(nil, b)
		for _, r := range unfit {
			violations = append(violations, pipeline.Violation{Field: r.Field, Message: r.Message})
		}
		var refused []pipeline.Violation
		delivery := pipeline.Delivery{Blocks: []pipeline.Encoded{{Seq: uint64(i + 1), Records: len(b.Records) - len(unfit), Data: data}}}
		if state, refused, err = target.Write(ctx, env, delivery, state); err != nil {
			return nil, err
		}
		violations = append(violations, refused...)
	}
	if state, err = target.Seal(ctx, env, state); err != nil {
		return nil, err
	}
	return violations, target.Finish(ctx, env, state)
}

// write is deliver for blocks that must all be taken.
func (d *database) write(keys string, blocks ...*record.Block) {
	d.t.Helper()
	if violations, err := d.deliver(keys, blocks...); err != nil || violations != nil {
		d.t.Fatalf("error %v, violations %+v", err, violations[:min(len(violations), 3)])
	}
}

// block holds JSON objects.
func block(objects ...string) *record.Block {
	b := &record.Block{}
	for i, object := range objects {
		if err := b.AddJSON([]byte(object), int64(i+1)); err != nil {
			panic(err)
		}
	}
	return b
}

// blockOf holds a source's first page, with its types.
func (d *database) blockOf(keys string) *record.Block {
	d.t.Helper()
	reader, err := d.source(keys).Open(d.t.Context(), sourcetest.Env(), nil)
	harness.Must(d.t, err)
	defer reader.Close()
	b := &record.Block{}
	_, err = reader.Page(d.t.Context(), func(c pipeline.Chunk) error { return c.Parse(b) })
	harness.Must(d.t, err)
	return b
}

func series(n int, each func(i int) string) []string {
	items := make([]string, n)
	for i := range items {
		items[i] = each(i + 1)
	}
	return items
}

func same(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("got\n%.900s, not\n%.900s", fmt.Sprint(got), fmt.Sprint(want))
	}
}

func failsForGood(t *testing.T, err error, words string) {
	t.Helper()
	if !pipeline.IsPermanent(err) || !strings.Contains(err.Error(), words) {
		t.Fatalf("got %v, want a permanent error with %q", err, words)
	}
}
