package feeds

import (
	"context"
	"fmt"
	"iter"
	"strings"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/grid"
)

const (
	defaultPageSize = 100
	maxPageSize     = 10_000
	// feedsPerScan are read from an index at a time, and parallelLoads of them at once.
	feedsPerScan  = 128
	parallelLoads = 32
)

func pageSize(limit int) int {
	if limit <= 0 {
		return defaultPageSize
	}
	return min(limit, maxPageSize)
}

// Filter selects feeds. An empty field selects all.
type Filter struct {
	Pipeline, State, Parent string
	// After is the next of the page before.
	After string
	Limit int
}

// Feeds lists feeds, newest first. next is empty at the end.
func (s *Service) Feeds(ctx context.Context, filter Filter) (items []api.Feed, next string, err error) {
	state, known := grid.ParseState(filter.State)
	if filter.State != "" && !known {
		return nil, "", refuse(grid.ErrInvalid, "state: %q is not queued, running, succeeded, failed or cancelled", filter.State)
	}
	if filter.After != "" && !feedIDPattern.MatchString(filter.After) {
		return nil, "", refuse(grid.ErrInvalid, "after: %q is not the id of a feed", filter.After)
	}
	if filter.Parent != "" && !feedIDPattern.MatchString(filter.Parent) {
		return nil, "", refuse(grid.ErrInvalid, "parent: %q is not the id of a feed", filter.Parent)
	}
	index := allPrefix
	switch {
	case filter.Parent != "":
		index = feedID(filter.Parent).childrenPrefix()
	case known && state != grid.Succeeded && state != grid.Cancelled:
		index = openPrefix
	case filter.Pipeline != "":
		index = ofPipelinePrefix(filter.Pipeline)
	}
	items, limit := []api.Feed{}, pageSize(filter.Limit)
	for f, err := range s.scan(ctx, index, filter.Pipeline, feedID(filter.After)) {
		if err != nil {
			return nil, "", err
		}
		if known && f.state() != state {
			continue
		}
		if len(items) == limit {
			return items, items[limit-1].ID, nil
		}
		item, err := f.report(ctx)
		if err != nil {
			return nil, "", err
		}
		items = append(items, item)
	}
	return items, "", nil
}

// scan yields the feeds of an index that come after an id, and are of the pipeline if one is named.
func (s *Service) scan(ctx context.Context, index, pipeline string, after feedID) iter.Seq2[*feed, error] {
	return func(yield func(*feed, error) bool) {
		r := grid.Range{Prefix: index, After: index + after.inverted(), Limit: feedsPerScan}
		for {
			feeds, found, err := s.scanOnce(ctx, r, pipeline)
			if err != nil {
				yield(nil, fmt.Errorf("list feeds: %w", err))
				return
			}
			for _, f := range feeds {
				if f != nil && !yield(f, nil) {
					return
				}
			}
			if !found.More {
				return
			}
			r.After = found.Rows[len(found.Rows)-1].Key
		}
	}
}

// scanOnce returns a feed for each row that is wanted, or nil if it has just expired.
func (s *Service) scanOnce(ctx context.Context, r grid.Range, pipeline string) ([]*feed, grid.Rows, error) {
	found, err := s.grid.Scan(ctx, r)
	if err != nil {
		return nil, found, err
	}
	var ids []feedID
	for _, row := range found.Rows {
		if pipeline == "" || string(row.Value) == pipeline {
			ids = append(ids, feedID(feedID(strings.TrimPrefix(row.Key, r.Prefix)).inverted()))
		}
	}
	feeds, err := s.loadAll(ctx, ids)
	return feeds, found, err
}
