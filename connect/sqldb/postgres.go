package sqldb

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/jmoiron/sqlx"
)

var postgresClasses = map[string]Class{
	"text": Text, "varchar": Text, "bpchar": Text, "name": Text, "citext": Text,
	"int2": Int, "int4": Int, "int8": Int, "oid": Int, "numeric": Decimal, "float4": Float, "float8": Float, "bool": Bool,
	"date": Date, "timestamp": Wall, "timestamptz": Instant, "bytea": Bytes, "json": JSON, "jsonb": JSON,
}

func openPostgres(a *address, dial dialFunc) (*sql.DB, error) {
	query := a.url.Query()
	if a.confined {
		for key := range query {
			if key = strings.TrimSpace(key); key == "service" || key == "servicefile" || key == "passfile" {
				return nil, fmt.Errorf("a node that serves does not take %s in a database URL; keep the password in a secret", key)
			}
		}
	}
	if err := a.localFiles(query, "sslcert", "sslkey", "sslrootcert"); err != nil {
		return nil, err
	}
	for _, key := range []string{"sslcert", "sslkey"} {
		if a.confined && !query.Has(key) {
			query.Set(key, "") // or the driver takes the node's own
		}
	}
	config, err := pgx.ParseConfig(withQuery(*a.url, query))
	if err != nil {
		if cause := errors.Unwrap(err); cause != nil { // err quotes the URL
			err = cause
		}
		return nil, fmt.Errorf("read the database URL: %w", err)
	}
	if a.confined {
		config.Password = a.password() // the node's PGPASSWORD and .pgpass are not the pipeline's
	}
	config.DialFunc = pgconn.DialFunc(dial)
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, connectTimeout)
	// Named statements go stale when a table changes, and do not pass through poolers.
	config.DefaultQueryExecMode = pgx.QueryExecModeExec
	config.RuntimeParams["client_encoding"] = "UTF8"
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "gridnode")
	return stdlib.OpenDB(*config), nil
}

// WithPostgres lends the protocol of a PostgreSQL connection.
func WithPostgres(conn *sqlx.Conn, use func(*pgx.Conn) error) error {
	return conn.Raw(func(driverConn any) error { return use(driverConn.(*stdlib.Conn).Conn()) })
}

// postgresReading fixes how values are spelt, whatever the server's settings.
const postgresReading = `BEGIN READ ONLY; SET LOCAL DateStyle = ISO; SET LOCAL bytea_output = hex; SET LOCAL extra_float_digits = 3`

