package query_test

import (
	"testing"

	"github.com/gridnode/gridnode/grid"
	"github.com/gridnode/gridnode/pipeline/record"
	"github.com/gridnode/gridnode/query"
)

func TestAnArgumentOfTextIsANumberBesideOne(t *testing.T) {
	c := start(t, 1, query.Config{})
	c.create("t", "id int, price decimal, code string", "id", "global")
	c.run(0, "INSERT INTO t VALUES (1, 1.50, '02a'), (2, 10.25, '2')")
	for _, test := range []struct{ sql, arg, want string }{
		{"SELECT count(*) FROM t HAVING count(*) > ?", "1", "2"},
		{"SELECT id FROM t WHERE ? < price * 2", "3.5", "2"},
		{"SELECT id FROM t WHERE length(code) BETWEEN 0 AND ?", "2", "2"},
		{"SELECT id FROM t WHERE id + 1 IN (?, 9)", "2", "1"},
		{"SELECT id FROM t WHERE id + 1 IS ?", "2", "1"},
		{"SELECT max(price, ?1), nullif(id, ?1) FROM t ORDER BY id", "2", "2,1; 10.25,NULL"},
		{"SELECT id FROM t WHERE substr(code, 1, 2) = ?", "02", "1"},
		{"SELECT id FROM t WHERE substr(code, 1, 2) IN (?)", "02", "1"},
	} {
		if got := c.run(0, test.sql, record.String(test.arg)).String(); got != test.want {
			t.Errorf("%s with %s gives %q, want %q", test.sql, test.arg, got, test.want)
		}
	}
}

func TestValuesKeepTheirTypeThroughFunctions(t *testing.T) {
	c := start(t, 1, query.Config{})
	c.create("t", "id int, price decimal, day date, data bytes", "id", "")
	c.run(0, "INSERT INTO t VALUES (1, 1.50, '2027-01-02', x'0102')")
	c.expect("SELECT iif(id, price) > 10, iif(0, 1, id, price, 3) > 10, iif(0, price), likely(price) > 10, likelihood(price, 0.5) > 10 FROM t", "0,0,NULL,0,0")
	c.expect("SELECT json_array(coalesce(price, 0), iif(id, 0, price)) FROM t", "[1.50,0]")
	// Without its type, a client would take the base64 for the value.
	for i, kind := range c.run(0, "SELECT substr(data, 1, 1), unhex('ff'), zeroblob(id), randomblob(1), jsonb('1') FROM t").Types {
		if kind != "bytes" {
			t.Errorf("column %d is of type %q", i+1, kind)
		}
	}
	c.refused("SELECT id FROM t WHERE day > unixepoch() - 3600", grid.ErrInvalid, "cannot be compared with the number")
	c.refused("SELECT id FROM t WHERE day <> ''", grid.ErrInvalid, "IS NULL")
}

func TestPartitionKeysMayBeEqualThroughAnotherTable(t *testing.T) {
	c := start(t, 1, query.Config{})
	c.numbers(3)
	for _, name := range []string{"a", "b", "c"} {
		c.create(name, "id int, other int", "id", "")
		for id := range int64(4) {
			if name != "b" || id != 1 {
				c.run(0, "INSERT INTO "+name+" VALUES (?, 2)", record.Int(id))
			}
		}
	}
	c.expect("SELECT a.id, b.id FROM n JOIN a ON a.id = n JOIN b ON b.id = n ORDER BY 1", "0,0; 2,2")
	c.expect("SELECT a.id, b.id FROM n JOIN a ON a.id = n LEFT JOIN b ON b.id = n ORDER BY 1", "0,0; 1,NULL; 2,2")
	c.expect("SELECT a.id, c.id FROM a, c, b WHERE a.id = b.id AND b.id = c.id ORDER BY 1", "0,0; 2,2; 3,3")
	c.expect("SELECT a.id, b.id FROM a JOIN b ON b.id = a.other WHERE a.id = a.other", "2,2")
	c.refused("SELECT 1 FROM a LEFT JOIN n ON n = a.other JOIN b ON b.id = n", grid.ErrInvalid, "equal partition keys")
	c.refused("SELECT 1 FROM a LEFT JOIN b ON b.other = a.other WHERE b.other = a.id", grid.ErrInvalid, "equal partition keys")
}

func TestColumnsThatAGroupedKeyDeterminesMayBeSelected(t *testing.T) {
	c := start(t, 1, query.Config{})
	c.numbers(3)
	c.create("t", "id int, name string", "id", "")
	c.run(0, "INSERT INTO t VALUES (1, 'one')")
	c.run(0, "INSERT INTO t VALUES (2, 'two')")
	c.expect("SELECT upper(name), count(*) FROM t JOIN n ON n <= id GROUP BY id HAVING name > 'a' ORDER BY name DESC", "TWO,3; ONE,2")
	c.refused("SELECT n, count(*) FROM t JOIN n ON n <= id GROUP BY id", grid.ErrInvalid, "must be in the GROUP BY")
}
