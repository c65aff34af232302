package test

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/client"
	"github.com/gridnode/gridnode/client/sqldriver"
	"github.com/gridnode/gridnode/partition"
	"github.com/gridnode/gridnode/test/harness"
)

func putTable(t *testing.T, c *client.Client, name, definition string) {
	t.Helper()
	var table api.TableRequest
	harness.Must(t, json.Unmarshal([]byte(definition), &table))
	_, err := c.PutTable(t.Context(), name, table)
	harness.Must(t, err)
}

func TestAQueryByKeyReadsOnePartitionInOneHop(t *testing.T) {
	cluster := harness.Start(t, 3, "--partitions", "8")
	view := cluster.View()
	c, hosts := connectTraced(t, cluster.Any().URL())
	putTable(t, c, "squares", `{"schema": {"n": "int", "square": "int"}, "key": ["n"]}`)
	db := sqldriver.OpenDB(c)
	defer db.Close()
	const keys = 30
	for n := range keys {
		_, err := db.Exec("INSERT INTO squares VALUES (?, ?)", n, n*n)
		harness.Must(t, err)
	}
	harness.Eventually(t, "every query to go straight to its owner", func() error {
		for n := range keys {
			hosts()
			key := fmt.Sprint(n)
			rows, err := c.Query(t.Context(), api.QueryRequest{SQL: "SELECT square FROM squares WHERE n = ?", Args: []json.RawMessage{[]byte(key)}})
			harness.Must(t, err)
			if !rows.Next() || string(rows.Row()[0]) != fmt.Sprint(n*n) || rows.Next() || rows.Err() != nil || rows.End().Partitions != 1 {
				t.Fatalf("key %d gave %s, %+v and %v", n, rows.Row(), rows.End(), rows.Err())
			}
			owner := cluster.Node(view.Partitions[partition.Of(key, len(view.Partitions))].Owner)
			if got := hosts(); len(got) != 1 || got[0] != owner.HTTP {
				return fmt.Errorf("key %d went to %v, and its owner is at %s", n, got, owner.HTTP)
			}
			// The node that was asked must be the one that holds the row, by the server's own account.
			if plan := explain(t, db, "SELECT square FROM squares WHERE n = "+key); !strings.Contains(plan, owner.Name) {
				t.Fatalf("key %d went to %s, and the plan is %s", n, owner.Name, plan)
			}
		}
		return nil
	})
}

func explain(t *testing.T, db *sql.DB, query string) (plan string) {
	rows, err := sqlx.NewDb(db, sqldriver.Name).Queryx("EXPLAIN " + query)
	harness.Must(t, err)
	defer rows.Close()
	for rows.Next() {
		row, err := rows.SliceScan()
		harness.Must(t, err)
		plan += fmt.Sprintln(row...)
	}
	harness.Must(t, rows.Err())
	return plan
}

type entry struct {
	Account string
	Line    int64
	Amount  string
	Rate    float64
	Booked  bool
	Day     time.Time
	At      time.Time
	Receipt []byte
	Note    sql.NullString
}

func TestSqlxWorksUnchanged(t *testing.T) {
	cluster := harness.Start(t, 3, "--partitions", "8")
	c := client.New(cluster.Any().URL())
	defer c.Close()
	putTable(t, c, "entries", `{"key": ["account", "line"], "partition_by": ["account"], "schema": {"account": "string", "line": "int",
		"amount": "decimal", "rate": "float", "booked": "bool", "day": "date", "at": "timestamp", "receipt": "bytes", "note": "string"}}`)
	db, err := sqlx.Connect("gridnode", cluster.Any().URL())
	harness.Must(t, err)
	defer db.Close()

	day := time.Date(2030, 1, 31, 0, 0, 0, 0, time.UTC)
	want := []entry{
		{"o'neil; --?", 1, "12345678901234567890.10", 0.1, true, day, day.Add(90*time.Minute + time.Microsecond), []byte{0, 255}, sql.NullString{}},
		{"o'neil; --?", 1 << 60, "0.20", 2, false, day, day, nil, sql.NullString{String: "é", Valid: true}},
	}
	result, err := db.NamedExec("INSERT INTO entries (account, line, amount, rate, booked, day, at, receipt, note) "+
		"VALUES (:account, :line, :amount, :rate, :booked, :day, :at, :receipt, :note)", want)
	harness.Must(t, err)
	var got []entry
	harness.Must(t, db.Select(&got, "SELECT * FROM entries ORDER BY line"))
	if changed, _ := result.RowsAffected(); changed != 2 || !reflect.DeepEqual(got, want) {
		t.Fatalf("%d rows changed; read\n%+v, want\n%+v", changed, got, want)
	}
	total := func(want string) {
		t.Helper()
		var sum string
		query, args, err := sqlx.In("SELECT sum(amount) FROM entries WHERE booked IN (?)", []bool{true, false})
		harness.Must(t, err)
		if harness.Must(t, db.Get(&sum, db.Rebind(query), args...)); sum != want {
			t.Fatalf("the sum is %s, want %s", sum, want)
		}
	}
	total("12345678901234567890.30")

	var latest time.Time
	harness.Must(t, db.Get(&latest, "SELECT max(at) FROM entries WHERE rate < ? AND at > ?", 0.5, day))
	if !latest.Equal(want[0].At) {
		t.Fatalf("the latest is %v", latest)
	}

	rows, err := db.Query("SELECT amount, at FROM entries")
	harness.Must(t, err)
	types, err := rows.ColumnTypes()
	harness.Must(t, err)
	harness.Must(t, rows.Err())
	harness.Must(t, rows.Close())
	if types[0].DatabaseTypeName() != "DECIMAL" || types[1].ScanType() != reflect.TypeFor[sql.NullTime]() {
		t.Fatalf("the types are %+v and %+v", types[0], types[1])
	}

	book := func(second string) *sqlx.Tx {
		tx := db.MustBegin()
		tx.MustExec("INSERT INTO entries (account, line, amount, booked, note) VALUES (?, 1, ?, true, 'why?'); -- or?", "a", json.Number("1.25"))
		tx.MustExec("INSERT INTO entries (account, line, amount, booked) VALUES (?2, 2, ?1, true)", "2.25", second)
		return tx
	}
	other := codeIn("b", (partition.Of("a", partition.Default)+1)%partition.Default)
	if err := book(other).Commit(); err == nil || !strings.Contains(err.Error(), "partition") {
		t.Fatalf("a transaction over two partitions gave %v", err)
	}
	tx := book("a")
	if _, err := tx.Exec("DELETE FROM entries WHERE account = ? AND line = ?", "a"); err == nil {
		t.Fatal("a statement with too few arguments was taken")
	}
	if err := tx.Get(new(int), "SELECT count(*) FROM entries"); err == nil {
		t.Fatal("a transaction read what its writes have not yet changed")
	}
	harness.Must(t, tx.Rollback())
	total("12345678901234567890.30")
	harness.Must(t, book("a").Commit())
	total("12345678901234567893.80")
}
