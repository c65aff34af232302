package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/gridnode/gridnode/test/harness"
)

const ordersPipeline = `name: orders
source:
  file: {path: %q}
schema:
  id: int
  customer_id: int
  email: string
  country: string
  status: string
  quantity: int
  unit_price: decimal
  currency: string
  created_at: timestamp
  note: string
steps:
  - validate: {name: positive_quantity, rule: quantity > 0}
  - validate: {name: price_not_negative, rule: unit_price >= 0}
  - validate: {name: email_has_at, rule: email contains "@"}
  - set: {total: quantity * unit_price, email: lower(email)}
targets:
  - file: {path: out.jsonl}
`

const ordersQuery = `SET threads = %d;
COPY (
  SELECT * REPLACE (lower(email) AS email), quantity * unit_price AS total
  FROM %s
  WHERE quantity > 0 AND unit_price >= 0 AND contains(email, '@')
) TO '%s' (%s)`

const duckColumns = `columns = {id: 'BIGINT', customer_id: 'BIGINT', email: 'VARCHAR', country: 'VARCHAR',
    status: 'VARCHAR', quantity: 'INTEGER', unit_price: 'DECIMAL(8,2)', currency: 'VARCHAR',
    created_at: 'TIMESTAMP', note: 'VARCHAR'}`

// duckFormats says how DuckDB reads and writes a format. It takes the compression from the file's name.
var duckFormats = map[string]struct{ read, write string }{
	"csv":     {`read_csv('%s', auto_detect = false, header = true, delim = ',', quote = '"', escape = '"', ` + duckColumns + `)`, "FORMAT csv"},
	"jsonl":   {`read_json('%s', format = 'newline_delimited', ` + duckColumns + `)`, "FORMAT json"},
	"json":    {`read_json('%s', format = 'array', ` + duckColumns + `)`, "FORMAT json, ARRAY true"},
	"parquet": {`read_parquet('%s')`, "FORMAT parquet"},
}

// formatOf leaves out the compression.
func formatOf(path string) string { return strings.Split(filepath.Base(path), ".")[1] }

func duckOrders(s *scope, input, output string) *exec.Cmd {
	reader := fmt.Sprintf(duckFormats[formatOf(input)].read, input)
	query := fmt.Sprintf(ordersQuery, runtime.NumCPU(), reader, output, duckFormats[formatOf(output)].write)
	return exec.Command(harness.Tool(s, "duckdb", "duckdb-cli"), "-no-init", "-c", query)
}

func ordersFrom(format string) func(*scope, *table) {
	return func(s *scope, results *table) {
		input := filepath.Join(s.TempDir(), "orders."+format)
		want, err := writeOrders(input, *rows)
		harness.Must(s, err)

		all := inTurn(s, *runs,
			contender{name: "gridnode", measure: func(s *scope) figures {
				dir := s.TempDir()
				harness.Must(s, os.WriteFile(filepath.Join(dir, "orders.yaml"), fmt.Appendf(nil, ordersPipeline, input), 0o644))
				return convertOrders(s, harness.Command(harness.Gridnode(s), "run", "orders.yaml"), dir, want)
			}},
			contender{name: "DuckDB", isPeer: true, measure: func(s *scope) figures {
				return convertOrders(s, duckOrders(s, input, "out.jsonl"), s.TempDir(), want)
			}},
		)
		results.compare("orders, "+format+" to jsonl", measure{figure: rate, unit: "rows/s"}, all[0], all[1:]...).aim(1)
		results.compare("orders, "+format+" to jsonl, memory", measure{memory, "MiB", true}, all[0], all[1:]...).aim(2)
	}
}

// convertOrders times a command from start to exit, and checks what it wrote.
func convertOrders(s *scope, cmd *exec.Cmd, dir string, want digest) figures {
	measured := timeCommand(s, cmd, dir, *rows)
	checkOrders(s, dir, want)
	return measured
}

func timeCommand(s *scope, cmd *exec.Cmd, dir string, count int) figures {
	cmd.Dir = dir
	logPath := filepath.Join(dir, "log")
	harness.ShowLogOnFailure(s, cmd.Path, logPath)
	sample := time.NewTicker(10 * time.Millisecond)
	defer sample.Stop()

	start := time.Now()
	process := harness.SpawnLogged(s, cmd, logPath)
	var peak int64
	for process.Running() {
		select {
		case <-process.Exited():
		case <-sample.C:
			if usage, err := process.Usage(); err == nil {
				peak = usage.PeakMemory
			}
		}
	}
	elapsed := time.Since(start)

	if code := process.Wait(); code != 0 {
		s.Fatalf("%s exited with code %d", cmd.Path, code)
	}
	return figures{rate: float64(count) / elapsed.Seconds(), memory: float64(peak) / mib}
}

func checkOrders(s *scope, dir string, want digest) {
	got, err := digestOutput(filepath.Join(dir, "out.jsonl"))
	harness.Must(s, err)
	if got != want {
		s.Fatalf("the output is %+v, want %+v", got, want)
	}
}
