package feeds

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/grid"
	"github.com/gridnode/gridnode/pipeline"
)

// A replay is a feed whose source is a copy of another's violations, kept under that
// origin's keys. The two share a partition, so one commit creates the replay and notes
// it in the origin, which admits no second. The violations leave the origin only when
// every target of the replay has finished, so a failure or a cancel loses none.

// replayPackSize is about a block of a file.
const replayPackSize = 1000

// replayRecord is the part of a spec that makes a feed a replay.
type replayRecord struct {
	Of    feedID `json:"of"`
	Count int64  `json:"count"`
	// Passed counts the corrections whose violations the origin no longer had.
	Passed int `json:"passed,omitzero"`
}

func (id feedID) replayPrefix(replay feedID) string {
	return id.prefix() + "replay/" + string(replay) + "/"
}

// ReplayRequest says what to replay. The zero value is all of a feed's violations, as they are.
type ReplayRequest struct {
	// Corrections, if set, limits the replay to the violations that it names.
	Corrections *Corrections
	// Force replays what a cancelled replay may have delivered already.
	Force          bool
	IdempotencyKey string
}

// Replay takes violations of a feed that has ended through the newest version of its
// pipeline, as a new feed. Each goes only to the targets that have not had it.
func (s *Service) Replay(ctx context.Context, id string, req ReplayRequest) (api.Feed, error) {
	var replay feedID
	err := untilAgreed(func() error {
		origin, err := s.find(ctx, id)
		if err == nil {
			replay, err = origin.replay(ctx, req)
		}
		return err
	})
	if err != nil {
		return api.Feed{}, err
	}
	return s.Feed(ctx, string(replay), 0)
}

func (f *feed) replay(ctx context.Context, req ReplayRequest) (feedID, error) {
	var once string
	if req.IdempotencyKey != "" {
		once = onceKey(string(encode([]string{"replay", string(f.id), req.IdempotencyKey})))
		view, err := f.grid.Read(ctx, f.id.partition(), grid.Query{Keys: []string{once}})
		if err != nil {
			return "", fmt.Errorf("look for the first replay with this key: %w", err)
		}
		if first := view.Values[0]; first != nil {
			return feedID(first), nil
		}
	}
	if f.control.Replay != "" {
		return f.afterReplay(ctx)
	}
	if err := cmp.Or(f.checkReplayable(req.Force), f.grid.Room(f.id.partition())); err != nil {
		return "", err
	}
	r, err := f.draftReplay(ctx)
	if err != nil {
		return "", err
	}
	if err := f.stageReplay(ctx, r, req.Corrections); err != nil {
		return "", f.dropStaged(ctx, r, err)
	}
	r.spec.OnceKey, f.control.Replay = once, r.id
	c := r.creation(ctx)
	c.If, c.Ops = append(c.If, f.sameControl), append(c.Ops, put(f.id.controlKey(), f.control))
	f.demand(r.id)
	if err := f.commit(ctx, c); isConflict(err) {
		return "", f.dropStaged(ctx, r, err)
	} else if err != nil {
		return "", fmt.Errorf("submit the replay of feed %s: %w", f.id, err)
	}
	return r.id, nil
}

// afterReplay deals with a request that meets an open replay. It resumes one that an
// earlier process left, and puts aside one that failed before any target kept a record.
func (f *feed) afterReplay(ctx context.Context) (feedID, error) {
	open, err := f.load(ctx, f.control.Replay)
	if err != nil {
		return "", err
	}
	switch state := open.state(); {
	case !state.Ended() && f.parked(open.id):
		_, err := open.resume(ctx)
		return open.id, err
	case state == grid.Failed && !open.hasWritten():
		if _, err := f.Cancel(ctx, string(open.id)); err != nil {
			return "", err
		}
	}
	refused := f.checkNoReplay()
	if _, err := f.refresh(ctx); err != nil {
		return "", err
	}
	if f.control.Replay != open.id {
		return "", grid.ErrConflict
	}
	return "", refused
}

func (f *feed) checkNoReplay() error {
	if f.control.Replay == "" {
		return nil
	}
	return refuse(grid.ErrState, "feed %s is replaying the violations of feed %s: wait for it or, if it has failed, retry or cancel it", f.control.Replay, f.id)
}

func (f *feed) checkReplayable(force bool) error {
	switch state := f.state(); {
	case !state.Ended() || f.cancelled() && !f.settled():
		return refuse(grid.ErrState, "feed %s has not ended: its violations can be replayed once it has", f.id)
	case f.spec.Part > 0:
		return refuse(grid.ErrState, "feed %s is a part of feed %s, which takes over its violations once all parts are read: replay that", f.id, f.spec.Parent)
	case f.spec.Replay != nil && !f.settled():
		return refuse(grid.ErrState, "feed %s is a replay that failed, so feed %s still has these violations: replay that, or retry this one", f.id, f.spec.Replay.Of)
	case len(f.storedViolations()) == 0:
		return refuse(grid.ErrState, "feed %s has no violations to replay", f.id)
	case f.control.BrokenReplay != "" && !force:
		return refuse(grid.ErrState, "feed %s was cancelled after it had delivered some of these violations, which another replay "+
			"could write twice; leave them out of an export if that matters, and force the replay", f.control.BrokenReplay)
	}
	return nil
}

