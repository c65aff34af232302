package feeds

import (
	"context"
	"strings"

	"github.com/gridnode/gridnode/grid"
)

// Resuming a feed after a later one of its code would write old data over new.
// So each code lists its open feeds, and one that succeeds marks those before it:
// the mark lasts as long as the failed feed does, which the later feed may not.

// maxOvertaken bounds the marks in one commit. The next success sets the rest.
const maxOvertaken = 1000

func (f *feed) codeKey() string { return codePrefix(f.spec.Code) + string(f.id) }

// joinCode makes the feed the current one of its code.
func (f *feed) joinCode() []grid.KeyOp {
	if f.spec.Code == "" || f.spec.Replay != nil {
		return nil
	}
	return []grid.KeyOp{grid.Put(f.codeKey(), []byte(f.id)), grid.Delete(f.id.overtakenKey())}
}

// overtake marks the open feeds of the code that came before this one.
func (f *feed) overtake(ctx context.Context) ([]grid.KeyOp, error) {
	if f.spec.Code == "" || f.spec.Replay != nil {
		return nil, nil
	}
	view, err := f.read(ctx, grid.Query{
		Ranges: []grid.Range{{Prefix: codePrefix(f.spec.Code), Limit: maxOvertaken, KeysOnly: true}},
	})
	if err != nil {
		return nil, err
	}
	var ops []grid.KeyOp
	for _, row := range view.Ranges[0].Rows {
		if earlier := feedID(strings.TrimPrefix(row.Key, codePrefix(f.spec.Code))); earlier < f.id {
			ops = append(ops, grid.Delete(row.Key), grid.Put(earlier.overtakenKey(), []byte(f.id)))
		}
	}
	return ops, nil
}

// overtakenBy returns a later feed of the code that was not cancelled, if there is one.
func (f *feed) overtakenBy(ctx context.Context) (feedID, error) {
	if f.spec.Code == "" {
		return "", nil
	}
	view, err := f.read(ctx, grid.Query{
		Keys:   []string{f.id.overtakenKey()},
		Ranges: []grid.Range{{Prefix: codePrefix(f.spec.Code), After: f.codeKey(), Limit: 1}},
	})
	if err != nil {
		return "", err
	}
	if later := view.Ranges[0].Rows; len(later) > 0 {
		return feedID(later[0].Value), nil
	}
	return feedID(view.Values[0]), nil
}
