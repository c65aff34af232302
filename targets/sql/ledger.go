package sql

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/klauspost/compress/s2"

	"github.com/gridnode/gridnode/connect/sqldb"
)

const (
	ledgerTable = "gridnode_ledger"
	// ledgerMemory is how long an ended feed stays in the ledger, and so how late a paused owner may wake.
	ledgerMemory = 30 * 24 * time.Hour
)

var (
	errClosed     = errors.New("the feed has ended")
	errSuperseded = errors.New("another node has taken the feed over")
)

// entry is a feed's row in the ledger. It changes in the transaction that writes the feed's rows.
type entry struct {
	ID      string `db:"id"`
	Term    uint64 `db:"term"`
	Seq     uint64 `db:"seq"` // the last block that was written
	Tally   int64  `db:"tally"`
	Closed  bool   `db:"closed"`
	Refused []byte `db:"refused"`

	refused []refusal
}

func (d *destination) ledger() string { return d.db.Table(d.beside(ledgerTable)) }

func (d *destination) createLedger(ctx context.Context) error {
	_, err := d.ensureTable(ctx, d.beside(ledgerTable), func() (string, error) {
		return "CREATE TABLE " + d.ledger() + ` (id varchar(32) NOT NULL PRIMARY KEY, whole varchar(32) NOT NULL, feed text NOT NULL,
			term bigint NOT NULL, seq bigint NOT NULL, tally bigint NOT NULL, closed boolean NOT NULL, updated bigint NOT NULL,
			refused ` + typeNames[d.db.Dialect][sqldb.Bytes] + ")" + tableOptions(d.db.Dialect), nil
	})
	return err
}

// readOpenEntry is the fence. It fails if the feed or its whole has ended, or has a later owner.
func (d *destination) readOpenEntry(ctx context.Context, from sqlx.QueryerContext) (entry, error) {
	s := d.db.SQL("SELECT id, term, seq, tally, closed, refused FROM ", d.ledger(), " WHERE id IN (").Bind(d.id()).Add(", ").Bind(d.wholeID()).Add(")")
	var entries []entry
	if err := sqlx.SelectContext(ctx, from, &entries, s.String(), s.Args...); err != nil {
		return entry{}, fmt.Errorf("read %s: %w", ledgerTable, err)
	}
	own := entry{Seq: d.state.Seq, Tally: d.state.Tally}
	for _, e := range entries {
		if e.Closed {
			return e, errClosed
		}
		if e.ID == d.id() {
			own = e
		}
	}
	if own.Term > d.env.Term {
		return own, errSuperseded
	}
	if len(own.Refused) == 0 {
		return own, nil
	}
	text, err := s2.Decode(nil, own.Refused)
	if err != nil {
		return own, fmt.Errorf("read %s: %w", ledgerTable, err)
	}
	return own, json.Unmarshal(text, &own.refused)
}

func (d *destination) writeEntry(ctx context.Context, tx *transaction, e entry) error {
	var refused any
	if len(e.refused) > 0 {
		text, err := json.Marshal(e.refused)
		if err != nil {
			return err
		}
		refused = s2.Encode(nil, text)
	}
	s := d.db.SQL()
	if e.ID == "" {
		s.Add("INSERT INTO ", d.ledger(), " (id, whole, feed, term, seq, tally, closed, updated, refused) VALUES (")
		for _, value := range []any{d.id(), d.wholeID(), d.env.Pipeline + " " + d.env.FeedID, int64(d.env.Term), int64(e.Seq), e.Tally, e.Closed, time.Now().Unix()} {
			s.Bind(value).Add(", ")
		}
		s.Bind(refused).Add(")")
	} else {
		s.Add("UPDATE ", d.ledger(), " SET term = ").Bind(int64(d.env.Term)).Add(", seq = ").Bind(int64(e.Seq)).Add(", closed = ").Bind(e.Closed)
		s.Add(", tally = ").Bind(e.Tally).Add(", updated = ").Bind(time.Now().Unix()).Add(", refused = ").Bind(refused).Add(" WHERE id = ").Bind(e.ID)
	}
	if err := tx.exec(ctx, s.String(), s.Args...); err != nil {
		return fmt.Errorf("write %s: %w", ledgerTable, err)
	}
	return nil
}

// pruneLedger forgets feeds that ended long ago, with their parts. One feed in
// sixteen does it, so that a busy ledger is seldom scanned.
func (d *destination) pruneLedger(ctx context.Context) {
	if d.id()[0] != '0' {
		return
	}
	const most = 1000
	var ended []string
	s := d.db.SQL("SELECT id FROM ", d.ledger(), " WHERE closed AND id = whole AND updated < ").Bind(time.Now().Add(-ledgerMemory).Unix()).Add(" LIMIT ").Bind(most)
	err := d.db.Conns.SelectContext(ctx, &ended, s.String(), s.Args...)
	if len(ended) > 0 {
		s = d.db.SQL("DELETE FROM ", d.ledger(), " WHERE whole IN (NULL")
		for _, id := range ended {
			s.Add(", ").Bind(id)
		}
		_, err = d.db.Conns.ExecContext(ctx, s.Add(")").String(), s.Args...)
	}
	if err != nil && d.env.Logger != nil {
		d.env.Logger.Warn("old rows stay in "+ledgerTable, "error", d.db.Explain(err))
	}
}
