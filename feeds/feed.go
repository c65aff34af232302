package feeds

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/gridnode/gridnode/grid"
	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/pipeline/record"
)

// feed is one feed's records and jobs, as of one consistent read.
type feed struct {
	*Service
	id   feedID
	spec specRecord
	text []byte
	// snapshot, if set, is read in the place of the partition.
	snapshot *grid.Snapshot
	// running, if set, is the attempt of one of the feed's jobs that does the reading.
	running *grid.Attempt

	control       controlRecord
	cascade       cascadeRecord
	targets       []targetRecord
	requests      int64
	undelivered   int64 // of the whole partition
	job           *grid.Status
	distributions []*grid.Status // nil until the feed has begun

	// The stored bytes of the two records, for a commit that depends on them.
	sameControl, sameCascade grid.Check

	// Set by bind.
	def *pipeline.Definition
	env pipeline.Env
	// try is which try of the next page the feed's job is making, from 1.
	try int

	// ungathered says that the counts include those of parts which still have their violations.
	ungathered bool
	// firstOps join the change that creates the feed.
	firstOps []grid.KeyOp
}

// find loads the feed that a user named.
func (s *Service) find(ctx context.Context, text string) (*feed, error) {
	id, err := parseFeedID(text)
	if err != nil {
		return nil, err
	}
	return s.load(ctx, id)
}

func (s *Service) load(ctx context.Context, id feedID) (*feed, error) {
	f, err := s.identify(ctx, id)
	if err != nil {
		return nil, err
	}
	_, err = f.refresh(ctx)
	return f, err
}

// identify reads the part of a feed that never changes.
func (s *Service) identify(ctx context.Context, id feedID) (*feed, error) {
	return identified(ctx, &feed{Service: s, id: id})
}

// identified is identify for a feed that has been told where to read.
func identified(ctx context.Context, f *feed) (*feed, error) {
	id := f.id
	view, err := f.read(ctx, grid.Query{Keys: []string{id.specKey(), id.definitionKey()}})
	// The grid refuses a partition that the cluster does not have.
	if errors.Is(err, grid.ErrInvalid) || errors.Is(err, grid.ErrNotFound) || err == nil && view.Values[0] == nil {
		return nil, id.notFound()
	}
	if err != nil {
		return nil, fmt.Errorf("read feed %s: %w", id, err)
	}
	f.text = view.Values[1]
	f.spec, err = decode[specRecord](view.Values[0])
	return f, err
}

func (id feedID) notFound() error { return refuse(grid.ErrNotFound, "there is no feed %s", id) }

// refresh reads the rest, and the given ranges as of the same moment.
func (f *feed) refresh(ctx context.Context, ranges ...grid.Range) ([]grid.Rows, error) {
	q := grid.Query{
		Keys:   []string{f.id.controlKey(), f.id.cascadeKey(), f.id.requestsKey(), undeliveredKey},
		Jobs:   append([]grid.Ref{f.id.job()}, f.distributionRefs()...),
		Ranges: ranges,
	}
	fixed := len(q.Keys)
	for i := range f.spec.Targets {
		q.Keys = append(q.Keys, f.id.targetKey(i))
	}
	view, err := f.read(ctx, q)
	if err != nil {
		return nil, fmt.Errorf("read feed %s: %w", f.id, err)
	}
	if view.Values[0] == nil || view.Values[1] == nil {
		return nil, f.id.notFound() // its retention ran out just now
	}
	f.sameControl = grid.Check{Key: q.Keys[0], Value: view.Values[0]}
	f.sameCascade = grid.Check{Key: q.Keys[1], Value: view.Values[1]}
	f.requests, f.undelivered = grid.Counter(view.Values[2]), grid.Counter(view.Values[3])
	f.job, f.distributions = view.Jobs[0], view.Jobs[1:]
	if f.control, err = decode[controlRecord](view.Values[0]); err != nil {
		return nil, err
	}
	if f.cascade, err = decode[cascadeRecord](view.Values[1]); err != nil {
		return nil, err
	}
	f.targets = make([]targetRecord, len(f.spec.Targets))
	for i := range f.targets {
		if f.targets[i], err = decode[targetRecord](view.Values[fixed+i]); err != nil {
			return nil, err
		}
	}
	f.showWindow()
	return view.Ranges, nil
}

