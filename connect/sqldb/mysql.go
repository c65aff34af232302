package sqldb

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"

	"github.com/go-sql-driver/mysql"
)

// mysqlTLS maps the spellings of the driver and of the mysql client to the driver's.
var mysqlTLS = map[string]string{
	"true": "true", "false": "false", "skip-verify": "skip-verify", "preferred": "preferred",
	"disabled": "false", "required": "skip-verify", "verify_ca": "true", "verify_identity": "true",
}

func openMySQL(a *address, dial dialFunc) (*sql.DB, error) {
	config := mysql.NewConfig()
	config.User, config.Passwd = a.url.User.Username(), a.password()
	config.Net, config.Addr = "tcp", net.JoinHostPort(a.url.Hostname(), cmp.Or(a.url.Port(), "3306"))
	config.DBName = strings.TrimPrefix(a.url.Path, "/")
	config.DialFunc, config.Timeout, config.Logger = dial, connectTimeout, &mysql.NopLogger{}
	config.TLSConfig, config.InterpolateParams = "preferred", true
	// With 0 the driver asks the server, which would answer a larger packet by hanging up.
	config.MaxAllowedPacket = 0
	// In UTC, a TIMESTAMP has one reading. By default, a reader that a slow target holds up for a minute is dropped.
	config.Params = map[string]string{"time_zone": "'+00:00'", "net_write_timeout": "600"}
	if a.access == Write {
		// Without these, the server cuts values short and renumbers an id of 0.
		config.Params["sql_mode"] = "CONCAT(@@sql_mode, ',STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO')"
	}
	if err := mysqlOptions(a, config); err != nil {
		return nil, err
	}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(connector), nil
}

// mysqlOptions takes only known parameters: the driver would run any other as a SET statement.
func mysqlOptions(a *address, config *mysql.Config) error {
	query := a.url.Query()
	if err := a.localFiles(query, "ssl-ca"); err != nil {
		return err
	}
	for key := range query {
		switch value := query.Get(key); key {
		case "password", "charset", "parseTime": // text is always utf8mb4, and times are always read
		case "socket":
			config.Net, config.Addr = "unix", value
		case "tls", "ssl-mode":
			if config.TLSConfig = mysqlTLS[strings.ToLower(value)]; config.TLSConfig == "" {
				return fmt.Errorf("%s in the database URL is one of true, false, preferred and skip-verify", key)
			}
		case "ssl-ca":
			pem, err := os.ReadFile(value)
			if err != nil {
				return err
			}
			roots := x509.NewCertPool()
			if !roots.AppendCertsFromPEM(pem) {
				return errors.New("the ssl-ca file holds no PEM certificate")
			}
			if config.TLS = (&tls.Config{RootCAs: roots, ServerName: a.url.Hostname()}); strings.EqualFold(query.Get("ssl-mode"), "verify_ca") {
				config.TLS = signedBy(roots)
			}
		default:
			return fmt.Errorf("a MySQL URL takes tls, ssl-mode, ssl-ca and socket, not %q", key)
		}
	}
	return nil
}

// signedBy accepts a certificate of the authority whatever host it names. Those that MySQL makes for itself name none.
func signedBy(roots *x509.CertPool) *tls.Config {
	return &tls.Config{InsecureSkipVerify: true, VerifyConnection: func(state tls.ConnectionState) error {
		options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
		for _, certificate := range state.PeerCertificates[1:] {
			options.Intermediates.AddCert(certificate)
		}
		_, err := state.PeerCertificates[0].Verify(options)
		return err
	}}
}

func mysqlClass(name string) Class {
	switch name = strings.TrimPrefix(strings.Replace(name, "unsigned bigint", "decimal", 1), "unsigned "); name {
	case "tinyint", "smallint", "mediumint", "int", "bigint", "year":
		return Int
	case "decimal":
		return Decimal
	case "float", "double":
		return Float
	case "date":
		return Date
	case "datetime":
		return Wall
	case "timestamp":
		return Instant
	case "bit":
		return Bits
	case "json":
		return JSON
	case "binary", "varbinary", "tinyblob", "blob", "mediumblob", "longblob", "geometry", "vector":
		return Bytes
	case "char", "varchar", "tinytext", "text", "mediumtext", "longtext":
		return Text
	}
	return Other
}

func describeMySQL(ctx context.Context, db *DB, name Name) (*Table, error) {
	const where = ` WHERE table_schema = coalesce(nullif(?, ''), database()) AND table_name = ? `
	// MariaDB spells the lack of a default as the word NULL.
	rows, err := db.Conns.QueryContext(ctx, `SELECT column_name, column_type, data_type, coalesce(numeric_scale, -1), is_nullable = 'NO',
			coalesce(column_default, 'NULL') <> 'NULL' OR extra LIKE '%auto_increment%', coalesce(generation_expression, '') <> ''
		FROM information_schema.columns`+where+`ORDER BY ordinal_position`, name.Schema, name.Table)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	t := &Table{Name: name}
	for rows.Next() {
		c := &Column{}
		var base string
		if err := rows.Scan(&c.Name, &c.Type, &base, &c.Scale, &c.NotNull, &c.Default, &c.Generated); err != nil {
			return nil, err
		}
		if base == "bigint" && strings.Contains(c.Type, "unsigned") {
			base = "unsigned bigint"
		}
		c.Class = mysqlClass(base)
		t.Columns = append(t.Columns, c)
	}
	if err := rows.Err(); err != nil || t.Columns == nil {
		return t, err
	}
	return t, t.readKeys(ctx, db, `SELECT index_name AS key_name, index_name = 'PRIMARY' AS is_primary,
			if(sub_part IS NULL, coalesce(column_name, ''), '') AS name
		FROM information_schema.statistics`+where+`AND non_unique = 0 ORDER BY index_name, seq_in_index`, name.Schema, name.Table)
}

// MySQLSubqueryError is the number of "Subquery returns more than 1 row".
const MySQLSubqueryError = 1242

func classifyMySQL(err error) class {
	failure, ok := errors.AsType[*mysql.MySQLError](err)
	if !ok {
		if errors.Is(err, mysql.ErrPktTooLarge) { // nothing was sent
			return refusal
		}
		return passing
	}
	switch failure.Number {
	case 1265, 1364, 1366, 3819: // cut short, no default, wrong type, a check: all without a standard state
		return refusal
	case 1118, 1300, 1525, 1526: // too wide a row, bad UTF-8, a bad date, no partition for it
		return refusal
	case 1105: // the number of errors that have none of their own
		if strings.Contains(failure.Message, "max_allowed_packet") {
			return refusal
		}
	case 1203, 1226, 1461: // too many connections for the user, or prepared statements
		return passing
	case 1111, 1267, 1270, 1271, 1356, 1449: // a misplaced aggregate, mixed collations, a broken view
		return permanent
	case 1130, 1665, 1820, 1862, 3098, 3159, 3750: // the server's rules on hosts, logs, passwords, TLS and primary keys
		return permanent
	case 1005, 1117, 1153, 1288, 1347, 1471: // a table that cannot be made or written, or too large a row
		return permanent
	}
	return classOfState(string(failure.SQLState[:]))
}
