package feeds

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"regexp"
	"strconv"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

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

func parseViolationID(id string) (pack string, place int, ok bool) {
	parts := violationIDPattern.FindStringSubmatch(id)
	if parts == nil {
		return "", 0, false
	}
	place, _ = strconv.Atoi(parts[2])
	return parts[1], place, true
}

// storedViolation is a violation with its id.
type storedViolation struct {
	ID string `json:"id"`
	pipeline.Violation
	// Corrected says, in the source of a replay, that the record has been edited.
	Corrected bool `json:"corrected,omitzero"`
}

// isBlank reports whether v only holds the place in its pack of one that has been replayed.
func isBlank(v pipeline.Violation) bool { return v.Rule == "" }

// packViolations makes one stored value of violations, and adds them to counts.
func packViolations(violations []pipeline.Violation, counts *ruleCounts) ([]byte, error) {
	for i := range violations {
		v := &violations[i]
		if tooDeepToWrap(v.Record) {
			v.Rule, v.Record, v.Kinds = pipeline.RuleMalformed, encode(string(v.Record)), ""
			v.Message += "; the record nests too deep to be kept as JSON"
		}
		counts.add(v.Rule, 1)
	}
	return packJSON(violations)
}

// tooDeepToWrap reports a record that would take a pack or a listing past the nesting that JSON decoders allow.
func tooDeepToWrap(record []byte) bool {
	const suspect, wrappers = 9000, 8
	return bytes.Count(record, []byte("["))+bytes.Count(record, []byte("{")) > suspect &&
		!json.Valid([]byte(strings.Repeat("[", wrappers)+string(record)+strings.Repeat("]", wrappers)))
}

func packJSON[T any](violations []T) ([]byte, error) {
	var data bytes.Buffer
	encoder := json.NewEncoder(&data)
	encoder.SetEscapeHTML(false) // a record comes back as it was read
	if err := encoder.Encode(violations); err != nil {
		return nil, fmt.Errorf("store violations: %w", err)
	}
	pack := storedBlock(packBlock(data.Bytes()))
	pack.setCounts(len(violations), 0)
	return pack, nil
}

func unpackViolations(pack storedBlock) ([]pipeline.Violation, error) {
	return unpackJSON[pipeline.Violation](pack)
}

func unpackJSON[T any](pack storedBlock) ([]T, error) {
	data, err := pack.unpack(nil)
	if err != nil {
		return nil, err
	}
	var violations []T
	err = jsonv2.Unmarshal(data, &violations, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	return violations, err
}

// Violations lists a feed's stored violations in source order. next is empty at the end.
func (s *Service) Violations(ctx context.Context, id, after string, limit int) (items []api.Violation, next string, err error) {
	f, err := s.find(ctx, id)
	if err != nil {
		return nil, "", err
	}
	items, limit = []api.Violation{}, pageSize(limit)
	for v, err := range f.violations(ctx, after) {
		if err != nil {
			return nil, "", err
		}
		if len(items) == limit {
			return items, items[limit-1].ID, nil
		}
		items = append(items, describeViolation(v.ID, v.Violation))
	}
	return items, "", nil
}

// violations yields those that follow the one with the id after, which may be empty.
func (f *feed) violations(ctx context.Context, after string) iter.Seq2[storedViolation, error] {
	return func(yield func(storedViolation, error) bool) {
		first, skip, ok := parseViolationID(after)
		if !ok && after != "" {
			yield(storedViolation{}, refuse(grid.ErrInvalid, "after: %q is not the id of a violation", after))
			return
		}
		err := f.eachPack(ctx, first, func(name string, violations []pipeline.Violation) bool {
			for i, v := range violations {
				if (name != first || i >= skip) && !isBlank(v) && !yield(storedViolation{ID: name + "-" + strconv.Itoa(i+1), Violation: v}, nil) {
					return false
				}
			}
			return true
		})
		if err != nil {
			yield(storedViolation{}, fmt.Errorf("read the violations of feed %s: %w", f.id, err))
		}
	}
}

// eachPack visits the committed packs from the one named first, until visit returns false.
func (f *feed) eachPack(ctx context.Context, first string, visit func(name string, violations []pipeline.Violation) bool) error {
	prefix := f.id.violationsPrefix(f.control.Generation)
	q := grid.Query{Ranges: []grid.Range{{Prefix: prefix, Limit: packsPerRead, MaxBytes: packBytesPerRead}}}
	if first != "" {
		q.Ranges[0].After, q.Keys = prefix+first, []string{prefix + first}
	}
	for {
		view, err := f.read(ctx, q)
		if err != nil {
			return err
		}
		rows := view.Ranges[0].Rows
		if len(q.Keys) > 0 && view.Values[0] != nil {
			rows = append([]grid.Row{{Key: q.Keys[0], Value: view.Values[0]}}, rows...)
		}
		for _, row := range rows {
			name := strings.TrimPrefix(row.Key, prefix)
			if seqOf(name) > f.cascade.Blocks {
				return nil // staged
			}
			violations, err := unpackViolations(row.Value)
			if err != nil || !visit(name, violations) {
				return err
			}
			q.Ranges[0].After = row.Key
		}
		if q.Keys = nil; !view.Ranges[0].More {
			return nil
		}
	}
}

// dropViolations notes in the control record that the feed has none left, and returns the purge of them.
func (f *feed) dropViolations() grid.KeyOp {
	purge := grid.Purge(f.id.violationsPrefix(f.control.Generation))
	f.control.Generation++
	f.control.Dismissed = f.everViolated()
	return purge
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
	// A replay wipes nothing, and its records were all rejected to begin with.
	if f.cascade.Exhausted && f.spec.Part == 0 && f.spec.Replay == nil && fresh > 0 && counts.Read >= allRejectedFrom && counts.Rejected == counts.Read+counts.Added {
		return fmt.Errorf("all %d records were rejected%s", counts.Rejected, f.commonestRule())
	}
	return nil
}

func (f *feed) commonestRule() string {
	top := f.everViolated().ranked()[0]
	return fmt.Sprintf(" (%d by the rule %q)", top.Count, top.Rule)
}