// bind prepares what the feed's source, steps and targets need.
func (f *feed) bind(term uint64) (err error) {
	if f.def, err = f.definitions.parse(f.spec.Pipeline, f.text, f.cfg.Connectors); err != nil {
		return fmt.Errorf("this node cannot run the definition: %w", err)
	}
	var given map[string]record.Value
	if err := json.Unmarshal(f.spec.Params, &given); err != nil {
		return fmt.Errorf("decode the params: %w", err)
	}
	f.env = f.cfg.Env
	f.env.Pipeline, f.env.FeedID, f.env.Started = f.spec.Pipeline, string(f.id), f.spec.CreatedAt
	f.env.Work, f.env.WholeWork = f.spec.Work, f.spec.WholeWork
	if f.spec.FilesRoot != "" && !f.env.Confined {
		f.env.FilesRoot = f.spec.FilesRoot
	}
	f.env.Fields, f.env.Term, f.env.RenewGrant = f.def.Fields, term, f.renewGrant
	if f.env.Replay = f.spec.Replay != nil; f.env.Replay {
		replayed := *f.def
		replayed.Source, replayed.Incremental = f.replaySource(), nil
		f.def = &replayed
	}
	if f.spec.Part > 0 {
		f.env.Part, f.env.Whole, f.env.Started = record.Int(int64(f.spec.Part)), string(f.spec.Parent), f.spec.WholeCreatedAt
	}
	if inc := f.def.Incremental; inc != nil {
		f.env.Increment.Field = inc.Field
	}
	f.showWindow()
	f.env.Logger = f.cfg.Logger.With("pipeline", f.spec.Pipeline, "feed", string(f.id), f.spec.Trace.LogAttr())
	f.env.Params, err = f.def.BindParams(given)
	return err
}

// open identifies and binds the feed of an attempt. It returns nil for a feed
// that this process must leave alone.
func (s *Service) open(ctx context.Context, a *grid.Attempt) (f *feed, target int, err error) {
	p, err := decode[payload](a.Payload)
	if err != nil {
		return nil, 0, err
	}
	if _, err := parseFeedID(string(p.Feed)); err != nil {
		return nil, 0, err
	}
	if f, err = identified(ctx, &feed{Service: s, id: p.Feed, running: a}); err != nil {
		return nil, 0, err
	}
	if a.Kind != kindCleanup && s.parked(f.root()) {
		return nil, 0, nil
	}
	f.label(ctx)
	if err := f.bind(a.Term); err != nil {
		return f, p.Target, err
	}
	f.env.Logger = f.env.Logger.With("job", a.ID.String(), "partition", a.ID.Partition)
	return f, p.Target, nil
}

func (f *feed) distributionRefs() []grid.Ref {
	refs := make([]grid.Ref, len(f.spec.Targets))
	for i := range refs {
		refs[i] = f.id.distribution(i)
	}
	return refs
}

func (f *feed) commit(ctx context.Context, c grid.Change) error {
	receipts, err := f.grid.Commit(ctx, f.id.partition(), c)
	for _, r := range receipts {
		err = errors.Join(err, r.Err)
	}
	return err
}

func (f *feed) cancelled() bool { return !f.control.CancelledAt.IsZero() }
func (f *feed) settled() bool   { return !f.cascade.SettledAt.IsZero() }

// begun reports whether the feed's job has taken up the current round.
func (f *feed) begun() bool { return f.cascade.Round == f.control.Round }

// state needs the job as well as the records: a crash can use up the job's
// attempts without any code of this package running.
func (f *feed) state() grid.State {
	switch {
	case f.cancelled():
		return grid.Cancelled
	case f.settled():
		return grid.Succeeded
	case f.job == nil:
		return grid.Cancelled
	case f.job.State == grid.Queued && f.begun():
		return grid.Running
	}
	return f.job.State
}

// backlog is the stored size of the feed's undelivered blocks.
func (f *feed) backlog() (bytes int64) {
	for i, t := range f.targets {
		bytes += f.cascade.Outputs[i].Bytes - t.Bytes
	}
	return bytes
}

// drained reports whether a target has had every committed block.
func (f *feed) drained(target int) bool {
	return f.targets[target].Last == f.cascade.Outputs[target].Last
}

// outage returns a target's outage in this round, which is zero if it has none.
func (f *feed) outage(target int) outage {
	if o := f.targets[target].Outage; o.Round == f.control.Round {
		return o
	}
	return outage{}
}
