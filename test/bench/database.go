package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/gridnode/gridnode/connect/sqldb"
	"github.com/gridnode/gridnode/test/databases"
	"github.com/gridnode/gridnode/test/harness"
)

const ordersTable = `(id bigint PRIMARY KEY, customer_id bigint, email text, country text, status text,
	quantity int, unit_price numeric(8,2), currency text, created_at timestamptz, note text)`

// warehouse is a PostgreSQL server with default settings whose table `orders` holds the rows of a CSV file.
type warehouse struct {
	url, input string
	db         *sqldb.DB
}

func newWarehouse(s *scope) *warehouse {
	w := &warehouse{url: databases.StartPostgres(s) + "postgres", input: filepath.Join(s.TempDir(), "orders.csv")}
	w.db = databases.Open(s, w.url)
	_, err := writeOrders(w.input, *rows)
	harness.Must(s, err)
	timeCommand(s, w.psql("CREATE TABLE orders "+ordersTable, copyIn("orders", w.input), "VACUUM ANALYZE orders"), s.TempDir(), *rows)
	return w
}

func copyIn(table, path string) string {
	return fmt.Sprintf(`\copy %s FROM '%s' CSV HEADER`, table, path)
}

func (w *warehouse) psql(commands ...string) *exec.Cmd {
	args := []string{"--no-psqlrc", "--set=ON_ERROR_STOP=1", w.url}
	for _, command := range commands {
		args = append(args, "--command", command)
	}
	return exec.Command("psql", args...)
}

func (w *warehouse) gridnode(s *scope, source, target string) *exec.Cmd {
	path := filepath.Join(s.TempDir(), "database.yaml")
	harness.Must(s, os.WriteFile(path, fmt.Appendf(nil, "name: database\nsource: {%s}\ntargets: [{%s}]\n", source, target), 0o644))
	return harness.Command(harness.Gridnode(s), "run", path)
}

// load times a command that fills an empty table `loaded`, and compares that with the orders.
func (w *warehouse) load(s *scope, cmd *exec.Cmd) figures {
	for _, statement := range []string{"DROP TABLE IF EXISTS loaded", "CREATE TABLE loaded " + ordersTable, "CHECKPOINT"} {
		_, err := w.db.Conns.Exec(statement)
		harness.Must(s, err)
	}
	measured := timeCommand(s, cmd, s.TempDir(), *rows)
	var equal int
	harness.Must(s, w.db.Conns.Get(&equal, "SELECT count(*) FROM orders o JOIN loaded l USING (id) WHERE record_eq(o, l)"))
	if equal != *rows {
		s.Fatalf("%s brought %d of %d rows unchanged", cmd.Path, equal, *rows)
	}
	return measured
}

func databaseIn(mode string) func(*scope, *table) {
	return func(s *scope, results *table) {
		w := newWarehouse(s)
		commands := []string{copyIn("loaded", w.input)}
		if mode == "upsert" {
			columns := orderColumns[1:]
			commands = []string{"CREATE TEMPORARY TABLE incoming (LIKE loaded)", copyIn("incoming", w.input), fmt.Sprintf(
				"INSERT INTO loaded SELECT * FROM incoming ON CONFLICT (id) DO UPDATE SET (%s) = (excluded.%s)",
				strings.Join(columns, ", "), strings.Join(columns, ", excluded."))}
		}
		all := inTurn(s, *runs,
			contender{name: "gridnode", measure: func(s *scope) figures {
				return w.load(s, w.gridnode(s, fmt.Sprintf("file: {path: %q}", w.input), fmt.Sprintf("sql: {url: %q, table: loaded, key: id, mode: %s}", w.url, mode)))
			}},
			contender{name: "psql", isPeer: true, measure: func(s *scope) figures { return w.load(s, w.psql(commands...)) }},
		)
		results.compare("database, "+mode, measure{figure: rate, unit: "rows/s"}, all[0], all[1:]...).aim(0.85)
	}
}

func databaseOut(s *scope, results *table) {
	w := newWarehouse(s)
	unload := func(command func(s *scope, output string) *exec.Cmd) func(*scope) figures {
		return func(s *scope) figures {
			output := filepath.Join(s.TempDir(), "out.csv")
			measured := timeCommand(s, command(s, output), s.TempDir(), *rows)
			w.load(s, w.psql(copyIn("loaded", output)))
			return measured
		}
	}
	all := inTurn(s, *runs,
		contender{name: "gridnode", measure: unload(func(s *scope, output string) *exec.Cmd {
			return w.gridnode(s, fmt.Sprintf("sql: {url: %q, table: orders}", w.url), fmt.Sprintf("file: {path: %q}", output))
		})},
		contender{name: "psql", isPeer: true, measure: unload(func(_ *scope, output string) *exec.Cmd {
			return w.psql(fmt.Sprintf(`\copy orders TO '%s' CSV HEADER`, output))
		})},
	)
	results.compare("database, out", measure{figure: rate, unit: "rows/s"}, all[0], all[1:]...).aim(0.85)
}
