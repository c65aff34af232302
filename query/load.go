package query

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/gridnode/gridnode/grid"
	"github.com/gridnode/gridnode/query/engine"
	"github.com/gridnode/gridnode/query/rows"
)

// loading is the first line of a request to store a feed's rows. A pack follows,
// in which each row has the number of its block as one more value.
type loading struct {
	Table  *engine.Table `json:"table"`
	Writer string        `json:"writer,omitzero"`
}

// load stores rows in a partition, in the place of those with the same keys. Of
// rows with one key, the last counts. Without any, it only tells the partition of the definition.
func (s *Service) load(ctx context.Context, t *engine.Table, partition int, writer string, batch []rows.Row) error {
	slices.SortStableFunc(batch, func(a, b rows.Row) int { return strings.Compare(a.Key, b.Key) })
	var pack rows.Builder
	for i, row := range batch {
		if i+1 == len(batch) || batch[i+1].Key != row.Key {
			pack.Add(row)
		}
	}
	line, err := json.Marshal(loading{t, writer})
	if err == nil {
		_, err = s.ask(ctx, readerLoad, partition, false, pack.Pack(append(line, '\n')))
	}
	return err
}

// runLoad passes over the blocks that the partition has had from this writer. So
// neither a repeated delivery nor that of a former owner can undo a later write.
func (s *Service) runLoad(ctx context.Context, request []byte, snapshot *grid.Snapshot) ([]byte, error) {
	line, pack, _ := bytes.Cut(request, []byte("\n"))
	var l loading
	if err := json.Unmarshal(line, &l); err != nil {
		return nil, fmt.Errorf("decode rows for a table: %w", err)
	}
	width := len(l.Table.Columns)
	batch, err := rows.Unpack(pack, width+1)
	if err != nil {
		return nil, err
	}
	return nil, s.commit(ctx, snapshot, func(change *grid.Change) error {
		part, err := open(snapshot, l.Table)
		if err != nil {
			return err
		}
		had, known, err := mark(snapshot, l.Writer)
		if err != nil {
			return err
		}
		fresh, last := make([]rows.Row, 0, len(batch)), had
		for _, row := range batch {
			if block := uint64(row.Values[width].Int()); block > had || !known {
				fresh, last = append(fresh, rows.Row{Key: row.Key, Values: row.Values[:width]}), max(last, block)
			}
		}
		if len(fresh) > 0 {
			setMark(change, l.Writer, last, !known)
		} else if part.Schema == l.Table.Version {
			return nil
		}
		return store(change, l.Table, part, fresh)
	})
}
