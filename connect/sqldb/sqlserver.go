package sqldb

import (
	"context"
	"database/sql"
	"errors"
	"net"
	"slices"
	"strings"
	"time"

	mssql "github.com/microsoft/go-mssqldb"
)

var sqlServerClasses = map[string]Class{
	"char": Text, "varchar": Text, "nchar": Text, "nvarchar": Text, "text": Text, "ntext": Text,
	"tinyint": Int, "smallint": Int, "int": Int, "bigint": Int, "bit": Bool, "real": Float, "float": Float,
	"decimal": Decimal, "numeric": Decimal, "money": Decimal, "smallmoney": Decimal,
	"date": Date, "datetime": Wall, "smalldatetime": Wall, "datetime2": Wall, "datetimeoffset": Instant,
	"binary": Bytes, "varbinary": Bytes, "image": Bytes, "geography": Bytes, "geometry": Bytes, "hierarchyid": Bytes,
}

func (dial dialFunc) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	return dial(ctx, network, address)
}

func openSQLServer(a *address, dial dialFunc) (*sql.DB, error) {
	query := a.url.Query()
	if err := a.localFiles(query, "certificate", "servercertificate"); err != nil {
		return nil, err
	}
	connector, err := mssql.NewConnector(withQuery(*a.url, query))
	if err != nil {
		return nil, err
	}
	connector.Dialer = dial
	return sql.OpenDB(connector), nil
}

// sqlServerLayout spells a time as the server reads it back. Only its driver gives a time.Time.
func sqlServerLayout(c *Column) string {
	switch {
	case c.Class == Date:
		return time.DateOnly
	case c.Class == Instant:
		return WallLayout + "-07:00"
	case c.Type == "time":
		return strings.TrimPrefix(WallLayout, time.DateOnly+" ")
	}
	return WallLayout
}

func describeSQLServer(ctx context.Context, db *DB, name Name) (*Table, error) {
	rows, err := db.Conns.QueryContext(ctx, `SELECT name, coalesce(type_name(system_type_id), ''), 1 - is_nullable, coalesce(collation_name, '')
		FROM sys.columns WHERE object_id = object_id(@p1) ORDER BY column_id`, db.Table(name))
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	t := &Table{Name: name}
	for rows.Next() {
		c := &Column{Scale: -1}
		if err := rows.Scan(&c.Name, &c.Type, &c.NotNull, &c.Collation); err != nil {
			return nil, err
		}
		c.Class = sqlServerClasses[c.Type]
		t.Columns = append(t.Columns, c)
	}
	if err := rows.Err(); err != nil || t.Columns == nil {
		return t, err
	}
	return t, t.readKeys(ctx, db, `SELECT i.name AS key_name, i.is_primary_key AS is_primary, col_name(k.object_id, k.column_id) AS name
		FROM sys.indexes i JOIN sys.index_columns k ON k.object_id = i.object_id AND k.index_id = i.index_id
		WHERE i.object_id = object_id(@p1) AND i.is_unique = 1 AND i.is_disabled = 0 AND i.has_filter = 0 AND k.key_ordinal > 0
		ORDER BY i.index_id, k.key_ordinal`, db.Table(name))
}

// sqlServerPassing are the errors that have the severity of a user's mistake, or come with one that has, and yet pass.
var sqlServerPassing = []int32{
	1222, 3960, 3961, // a lock that timed out, or a snapshot that was overtaken
	921, 922, 926, 927, 952, 4060, 6005, 17142, 18401, // a database or a server that is starting, stopping or being restored
	976, 978, 983, 4221, // an availability group that is failing over
	10928, 10929, 10936, 40197, 40501, 40613, 42108, 42109, 49918, 49919, 49920, // Azure's limits and moves
}

func classifySQLServer(err error) class {
	failure, ok := errors.AsType[mssql.Error](err)
	passes := func(e mssql.Error) bool { return slices.Contains(sqlServerPassing, e.Number) }
	// Severities 14 to 16 are the user's to correct. The driver describes only the last error of a reply.
	if ok && failure.Class >= 14 && failure.Class <= 16 && !passes(failure) && !slices.ContainsFunc(failure.All, passes) {
		return permanent
	}
	return passing
}
