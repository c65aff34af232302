package sqldriver

import (
	"context"
	"database/sql/driver"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/gridnode/gridnode/api"
)

// transaction gathers writes, which the grid applies in one step. That meets any isolation level.
type transaction struct {
	ctx        context.Context
	conn       *conn
	statements []string
	args       []json.RawMessage
}

func (c *conn) Begin() (driver.Tx, error) { return c.BeginTx(context.Background(), driver.TxOptions{}) }

func (c *conn) BeginTx(ctx context.Context, options driver.TxOptions) (driver.Tx, error) {
	if options.ReadOnly {
		return nil, errors.New("gridnode: a transaction holds only writes, so it cannot be read-only")
	}
	c.tx = &transaction{ctx: ctx, conn: c}
	return c.tx, nil
}

// token matches a comment, a quoted string or name, a parameter, or any other one character.
var token = regexp.MustCompile(`(?s)--[^\n]*|/\*.*?(?:\*/|$)|'[^']*'|"[^"]*"|` + "`[^`]*`" + `|\[[^\]]*\]|\?\d*|\w+|.`)

// add appends a statement. The grid counts parameters over the whole
// transaction, so each is given its number there.
func (t *transaction) add(text string, args []json.RawMessage) error {
	var out strings.Builder
	highest := 0
	for _, part := range token.FindAllString(text, -1) {
		switch {
		case strings.HasPrefix(part, "--") || strings.HasPrefix(part, "/*"):
			part = " "
		case len(part) == 1 && strings.Contains("'\"`[", part):
			// It would run on into the next statement.
			return fmt.Errorf("gridnode: the statement has a %s that is never closed", part)
		case part[0] == '?':
			number := highest + 1
			if part != "?" {
				if number, _ = strconv.Atoi(part[1:]); number < 1 {
					return errors.New("gridnode: parameters count from ?1")
				}
			}
			highest = max(highest, number)
			part = "?" + strconv.Itoa(len(t.args)+number)
		}
		out.WriteString(part)
	}
	if highest != len(args) {
		return fmt.Errorf("gridnode: the statement has %d parameters, and was given %d arguments", highest, len(args))
	}
	t.statements = append(t.statements, strings.TrimRight(out.String(), "; \t\r\n"))
	t.args = append(t.args, args...)
	return nil
}

func (t *transaction) Commit() error {
	t.conn.tx = nil
	if len(t.statements) == 0 {
		return nil
	}
	_, err := t.conn.execute(t.ctx, api.QueryRequest{SQL: strings.Join(t.statements, ";\n"), Args: t.args})
	return err
}

func (t *transaction) Rollback() error {
	t.conn.tx = nil
	return nil
}

// pending is the result of a statement that has not run yet.
type pending struct{}

var errPending = errors.New("gridnode: a statement in a transaction has no result, because it runs only at Commit")

func (pending) LastInsertId() (int64, error) { return 0, errPending }
func (pending) RowsAffected() (int64, error) { return 0, errPending }
