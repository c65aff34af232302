package databases

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/pipeline/record"
	"github.com/gridnode/gridnode/sources/sourcetest"
	"github.com/gridnode/gridnode/test/harness"
)

func TestSourceSuite(t *testing.T) {
	on(t, sourceSuite)
	t.Run("sqlserver", func(t *testing.T) {
		url := os.Getenv("TEST_SQLSERVER_URL")
		if url == "" {
			t.Skip("SQL Server has no Debian package: set TEST_SQLSERVER_URL to a scratch database")
		}
		d := connect(t, url)
		d.exec("DROP TABLE IF EXISTS suite_items")
		sourceSuite(t, d)
	})
}

func sourceSuite(t *testing.T, d *database) {
	d.exec("CREATE TABLE suite_items (a int NOT NULL, b varchar(9) NOT NULL, n int, PRIMARY KEY (a, b))",
		"INSERT INTO suite_items VALUES (2, 'x', 4), (1, 'y', 2), (1, 'x', 1), (3, 'a', NULL), (1, 'z', 3)")
	want := []string{`{"a":1,"b":"x","n":1}`, `{"a":1,"b":"y","n":2}`, `{"a":1,"b":"z","n":3}`, `{"a":2,"b":"x","n":4}`, `{"a":3,"b":"a","n":null}`}
	for keys, pages := range map[string]int{
		"table: suite_items, page_size: 2":                                      3,
		"table: suite_items, key: [n], page_size: 2":                            3,
		"query: 'SELECT * FROM suite_items; -- all', key: [a, b], page_size: 2": 3,
		"query: 'SELECT * FROM suite_items ORDER BY a, b'":                      1,
	} {
		t.Run(keys, func(t *testing.T) {
			sourcetest.Run(t, sourcetest.Case{Source: d.in(t).source(keys), Env: sourcetest.Env(), Want: want, MinPages: pages})
		})
	}
}

func TestEveryRowIsReadOnceWhateverItsKey(t *testing.T) {
	on(t, func(t *testing.T, d *database) {
		columns := map[string]string{
			"varchar(9)": "NULL; NULL; 'a'; 'A'; 'a '; 'b'; ''",
			"int":        "1; 1; 1; 2; NULL; -5",
			"float":      "1.1; 1.1; 1.2; 0.3333333; 1e20",
			d.pick("numeric(38,10)", "decimal(38,10)", "text"): "'1234567890123456789012345678.0000000001'; '1234567890123456789012345678.0000000002'; '1'",
			d.pick("timestamptz", "datetime(6)", "datetime"):   "'2027-01-05 10:00:00.123456'; '2027-01-05 10:00:00.123457'; '2027-01-05T10:00:00'",
			d.pick("bytea", "varbinary(9)", "blob"):            d.pick(`'\x00'; '\xff5c'; ''`, "x'00'; x'ff5c'; ''", "x'00'; x'ff5c'; x''; 'text'; 3"),
			d.pick("boolean", "enum('z', 'm', 'a')", "bool"):   d.pick("true; false; true", "'a'; 'z'; 'm'; 'z'", "1; 0; 2"),
			d.pick("uuid", "bigint unsigned", ""): d.pick("gen_random_uuid(); gen_random_uuid()",
				"18446744073709551615; 18446744073709551614; 18446744073709551613; 0", "1; 1.5; '1'; 2"),
		}
		for kind, list := range columns {
			values := strings.Split(list, "; ")
			d.exec("DROP TABLE IF EXISTS t", "CREATE TABLE t (id int, k "+kind+", second int)")
			for i, value := range values {
				d.exec(fmt.Sprintf("INSERT INTO t VALUES (%d, %s, %s)", i+1, value, []string{"1", "2", "NULL"}[i%3]))
			}
			want := slices.Sorted(slices.Values(d.read("table: t")))
			if len(want) != len(values) {
				t.Fatalf("%s: read %v", kind, want)
			}
			for _, keys := range []string{"key: k, page_size: 1", "key: k, page_size: 2", "key: [k, second], page_size: 1", "key: [second, k], page_size: 1"} {
				same(t, slices.Sorted(slices.Values(d.read("table: t, "+keys))), want...)
				same(t, slices.Sorted(slices.Values(slices.Concat(d.readParts("table: t, split: 3, "+keys)...))), want...)
			}
		}
	})
}

