package databases

import (
	"fmt"
	"strings"
	"testing"
)

// sizes are a batch that PostgreSQL gets as INSERT, and one that it gets as COPY.
var sizes = []int{3, 1000}

func TestValuesCrossBetweenDatabasesUnchanged(t *testing.T) {
	const digits = "1234567890123456789012345678.0123456789"
	on(t, func(t *testing.T, from *database) {
		from.exec("CREATE TABLE t (id int NOT NULL PRIMARY KEY, "+from.pick(
			"exact numeric(38,10), big numeric, data bytea, note text, day date, wall timestamp, f float8)",
			"exact decimal(38,10), big bigint unsigned, data blob, note text, day date, wall datetime(6), f double)",
			"exact decimal_text, big decimal_text, data blob, note text, day date, wall datetime, f real)"),
			fmt.Sprintf("INSERT INTO t VALUES (1, '%s', '18446744073709551615', %s, '2027-01-05T10:00:00Z', '2027-01-05', '2027-01-05 10:00:00.123456', 0.1)",
				digits, from.pick(`'\x00ff5c'`, "x'00ff5c'", "x'00ff5c'")),
			fmt.Sprintf("INSERT INTO t (id, data, note) VALUES (2, %s, ''), (3, NULL, NULL)", from.pick("''", "''", "x''")))
		want := []string{
			`{"id":1,"exact":` + digits + `,"big":18446744073709551615,"data":"AP9c","note":"2027-01-05T10:00:00Z","day":"2027-01-05","wall":"2027-01-05T10:00:00.123456Z","f":0.1}`,
			`{"id":2,"exact":null,"big":null,"data":"","note":"","day":null,"wall":null,"f":null}`,
			`{"id":3,"exact":null,"big":null,"data":null,"note":null,"day":null,"wall":null,"f":null}`,
		}
		same(t, from.read("table: t"), want...)
		on(t, func(t *testing.T, to *database) {
			// The nulls come first, so the columns are made before any value is seen.
			nulls := from.blockOf("table: t")
			nulls.Records = nulls.Records[2:]
			to.write("table: t, key: id", nulls)
			to.write("table: u, key: id", from.blockOf("table: t"))
			same(t, to.read("table: u"), want...)
			to.write("table: t, key: id", from.blockOf("table: t"))
			same(t, to.read("query: 'SELECT data, day, wall, f FROM t ORDER BY id'"), to.read("query: 'SELECT data, day, wall, f FROM u ORDER BY id'")...)
			to.expect("SELECT count(*) FROM t JOIN u ON t.exact = u.exact AND t.big = u.big", "1")
		})
	})
}

func TestPostgresTypesSurviveACopy(t *testing.T) {
	d := newDatabase(t, "postgres")
	d.exec("CREATE TYPE mood AS ENUM ('sad', 'so so')",
		`CREATE TABLE t (id int PRIMARY KEY, doc jsonb, word jsonb, tags text[], grid int[], docs jsonb[], moods mood[], blobs bytea[], data bytea,
			note text, at timestamptz, never date, nan numeric, span interval, uid uuid, ok bool)`,
		`INSERT INTO t SELECT i, '{"a":[1,null]}', '"x"', ARRAY['x,y', NULL, 'NULL', 'a"\b'], '{{1,2},{3,4}}', ARRAY['[1]', '{"a":"b"}']::jsonb[], '{"so so"}',
			ARRAY['\x00ff'::bytea], '\x00ff5c', E'a\tb\\N\r\n', '1800-01-05 10:00:00+00', 'infinity', 'NaN', '1 day', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', true
			FROM generate_series(1, 1000) i`)
	same(t, d.read("table: t")[:1], `{"id":1,"doc":{"a":[1,null]},"word":"x","tags":["x,y",null,"NULL","a\"\\b"],"grid":[[1,2],[3,4]],"docs":[[1],{"a":"b"}],`+
		`"moods":["so so"],"blobs":["AP8="],"data":"AP9c","note":"a\tb\\N\r\n","at":"1800-01-05T10:00:00Z","never":"infinity","nan":"NaN","span":"1 day",`+
		`"uid":"a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11","ok":true}`)
	for _, size := range sizes {
		for _, keys := range []string{"", ", key: id", ", mode: replace"} {
			d.exec("DROP TABLE IF EXISTS u, made", "CREATE TABLE u (LIKE t INCLUDING ALL)")
			b := d.blockOf(fmt.Sprint("table: t, page_size: ", size))
			d.write("table: u"+keys, b)
			d.expect("SELECT count(*) FROM t JOIN u ON t::text = u::text", fmt.Sprint(size))
			d.write("table: made"+keys, b)
			same(t, d.read("table: made")[:1], d.read("table: t")[0])
		}
	}
}

func TestJSONNumbersKeepTheirDigitsAsTheyGrow(t *testing.T) {
	on(t, func(t *testing.T, d *database) {
		d.write("table: t, key: id", block(`{"id":1,"n":1}`), block(`{"id":2,"n":2.5}`), block(`{"id":3,"n":12345678901234567890.0123456789}`))
		got := d.read("table: t")
		for i, want := range []string{"1", "2.5", "12345678901234567890.0123456789"} {
			_, n, _ := strings.Cut(got[i], `"n":`)
			if n = strings.Trim(n, `"}`); strings.TrimRight(n, "0.") != want {
				t.Errorf("%s came back as %s", want, got[i])
			}
		}
	})
}

func TestWideRows(t *testing.T) {
	on(t, func(t *testing.T, d *database) {
		for _, size := range []int{400, 1000} {
			b := block(series(size, func(row int) string {
				return "{" + strings.Join(series(300, func(i int) string { return fmt.Sprintf(`"c%d":%d`, i, row+i) }), ",") + "}"
			})...)
			d.exec("DROP TABLE IF EXISTS t", "CREATE TABLE t ("+strings.Join(series(300, func(i int) string { return fmt.Sprint("c", i, " int") }), ",")+", UNIQUE (c1))")
			d.write("table: t, key: c1", b)
			d.expect("SELECT count(*), max(c300) FROM t", fmt.Sprint(size, "|", size+300))
		}
	})
}

func TestNamesAreKeptAsSpelt(t *testing.T) {
	on(t, func(t *testing.T, d *database) {
		record := func(price string) string {
			return `{"order":"a","UserId":"b","unit price":"` + price + `","a\"b":"c","q?` + "`" + `:x":"d"}`
		}
		const keys = `table: 'my "."table', key: [order, 'a"b', UserId]`
		if _, err := targetDefinition(d, keys); err == nil {
			t.Fatal("a name with stray quotes was accepted")
		}
		for _, price := range []string{"1", "2"} {
			d.write(`table: '"My v1.Table"', key: [order, 'a"b', UserId]`, block(record(price)))
			same(t, d.read(`table: '"My v1.Table"', page_size: 1`), record(price))
		}
		d.exec("CREATE TABLE people (userid int PRIMARY KEY, name text)")
		d.write("table: people, key: UserId", block(`{"UserId":1,"Name":"a"}`))
		same(t, d.read("table: people"), `{"userid":1,"name":"a"}`)
	})
}
