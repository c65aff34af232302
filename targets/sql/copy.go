package sql

import (
	"context"
	"encoding/hex"
	"io"

	"github.com/jackc/pgx/v5"

	"github.com/gridnode/gridnode/connect/sqldb"
	"github.com/gridnode/gridnode/pipeline/record"
)

// copyRun streams rows to PostgreSQL. COPY cannot merge, so rows with keys pass through a temporary table.
func (l *loader) copyRun(ctx context.Context, tx *transaction, run []row, places []int) error {
	table, columns := l.db.Table(l.table.Name), l.db.List(l.columnsAt(places))
	into := table
	if l.merges() {
		into = "pg_temp.gridnode_rows"
		if err := tx.exec(ctx, "CREATE TEMPORARY TABLE gridnode_rows AS SELECT "+columns+" FROM "+table+" WITH NO DATA"); err != nil {
			return err
		}
	}
	err := sqldb.WithPostgres(tx.conn, func(c *pgx.Conn) error {
		_, err := c.PgConn().CopyFrom(ctx, &copyText{rows: run, places: places}, "COPY "+into+" ("+columns+") FROM STDIN")
		return err
	})
	if err != nil || !l.merges() {
		return err
	}
	return tx.exec(ctx, l.insertInto(places).Add(" SELECT * FROM ", into, l.onConflict(places), "; DROP TABLE ", into).String())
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
