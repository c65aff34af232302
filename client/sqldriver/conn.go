package sqldriver

import (
	"context"
	"database/sql/driver"
	"errors"

	"github.com/gridnode/gridnode/api"
)

// conn holds no connection, only the transaction under way.
type conn struct {
	connector *connector
	// sole is set if no other conn shares the connector.
	sole bool
	tx   *transaction
}

func (c *conn) Close() error {
	if c.sole {
		return c.connector.Close()
	}
	return nil
}

func (c *conn) Ping(ctx context.Context) error {
	_, err := c.connector.client.Cluster(ctx)
	return err
}

func (c *conn) QueryContext(ctx context.Context, text string, values []driver.NamedValue) (driver.Rows, error) {
	if c.tx != nil {
		return nil, errors.New("gridnode: a transaction cannot read, because its statements run only at Commit; " +
			"read outside it, and put the condition in the WHERE of the write")
	}
	args, err := encodeArgs(values)
	if err != nil {
		return nil, err
	}
	result, err := c.connector.client.Query(ctx, api.QueryRequest{SQL: text, Args: args, Stale: c.connector.stale})
	if err != nil {
		return nil, err
	}
	return rows{result}, nil
}

func (c *conn) ExecContext(ctx context.Context, text string, values []driver.NamedValue) (driver.Result, error) {
	args, err := encodeArgs(values)
	if err != nil {
		return nil, err
	}
	if c.tx != nil {
		return pending{}, c.tx.add(text, args)
	}
	return c.execute(ctx, api.QueryRequest{SQL: text, Args: args})
}

func (c *conn) execute(ctx context.Context, q api.QueryRequest) (driver.Result, error) {
	result, err := c.connector.client.Query(ctx, q)
	if err != nil {
		return nil, err
	}
	for result.Next() { //nolint:revive // The count follows the rows.
	}
	return driver.RowsAffected(result.End().Changed), result.Err()
}

// Prepare only keeps the text: it is checked when it runs.
func (c *conn) Prepare(text string) (driver.Stmt, error) { return statement{c, text}, nil }

type statement struct {
	conn *conn
	text string
}

func (statement) Close() error  { return nil }
func (statement) NumInput() int { return -1 }

func (s statement) QueryContext(ctx context.Context, values []driver.NamedValue) (driver.Rows, error) {
	return s.conn.QueryContext(ctx, s.text, values)
}

func (s statement) ExecContext(ctx context.Context, values []driver.NamedValue) (driver.Result, error) {
	return s.conn.ExecContext(ctx, s.text, values)
}

func (s statement) Query(values []driver.Value) (driver.Rows, error) {
	return s.QueryContext(context.Background(), numbered(values))
}

func (s statement) Exec(values []driver.Value) (driver.Result, error) {
	return s.ExecContext(context.Background(), numbered(values))
}

func numbered(values []driver.Value) []driver.NamedValue {
	named := make([]driver.NamedValue, len(values))
	for i, value := range values {
		named[i] = driver.NamedValue{Ordinal: i + 1, Value: value}
	}
	return named
}
