package databases

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/gridnode/gridnode/test/harness"
)

func TestManyRowsPassThroughRowSecurityAndViews(t *testing.T) {
	d := newDatabase(t, "postgres")
	role := d.text("SELECT current_schema()")
	d.exec("CREATE ROLE "+role+" LOGIN PASSWORD '"+Password+"'", "GRANT ALL ON SCHEMA "+role+" TO "+role,
		"CREATE TABLE t (id int)", "CREATE VIEW v AS SELECT * FROM t", "GRANT ALL ON t, v TO "+role,
		"ALTER TABLE t ENABLE ROW LEVEL SECURITY", "CREATE POLICY own ON t USING (id > 0)")
	user := connect(t, strings.Replace(d.url, "tester", role, 1))
	for _, table := range []string{"t", "v"} {
		user.write("mode: append, table: "+table, block(series(600, func(i int) string { return fmt.Sprintf(`{"id":%d}`, i) })...))
	}
	d.expect("SELECT count(*) FROM t", "1200")
}

func TestRowsThatMySQLHasNoRoomForAreViolations(t *testing.T) {
	d := newDatabase(t, "mariadb")
	d.exec("CREATE TABLE t (id int, v longtext) PARTITION BY RANGE (id) (PARTITION low VALUES LESS THAN (10) TABLESPACE = innodb_file_per_table)")
	packet, err := strconv.Atoi(d.text("SELECT @@max_allowed_packet"))
	harness.Must(t, err)
	violations, err := d.deliver("table: t, mode: append",
		block(`{"id":1,"v":"a"}`, `{"id":2,"v":"`+strings.Repeat("x", packet+1)+`"}`, `{"id":30,"v":"c"}`, `{"id":4,"v":"d"}`))
	harness.Must(t, err)
	same(t, series(len(violations), func(i int) string { return fmt.Sprint(violations[i-1].Position.Row) }), "2", "3")
	d.expect("SELECT id FROM t ORDER BY id", "1 4")
}