// readPostgres hands on the server's own text, which is exact for every type.
func readPostgres(ctx context.Context, db *DB, s *Statement, to Receiver) error {
	conn, err := db.Conns.Connx(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	return WithPostgres(conn, func(c *pgx.Conn) error {
		err := streamPostgres(ctx, c, s, to)
		if err == nil {
			err = c.PgConn().Exec(ctx, "ROLLBACK").Close()
		}
		if err != nil {
			c.Close(ctx) // rather than wait for rows that nobody wants
		}
		return err
	})
}

func streamPostgres(ctx context.Context, c *pgx.Conn, s *Statement, to Receiver) error {
	if err := c.PgConn().Exec(ctx, postgresReading).Close(); err != nil {
		return err
	}
	description, err := c.PgConn().Prepare(ctx, "", s.String(), nil)
	if err != nil {
		return err
	}
	columns := make([]*Column, len(description.Fields))
	for i, field := range description.Fields {
		if columns[i], err = postgresColumn(ctx, c, field); err != nil {
			return err
		}
	}
	if err := to.Columns(columns); err != nil {
		return err
	}
	args := make([][]byte, len(s.Args))
	for i, arg := range s.Args {
		if data, ok := arg.([]byte); ok {
			args[i] = hex.AppendEncode([]byte(`\x`), data)
		} else if arg != nil {
			args[i] = fmt.Append([]byte{}, arg)
		}
	}
	result := c.PgConn().ExecParams(ctx, s.String(), args, nil, nil, nil)
	cells := make([]Cell, len(columns))
	for result.NextRow() {
		if len(result.Values()) != len(cells) {
			return errors.New("the columns changed during the read")
		}
		for i, data := range result.Values() {
			if cells[i] = (Cell{Text, data}); data == nil {
				cells[i].Form = Other
			}
		}
		if err := to.Row(cells); err != nil {
			return err
		}
	}
	_, err = result.Close()
	return err
}

func postgresColumn(ctx context.Context, c *pgx.Conn, field pgconn.FieldDescription) (*Column, error) {
	column := &Column{Name: field.Name, Scale: -1}
	var element string
	if known, ok := c.TypeMap().TypeForOID(field.DataTypeOID); ok {
		column.Type, element = known.Name, known.Name
		if array, ok := known.Codec.(*pgtype.ArrayCodec); ok && known.Name != "_box" { // boxes have their own separator
			column.Array, element = true, array.ElementType.Name
		}
	} else {
		const query = `SELECT t.typname::text, t.typcategory = 'A' AND t.typdelim = ',', coalesce(b.typname, t.typname)::text
			FROM pg_type t LEFT JOIN pg_type e ON e.oid = t.typelem LEFT JOIN pg_type b ON b.oid = e.typbasetype WHERE t.oid = $1`
		if err := c.QueryRow(ctx, query, field.DataTypeOID).Scan(&column.Type, &column.Array, &element); err != nil {
			return nil, err
		}
	}
	column.Class = postgresClasses[element]
	return column, nil
}

func describePostgres(ctx context.Context, db *DB, name Name) (*Table, error) {
	// A table that was created without quotes has its name in lower case.
	const query = `SELECT n.nspname::text, c.relname::text, a.attname::text, format_type(a.atttypid, a.atttypmod),
			coalesce(e.typname, b.typname)::text, e.oid IS NOT NULL, greatest(a.atttypmod, t.typtypmod), a.attnotnull,
			a.atthasdef OR a.attidentity <> '' OR t.typdefault IS NOT NULL, a.attgenerated <> '', c.relhasrules OR row_security_active(c.oid)
		FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace JOIN pg_attribute a ON a.attrelid = c.oid
		JOIN pg_type t ON t.oid = a.atttypid JOIN pg_type b ON b.oid = coalesce(nullif(t.typbasetype, 0), t.oid)
		LEFT JOIN pg_type e ON e.oid = b.typelem AND b.typcategory = 'A' AND b.typdelim = ','
		WHERE c.oid = coalesce(to_regclass($1), to_regclass($2)) AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attnum`
	rows, err := db.Conns.QueryContext(ctx, query, db.Table(name), strings.ToLower(db.Table(name)))
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	t := &Table{}
	for rows.Next() {
		c := &Column{Scale: -1}
		var base string
		var modifier int
		err := rows.Scan(&t.Name.Schema, &t.Name.Table, &c.Name, &c.Type, &base, &c.Array, &modifier, &c.NotNull, &c.Default, &c.Generated, &t.Ruled)
		if err != nil {
			return nil, err
		}
		// A modifier is 4 more than the precision and an 11-bit signed scale.
		if c.Class = postgresClasses[base]; c.Class == Decimal && modifier >= 4 {
			c.Scale = max((((modifier-4)&0x7ff)^1024)-1024, 0)
		}
		t.Columns = append(t.Columns, c)
	}
	if err := rows.Err(); err != nil || t.Columns == nil {
		return t, err
	}
	return t, t.readKeys(ctx, db, `SELECT i.indexrelid::text AS key_name, i.indisprimary AS is_primary, coalesce(a.attname::text, '') AS name
		FROM pg_index i CROSS JOIN unnest(i.indkey::int2[]) WITH ORDINALITY k(attnum, place)
		LEFT JOIN pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = k.attnum
		WHERE i.indrelid = to_regclass($1) AND i.indisunique AND i.indisvalid AND i.indpred IS NULL AND k.place <= i.indnkeyatts
		ORDER BY i.indexrelid, k.place`, db.Table(t.Name))
}

func classifyPostgres(err error) class {
	failure, ok := errors.AsType[*pgconn.PgError](err)
	switch {
	case !ok:
		return passing
	case failure.Code == "P0001" || failure.Code == "54000": // a trigger's RAISE; a row too large for its index
		return refusal
	}
	return classOfState(failure.Code)
}

var specialValue = regexp.MustCompile(`^(?:NaN|-?[Ii]nfinity|\d{4,}-\d\d-\d\d.* BC|\d{5,}-\d\d-\d\d(?: [-+:.\d]+)?)$`)

// IsSpecial reports whether text is a PostgreSQL number or time that no value of those kinds holds. It travels as a string.
func IsSpecial(text string) bool { return specialValue.MatchString(text) }
