package sql

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"strconv"

	"github.com/jmoiron/sqlx"

	"github.com/gridnode/gridnode/connect/sqldb"
)

// lockSeconds bounds a wait for a lock. The call is then retried, and waiting readers get their turn.
const lockSeconds = "20"

const postgresLockTimeout = "SET LOCAL lock_timeout = '" + lockSeconds + "s'; "

// transaction is open on conn, and no other of the same feed and target is.
type transaction struct {
	conn *sqlx.Conn
	// pending are statements that go out with the next one, each ended by a semicolon.
	pending    string
	savepoints int
}

func (tx *transaction) exec(ctx context.Context, statement string, args ...any) error {
	if tx.pending != "" {
		if err := tx.exec(ctx, tx.takePending()); err != nil {
			return err
		}
	}
	_, err := tx.conn.ExecContext(ctx, statement, args...)
	return err
}

func (tx *transaction) takePending() (statements string) {
	statements, tx.pending = tx.pending, ""
	return statements
}

// onConnection leaves no transaction open for the connection's next user if work fails.
func (d *destination) onConnection(ctx context.Context, work func(*sqlx.Conn) error) (err error) {
	conn, err := d.db.Conns.Connx(ctx)
	if err != nil {
		return err
	}
	defer func() {
		if err != nil {
			// Ending the connection rolls back and frees its locks, whatever state it is in.
			_ = conn.Raw(func(any) error { return driver.ErrBadConn })
		}
		conn.Close()
	}()
	return work(conn)
}

func (d *destination) transact(ctx context.Context, work func(*transaction) error) error {
	return d.onConnection(ctx, func(conn *sqlx.Conn) error { return d.transactOn(ctx, &transaction{conn: conn}, work) })
}

func (d *destination) transactOn(ctx context.Context, tx *transaction, work func(*transaction) error) (err error) {
	switch d.db.Dialect {
	case sqldb.Postgres:
		err = tx.beginPostgres(ctx, d.id())
	case sqldb.MySQL:
		if d.env.Whole != "" && len(d.ReplaceBy) > 0 {
			// Parts delete from one staging table, and would deadlock on the gaps between its rows.
			err = tx.exec(ctx, "SET TRANSACTION ISOLATION LEVEL READ COMMITTED")
		}
		if err == nil {
			err = tx.beginMySQL(ctx, d.id())
		}
	default:
		err = tx.exec(ctx, "BEGIN IMMEDIATE")
	}
	if err == nil {
		err = work(tx)
	}
	if err == nil {
		err = tx.exec(ctx, "COMMIT")
	}
	if err == nil && d.db.Dialect == sqldb.MySQL {
		err = tx.exec(ctx, "DO RELEASE_LOCK(?)", mysqlLock(d.id()))
	}
	return err
}

// beginPostgres takes the feed's lock. Calls of one owner never overlap, so a
// session that holds it is another owner's, which may be paused for ever. It is ended.
func (tx *transaction) beginPostgres(ctx context.Context, id string) error {
	high, _ := strconv.ParseInt(id[:7], 16, 32) // id is hexadecimal
	low, _ := strconv.ParseInt(id[7:14], 16, 32)
	// Deferred constraints would refuse the commit, and not the row.
	if err := tx.exec(ctx, "BEGIN ISOLATION LEVEL READ COMMITTED; "+postgresLockTimeout+"SET CONSTRAINTS ALL IMMEDIATE"); err != nil {
		return err
	}
	var locked bool
	if err := tx.conn.GetContext(ctx, &locked, "SELECT pg_try_advisory_xact_lock($1, $2)", high, low); err != nil || locked {
		return err
	}
	err := tx.exec(ctx, `SELECT pg_terminate_backend(pid) FROM pg_locks
		WHERE locktype = 'advisory' AND granted AND classid = $1 AND objid = $2 AND objsubid = 2`, high, low)
	if err != nil {
		return fmt.Errorf("end the session of the feed's former owner: %w", err)
	}
	return tx.exec(ctx, "SELECT pg_advisory_xact_lock($1, $2)", high, low)
}

func mysqlLock(id string) string { return "gridnode_" + id }

// beginMySQL is beginPostgres with a named lock, which outlasts the transaction.
func (tx *transaction) beginMySQL(ctx context.Context, id string) error {
	var holder, locked sql.NullInt64
	if err := tx.conn.GetContext(ctx, &holder, "SELECT IS_USED_LOCK(?)", mysqlLock(id)); err != nil {
		return err
	}
	var killErr error // it may have ended by itself
	if holder.Valid {
		killErr = tx.exec(ctx, fmt.Sprint("KILL CONNECTION ", holder.Int64))
	}
	if err := tx.conn.GetContext(ctx, &locked, "SELECT GET_LOCK(?, "+lockSeconds+")", mysqlLock(id)); err != nil {
		return err
	}
	if locked.Int64 != 1 {
		return errors.Join(errors.New("the session of the feed's former owner has not ended"), killErr)
	}
	return tx.exec(ctx, "START TRANSACTION")
}
