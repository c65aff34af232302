package sql

import (
	"context"
	"encoding/hex"
	"io"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/gridnode/gridnode/connect/sqldb"
	"github.com/gridnode/gridnode/pipeline/record"
)

// copyRun streams rows to PostgreSQL. COPY cannot merge, so rows with keys pass through a temporary table.
func (l *loader) copyRun(ctx context.Context, tx *transaction, run []row, places []int) error {
	table, columns := l.db.Table(l.table.Name), l.db.List(l.columnsAt(places))
	statement := "COPY " + table + " (" + columns + ") FROM STDIN"
	if l.merges() {
		const through = "pg_temp.gridnode_rows"
		statement = "CREATE TEMPORARY TABLE gridnode_rows AS SELECT " + columns + " FROM " + table + " WITH NO DATA; COPY " + through + " FROM STDIN; " +
			l.insertInto(places).Add(" SELECT * FROM ", through, l.onConflict(places), "; DROP TABLE ", through).String()
	}
	return sqldb.WithPostgres(tx.conn, func(c *pgx.Conn) error {
		_, err := c.PgConn().CopyFrom(ctx, &copyText{rows: run, places: places}, tx.takePending()+statement)
		return err
	})
}

// copyText spells rows in COPY's text format as they are asked for, so the server works meanwhile.
type copyText struct {
	rows    []row
	places  []int
	pending []byte
}

func (c *copyText) Read(p []byte) (int, error) {
	for ; len(c.pending) < len(p) && len(c.rows) > 0; c.rows = c.rows[1:] {
		for _, place := range c.places {
			c.pending = append(appendCopyCell(c.pending, c.rows[0].values[place]), '\t')
		}
		c.pending[len(c.pending)-1] = '\n'
	}
	if len(c.pending) == 0 {
		return 0, io.EOF
	}
	n := copy(p, c.pending)
	if rest := c.pending[n:]; len(rest) > len(p) {
		c.pending = rest // moving the rest of a huge row at each call would take quadratic time
	} else {
		c.pending = append(c.pending[:0], rest...)
	}
	return n, nil
}

var copyEscapes = [256]byte{'\\': '\\', '\t': 't', '\n': 'n', '\r': 'r'}

func appendCopyCell(dst []byte, v record.Value) []byte {
	switch {
	case v.IsNull():
		return append(dst, `\N`...)
	case v.Kind() == record.KindBytes:
		return appendPostgres(append(dst, '\\'), v)
	case v.Kind() == record.KindTimestamp:
		// The server would look up the T and the Z among the names of zones.
		day := len(dst) + len(time.DateOnly)
		dst = v.AppendText(dst)
		dst[day] = ' '
		return append(dst[:len(dst)-1], "+00"...)
	case !v.IsString():
		return v.AppendText(dst)
	}
	text, start := v.Str(), 0
	for i := range len(text) {
		if escape := copyEscapes[text[i]]; escape != 0 {
			dst, start = append(append(dst, text[start:i]...), '\\', escape), i+1
		}
	}
	return append(dst, text[start:]...)
}

// appendPostgres spells a converted value as the server reads it.
func appendPostgres(dst []byte, v record.Value) []byte {
	if v.Kind() == record.KindBytes {
		return hex.AppendEncode(append(dst, `\x`...), []byte(v.Str()))
	}
	return v.AppendText(dst)
}