func (d *database) readParts(keys string) (parts [][]string) {
	source := d.source(keys)
	cursors, err := source.(pipeline.Splitter).Split(d.t.Context(), sourcetest.Env(), 2)
	harness.Must(d.t, err)
	for _, cursor := range cursors {
		pages, err := sourcetest.ReadReopening(d.t.Context(), source, sourcetest.Env(), cursor)
		harness.Must(d.t, err)
		parts = append(parts, pages.Records())
	}
	return parts
}

func TestPartsAreEqualHoweverKeysAreSpread(t *testing.T) {
	on(t, func(t *testing.T, d *database) {
		d.exec("CREATE TABLE t (id bigint NOT NULL PRIMARY KEY)")
		if parts := d.readParts("table: t, split: auto"); len(parts) != 1 {
			t.Fatalf("an empty table has the parts %v", parts)
		}
		d.exec("INSERT INTO t VALUES " + strings.Join(series(40, func(i int) string { return fmt.Sprint("(", 1<<i, ")") }), ","))
		parts := d.readParts("table: t, split: auto, page_size: 3")
		same(t, slices.Concat(parts...), d.read("table: t")...)
		same(t, series(len(parts), func(i int) string { return fmt.Sprint(len(parts[i-1])) }), "10", "10", "10", "10")
	})
}

func TestParamsAreBound(t *testing.T) {
	on(t, func(t *testing.T, d *database) {
		d.exec("CREATE TABLE t (id int, name varchar(20))", "INSERT INTO t VALUES (1, 'O''Neil'), (2, '12:30'), (3, 'x')")
		definition, err := sourcetest.Define(sqlSource(d), d.yaml(
			`key: id, query: "SELECT id FROM t /* :no? */ WHERE (:least IS NULL OR id >= :least) AND name IN (${params.name}, '12:30')"`),
			"params: {name: {default: x}, least: {default: 1}}")
		harness.Must(t, err)
		env := sourcetest.Env()
		env.Params = pipeline.Params{"name": record.String("O'Neil"), "least": record.Int(1)}
		pages, err := sourcetest.Read(t.Context(), definition.Source, env, nil)
		harness.Must(t, err)
		same(t, pages.Records(), `{"id":1}`, `{"id":2}`)
	})
}

func TestSourceFaultsAreNamed(t *testing.T) {
	on(t, func(t *testing.T, d *database) {
		d.exec("CREATE TABLE t (id int, name text)", "INSERT INTO t VALUES (1, 'a')")
		for keys, words := range map[string]string{
			"table: absent":                                  "the table absent: it does not exist",
			"table: t, key: nme":                             `did you mean "name"`,
			"table: t, split: 2":                             "no primary key",
			"query: SELECT oops FROM t":                      "oops",
			"query: 'SELECT id, id FROM t'":                  `two columns are named "id"`,
			"query: 'SELECT * FROM t WHERE id > :watermark'": "set incremental.initial",
			"query: DELETE FROM t RETURNING id":              "read the query",
		} {
			_, err := sourcetest.Read(t.Context(), d.source(keys), sourcetest.Env(), nil)
			failsForGood(t, err, words)
		}
		d.expect("SELECT count(*) FROM t", "1")
	})
}

func TestMySQLDatesThatDoNotExist(t *testing.T) {
	d := newDatabase(t, "mariadb")
	d.exec("CREATE TABLE t (id int PRIMARY KEY, day date, at datetime)",
		"INSERT INTO t VALUES (1, '0000-00-00', '0000-00-00 00:00:00'), (2, '2027-00-15', NULL), (3, '2027-01-15', '2027-01-00 10:00:00'), (4, '2027-01-15', NULL)")
	pages, err := sourcetest.Read(t.Context(), d.source("table: t"), sourcetest.Env(), nil)
	harness.Must(t, err)
	same(t, pages.Records(), `{"id":1,"day":null,"at":null}`, `{"id":4,"day":"2027-01-15","at":null}`)
	bad := pages[0].Malformed
	same(t, series(len(bad), func(i int) string { return bad[i-1].Message }), `day: "2027-00-15" is not a date`, `at: "2027-01-00 10:00:00" is not a timestamp`)
}
