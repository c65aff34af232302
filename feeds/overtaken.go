package feeds

import (
	"context"
	"strings"

	"github.com/gridnode/gridnode/grid"
)

// Resuming a feed after a later one of its code would write old data over new.
// So each code lists its open feeds, and one that succeeds marks those before it:
// the mark lasts as long as the failed feed does, which the later feed may not.

const (
	// maxOvertaken bounds the marks in one commit. The next success sets the rest.
	maxOvertaken = 1000
	// firstSiblings is how many feeds of a code are read at first. Most searches end among them.
	firstSiblings = 8
)

func (f *feed) codeKey() string { return codePrefix(f.spec.Code) + string(f.id) }

// joinCode makes the feed the current one of its code.
func (f *feed) joinCode() []grid.KeyOp {
	if f.spec.Code == "" || f.spec.Replay != nil {
		return nil
	}
	return []grid.KeyOp{grid.Put(f.codeKey(), []byte(f.id)), grid.Delete(f.id.overtakenKey())}
}

// sibling is another open feed of the same code.
type sibling struct {
	id feedID
	// later is set if it was accepted after the feed that asks. Ids do not tell:
	// a push has its id from before its upload.
	later bool
}

// eachSibling visits them in the order of their ids, until visit returns false.
func (f *feed) eachSibling(ctx context.Context, visit func(sibling) bool) error {
	span := grid.Range{Prefix: codePrefix(f.spec.Code), Limit: firstSiblings, KeysOnly: true}
	for {
		view, err := f.read(ctx, grid.Query{Ranges: []grid.Range{span}})
		if err != nil {
			return err
		}
		page := view.Ranges[0]
		var ids []feedID
		var jobs []grid.Ref
		for _, row := range page.Rows {
			if id := feedID(strings.TrimPrefix(row.Key, span.Prefix)); id != f.id {
				ids, jobs = append(ids, id), append(jobs, id.job())
			}
			span.After = row.Key
		}
		if len(jobs) > 0 {
			if view, err = f.read(ctx, grid.Query{Jobs: jobs}); err != nil {
				return err
			}
		}
		for i, job := range view.Jobs {
			if job != nil && !visit(sibling{ids[i], job.ID.Seq > f.job.ID.Seq}) {
				return nil
			}
		}
		if !page.More {
			return nil
		}
		span.Limit = min(2*span.Limit, maxOvertaken)
	}
}

// overtake marks the open feeds of the code that were accepted before this one.
func (f *feed) overtake(ctx context.Context) (ops []grid.KeyOp, _ error) {
	if f.spec.Code == "" || f.spec.Replay != nil {
		return nil, nil
	}
	marked, past := 0, 0
	err := f.eachSibling(ctx, func(s sibling) bool {
		if !s.later {
			ops = append(ops, grid.Delete(codePrefix(f.spec.Code)+string(s.id)), grid.Put(s.id.overtakenKey(), []byte(f.id)))
			marked++
		} else if s.id.time().After(f.job.CreatedAt) {
			// Ids from after this feed's acceptance are all of later feeds. A few more
			// are looked at, since the nodes' clocks differ.
			past++
		}
		return marked < maxOvertaken && past < firstSiblings-1
	})
	return ops, err
}

// overtakenBy returns a later feed of the code that was not cancelled, if there is one.
func (f *feed) overtakenBy(ctx context.Context) (later feedID, _ error) {
	if f.spec.Code == "" {
		return "", nil
	}
	err := f.eachSibling(ctx, func(s sibling) bool {
		if s.later {
			later = s.id
		}
		return !s.later
	})
	if err != nil || later != "" {
		return later, err
	}
	// The mark is read last: a later feed that has left the list meanwhile has set it.
	view, err := f.read(ctx, grid.Query{Keys: []string{f.id.overtakenKey()}})
	if err != nil {
		return "", err
	}
	return feedID(view.Values[0]), nil
}