// draftReplay gives the replay the origin's params, code, partition and files root.
func (f *feed) draftReplay(ctx context.Context) (*feed, error) {
	_, newest, err := f.findPipeline(ctx, f.spec.Pipeline)
	if err != nil {
		return nil, err
	}
	now := f.grid.Now().UTC()
	r := &feed{Service: f.Service, id: newFeedID(now, f.id.partition()), text: newest.Text, spec: specRecord{
		Pipeline: f.spec.Pipeline, Version: newest.Version, Params: f.spec.Params, Code: f.spec.Code,
		CreatedAt: now, FilesRoot: f.spec.FilesRoot, Replay: &replayRecord{Of: f.id},
	}}
	if err := r.bind(0); err != nil {
		return nil, refuse(grid.ErrInvalid, "version %d of %s does not fit feed %s: %w", newest.Version, f.spec.Pipeline, f.id, err)
	}
	for i, t := range r.def.Targets {
		if key := t.WouldWipe(); key != "" {
			return nil, refuse(grid.ErrInvalid, "by its %s, target %d (%s) would keep only the replayed records: run the pipeline again instead", key, i+1, t.Kind)
		}
		r.spec.Targets = append(r.spec.Targets, t.Kind)
	}
	return r, r.locate()
}

// stageReplay stores the source of r, and counts it in r's spec.
func (f *feed) stageReplay(ctx context.Context, r *feed, corrections *Corrections) error {
	if err := f.bind(0); err != nil {
		return err
	}
	if err := corrections.checkFeed(f.id); err != nil {
		return err
	}
	stage := replayStage{feed: f, prefix: f.id.replayPrefix(r.id)}
	successors := map[int]int{0: 0}
	for v, err := range f.violations(ctx, "") {
		if err != nil {
			return err
		}
		if named, err := corrections.apply(&v); err != nil {
			return err
		} else if !named {
			continue
		}
		if _, known := successors[v.Target]; !known {
			successors[v.Target] = f.def.Successor(v.Target, r.def)
		}
		// A record that the only target rejected has reached none, so any may have it.
		if successors[v.Target] == 0 && v.Target != 0 && (v.Shaped || len(f.def.Targets) > 1) {
			return refuse(grid.ErrInvalid, "violation %s is meant for target %d of version %d alone, and it is not clear which target of version %d that is: "+
				"apply a version that has this target, with its keys as they were", v.ID, v.Target, f.spec.Version, r.spec.Version)
		}
		v.Target = successors[v.Target]
		r.spec.Replay.Count++
		if err := stage.add(ctx, v); err != nil {
			return err
		}
	}
	if corrections != nil {
		r.spec.Replay.Passed = len(corrections.rows) - int(r.spec.Replay.Count)
	}
	if r.spec.Replay.Count == 0 {
		return refuse(grid.ErrState, "feed %s has none of these violations: they have been replayed or dismissed. "+
			"A record that a replay rejected again is a violation of that replay", f.id)
	}
	return stage.flush(ctx)
}

// dropStaged removes the source of a replay that will not be, and returns cause.
// What a crash leaves of one goes with the origin.
func (f *feed) dropStaged(ctx context.Context, r *feed, cause error) error {
	if r.spec.Replay.Count > 0 {
		if err := f.commit(context.WithoutCancel(ctx), grid.Change{Ops: []grid.KeyOp{grid.Purge(f.id.replayPrefix(r.id))}}); err != nil {
			f.cfg.Logger.Warn("a replay that was refused left its copy of the violations behind", "feed", f.id, "error", err)
		}
	}
	return cause
}

// replayStage writes a replay's source in packs.
type replayStage struct {
	feed   *feed
	prefix string
	packs  uint64
	held   []storedViolation
	bytes  int
}

func (s *replayStage) add(ctx context.Context, v storedViolation) error {
	s.held, s.bytes = append(s.held, v), s.bytes+len(v.Record)
	if len(s.held) < replayPackSize && s.bytes < stageBytes {
		return nil
	}
	return s.flush(ctx)
}

func (s *replayStage) flush(ctx context.Context) error {
	if len(s.held) == 0 {
		return nil
	}
	pack, err := packJSON(s.held)
	if err != nil {
		return err
	}
	s.packs, s.held, s.bytes = s.packs+1, s.held[:0], 0
	if err := s.feed.commit(ctx, grid.Change{Ops: []grid.KeyOp{grid.Put(s.prefix+seqText(s.packs), pack)}}); err != nil {
		return fmt.Errorf("copy the violations of feed %s: %w", s.feed.id, err)
	}
	return nil
}

// hasWritten reports whether a target keeps anything of the feed, should that be cancelled.
func (f *feed) hasWritten() bool {
	if f.def == nil && f.bind(0) != nil {
		return true
	}
	for i, t := range f.targets {
		// A write that failed, or whose commit did, may have arrived all the same.
		tried := f.cascade.Outputs[i].Records > 0
		if tried && (t.Sealed || !publishesWhole(f.def.Targets[i])) {
			return true
		}
	}
	return false
}

func publishesWhole(t pipeline.TargetDefinition) bool { return t.Kind == "file" }

// describeReplay adds to out what ties the feed to a replay or to an origin.
func (f *feed) describeReplay(out *api.Feed) {
	out.ReplayedBy = string(f.control.Replay)
	if r := f.spec.Replay; r != nil {
		if out.ReplayOf = string(r.Of); r.Passed > 0 {
			out.Warnings = append(slices.Clip(out.Warnings),
				fmt.Sprintf("%d of the file's rows were left out: their violations had been replayed or dismissed, or their ids are wrong", r.Passed))
		}
	}
}
