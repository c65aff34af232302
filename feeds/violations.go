package feeds

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"strconv"
	"strings"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/grid"
	"github.com/gridnode/gridnode/pipeline"
)

const (
	// allRejectedFrom is the size from which a feed with no good record is taken
	// for a wrong schema or a wrong file, and not for a few bad rows.
	allRejectedFrom = 100
	// packsPerRead and packBytesPerRead bound one read of stored violations.
	packsPerRead     = 256
	packBytesPerRead = 256 << 10
)

// A violation's id is the name of its pack and its place in that.
var violationIDPattern = regexp.MustCompile(`^([0-9a-f]{10}(?:t[0-9]+(?:p[0-9a-f]{10})?)?)-([0-9]{1,9})$`)

// packViolations makes one stored value of violations, and adds them to counts.
func packViolations(violations []pipeline.Violation, counts *ruleCounts) ([]byte, error) {
	var data bytes.Buffer
	encoder := json.NewEncoder(&data)
	encoder.SetEscapeHTML(false) // a record comes back as it was read
	if err := encoder.Encode(violations); err != nil {
		return nil, fmt.Errorf("store violations: %w", err)
	}
	for _, v := range violations {
		counts.add(v.Rule, 1)
	}
	pack := storedBlock(packBlock(data.Bytes()))
	pack.setCounts(len(violations), 0)
	return pack, nil
}

func unpackViolations(pack storedBlock) ([]pipeline.Violation, error) {
	data, err := pack.unpack(nil)
	if err != nil {
		return nil, err
	}
	return decode[[]pipeline.Violation](data)
}

// Violations lists a feed's stored violations in source order. next is empty at the end.
func (s *Service) Violations(ctx context.Context, id, after string, limit int) (items []api.Violation, next string, err error) {
	f, err := s.find(ctx, id)
	if err != nil {
		return nil, "", err
	}
	prefix := f.id.violationsPrefix(f.control.Generation)
	packs := grid.Range{Prefix: prefix, Limit: packsPerRead, MaxBytes: packBytesPerRead}
	q := grid.Query{}
	skip := 0 // of the pack that holds after
	if after != "" {
		parts := violationIDPattern.FindStringSubmatch(after)
		if parts == nil {
			return nil, "", refuse(grid.ErrInvalid, "after: %q is not the id of a violation", after)
		}
		packs.After, q.Keys = prefix+parts[1], []string{prefix + parts[1]}
		skip, _ = strconv.Atoi(parts[2])
	}
	items, limit = []api.Violation{}, pageSize(limit)
	for {
		q.Ranges = []grid.Range{packs}
		view, err := s.grid.Read(ctx, f.id.partition(), q)
		if err != nil {
			return nil, "", fmt.Errorf("read the violations of feed %s: %w", id, err)
		}
		rows := view.Ranges[0].Rows
		if len(q.Keys) > 0 && view.Values[0] != nil {
			rows = append([]grid.Row{{Key: q.Keys[0], Value: view.Values[0]}}, rows...)
		} else {
			skip = 0
		}
		for _, row := range rows {
			name := strings.TrimPrefix(row.Key, prefix)
			if seqOf(name) > f.cascade.Blocks {
				return items, "", nil // staged
			}
			violations, err := unpackViolations(row.Value)
			if err != nil {
				return nil, "", err
			}
			for i := skip; i < len(violations); i++ {
				if len(items) == limit {
					return items, items[limit-1].ID, nil
				}
				items = append(items, describeViolation(name+"-"+strconv.Itoa(i+1), violations[i]))
			}
			packs.After, skip = row.Key, 0
		}
		if q.Keys = nil; !view.Ranges[0].More {
			return items, "", nil
		}
	}
}

func describeViolation(id string, v pipeline.Violation) api.Violation {
	return api.Violation{
		ID: id, Rule: v.Rule, Field: v.Field, Message: v.Message, Target: v.Target, Record: v.Record,
		Position: api.Position{File: v.Position.File, Page: v.Position.Page, Row: v.Position.Row},
	}
}

// everViolated counts all the feed's violations by rule, dismissed or not.
func (f *feed) everViolated() ruleCounts {
	counts := maps.Clone(f.cascade.Rules)
	for _, t := range f.targets {
		for rule, n := range t.Refused {
			counts.add(rule, n)
		}
	}
	return counts
}

func (f *feed) storedViolations() ruleCounts {
	counts := f.everViolated()
	for rule, n := range f.control.Dismissed {
		counts.add(rule, -n)
	}
	maps.DeleteFunc(counts, func(_ string, n int64) bool { return n == 0 })
	return counts
}

// violationLimit says which limit the feed's violations have passed, if any.
func (f *feed) violationLimit() error {
	counts := f.counts()
	fresh := counts.Rejected - f.control.Tolerated
	if limit := f.def.Limits.MaxViolations; limit >= 0 && fresh > limit {
		return fmt.Errorf("%d records were rejected, more than the %d that max_violations allows%s", fresh, limit, f.commonestRule())
	}
	if f.cascade.Exhausted && fresh > 0 && counts.Read >= allRejectedFrom && counts.Rejected == counts.Read+counts.Added {
		return fmt.Errorf("all %d records were rejected%s", counts.Rejected, f.commonestRule())
	}
	return nil
}

func (f *feed) commonestRule() string {
	top := f.everViolated().ranked()[0]
	return fmt.Sprintf(" (%d by the rule %q)", top.Count, top.Rule)
}
