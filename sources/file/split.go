package file

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/gridnode/gridnode/formats"
	"github.com/gridnode/gridnode/pipeline"
)

const (
	maxParts = 1024
	// With auto there are partsPerNode parts for each node, unless they would be smaller than leastPartBytes.
	partsPerNode, leastPartBytes = 2, 16 << 20

	auto partCount = -1
)

// partCount is the split key.
type partCount int

func (p *partCount) UnmarshalText(text []byte) error {
	n, err := strconv.Atoi(string(text))
	if *p = partCount(n); string(text) == "auto" {
		*p = auto
	} else if err != nil || n < 1 || n > maxParts {
		return fmt.Errorf("split is auto, or a number of parts from 1 to %d", maxParts)
	}
	return nil
}

func (s *source) Splits() bool { return s.parts != 0 }

// Split cuts the files into parts of about equal size. An edge inside a file is found by passing
// over all records before it: nothing at a byte says whether it is inside quotes.
func (s *source) Split(ctx context.Context, env pipeline.Env, nodes int) ([]pipeline.Cursor, error) {
	r, err := s.open(ctx, env, cursor{})
	if err != nil {
		return nil, err
	}
	defer r.Close()
	defer r.follow(ctx)()
	total, parts := r.ahead, int64(s.parts)
	if s.parts == auto {
		parts = max(min(int64(partsPerNode*nodes), total/leastPartBytes, maxParts), 1)
	}
	edges := []cursor{{}}
	for part := int64(1); part < parts && r.more(); part++ {
		if err := r.skipTo(ctx, total*part/parts); err != nil {
			return nil, classify(ctx, err)
		}
		edge := r.at
		if edge.From = r.done(); r.more() && edge.From > edges[len(edges)-1].From {
			edges = append(edges, edge)
		}
	}
	cursors := make([]pipeline.Cursor, len(edges))
	for i, edge := range edges {
		if i+1 < len(edges) {
			edge.Until = &edges[i+1]
		}
		if cursors[i], err = json.Marshal(edge); err != nil {
			return nil, err
		}
	}
	return cursors, nil
}

// skipTo moves the cursor to the first place, from an offset in all the files on, where a part can begin.
func (r *reader) skipTo(ctx context.Context, offset int64) error {
	for r.more() && r.done() < offset {
		if r.file == nil {
			next := r.waiting[0]
			if format, _ := formats.Choose(r.format, next.Name); r.behind+next.Size <= offset || !format.Divisible() { // list has checked it
				r.waiting, r.ahead, r.behind = r.waiting[1:], r.ahead-next.Size, r.behind+next.Size
				r.at = cursor{File: []byte(next.Name), Done: true}
				continue
			}
			if err := r.begin(ctx); err != nil {
				return err
			}
		}
		err := io.EOF
		if records, divisible := r.records.Reader.(formats.Divisible); divisible {
			err = records.Skip(offset - r.behind)
			r.at.Position = records.Position()
		}
		if errors.Is(err, io.EOF) {
			r.end()
		} else if err != nil {
			return r.inFile(err)
		}
	}
	return nil
}
