package sql

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"

	"github.com/gridnode/gridnode/connect/sqldb"
	"github.com/gridnode/gridnode/pipeline"
)

// destination is the target as one call of one feed sees it.
type destination struct {
	*target
	db    *sqldb.DB
	env   pipeline.Env
	name  sqldb.Name
	state state
}

// identify names a feed's work at this target. Ids of feeds repeat from one data folder to the next.
func (d *destination) identify(feed, work string) string {
	started := d.env.Started.UnixMicro()
	if work != "" {
		feed, started = work, 0
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %d %q %q", d.env.Pipeline, feed, started, d.place, d.name))
	return hex.EncodeToString(sum[:12])
}

func (d *destination) id() string { return d.identify(d.env.FeedID, d.env.Work) }

func (d *destination) wholeID() string {
	if d.env.Whole == "" {
		return d.id()
	}
	return d.identify(d.env.Whole, d.env.WholeWork)
}

// beside names a table in the schema of the target's.
func (d *destination) beside(table string) sqldb.Name {
	return sqldb.Name{Schema: d.name.Schema, Table: table}
}

func (d *destination) write(ctx context.Context, delivery pipeline.Delivery) ([]pipeline.Violation, error) {
	b, err := surveyBatch(delivery)
	if err != nil {
		return nil, err
	}
	defer b.release()
	if d.state.Seq == 0 {
		if err := errors.Join(d.checkTable(ctx), d.createLedger(ctx)); err != nil {
			return nil, err
		}
	}
	// A former owner must not even change the table's columns.
	if e, err := d.readOpenEntry(ctx, d.db.Conns); errors.Is(err, errClosed) {
		return nil, d.retrace(e, delivery, b)
	} else if err != nil {
		return nil, err
	}
	l := &loader{destination: d}
	if b.records > 0 { // else it only empties groups
		if l, err = d.prepare(ctx, b); err != nil {
			return nil, err
		}
	}
	groups, err := d.newRegrouper(ctx, b)
	if err != nil {
		return nil, err
	}
	var refused []refusal
	err = d.transact(ctx, func(tx *transaction) error {
		e, err := d.readOpenEntry(ctx, tx.conn)
		if err != nil {
			return err
		}
		if err := d.checkOverlap(e, delivery, b); err != nil {
			return err
		}
		if groups != nil {
			if err := groups.regroup(ctx, tx, b.after(e.Seq)); err != nil {
				return err
			}
		}
		fresh, err := l.load(ctx, tx, b.after(e.Seq))
		if err != nil {
			return err
		}
		// The ledger keeps a delivery's refusals until the feed has committed them.
		e.refused = append(slices.DeleteFunc(e.refused, func(r refusal) bool { return r.Seq <= d.state.Seq }), fresh...)
		e.Tally += tally(delivery, e.Seq, b.last()) + int64(len(fresh))
		e.Seq, refused = max(e.Seq, b.last()), e.refused
		return d.writeEntry(ctx, tx, e)
	})
	if errors.Is(err, errClosed) && d.staged() {
		err = errors.Join(err, d.dropStage(ctx)) // it may have been made again just now
	}
	if err != nil {
		return nil, err
	}
	violations := b.violations(refused)
	d.state.Tally += tally(delivery, d.state.Seq, b.last()) + int64(len(violations))
	if d.state.Seq = b.last(); d.staged() {
		d.state.add(b.records-len(violations), l.columnNames())
		d.state.Grouped = d.state.Grouped || groups != nil
	}
	return violations, nil
}

// close ends the feed's entry in the ledger, once. If the feed is finished, and not cancelled,
// it puts any staged rows in place.
func (d *destination) close(ctx context.Context, finished bool) error {
	if err := d.createLedger(ctx); err != nil {
		return err
	}
	var statements []string
	if finished && (d.state.Rows > 0 || d.state.Grouped || d.Mode == modeReplace) {
		var err error
		if statements, err = d.publication(ctx); err != nil {
			return err
		}
	}
	err := d.transact(ctx, func(tx *transaction) error {
		e, err := d.readOpenEntry(ctx, tx.conn)
		if finished && (err == nil || errors.Is(err, errClosed) && d.env.Whole == "") {
			err = cmp.Or(d.checkEnd(e), err)
		}
		if err != nil {
			return err
		}
		if !finished {
			e.Tally = abandoned
		}
		for _, statement := range statements {
			if err := tx.exec(ctx, statement); err != nil {
				return fmt.Errorf("put the new rows in place: %w", err)
			}
		}
		e.Closed, e.refused = true, nil
		return d.writeEntry(ctx, tx, e)
	})
	if err != nil && !errors.Is(err, errClosed) {
		return err
	}
	if d.staged() && d.env.Whole == "" {
		if err := d.dropStage(ctx); err != nil {
			return err
		}
	}
	d.pruneLedger(ctx)
	return nil
}
