package feeds

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/grid"
	"github.com/gridnode/gridnode/pipeline"
)

const (
	// maxTickBackoff bounds the time that ticks let pass before they resume a feed that keeps failing.
	maxTickBackoff = time.Hour
	// heldTickRecheck is how soon a waiting tick looks again if the feed's word of its end is lost.
	heldTickRecheck = time.Minute
)

// scheduleRecord is where a pipeline's schedule stands. It is beside the pipeline.
type scheduleRecord struct {
	Paused    bool      `json:"paused,omitzero"`
	ResumedAt time.Time `json:"resumed_at,omitzero"`
	// Due is the next tick of Times. While it is past, that tick waits, and stands for all that were missed.
	Times string    `json:"times,omitzero"`
	Due   time.Time `json:"due,omitzero"`

	// Last is the newest feed. Its id is committed with the tick, before Owed is paid by
	// creating it, so that two owners who both take a tick for theirs start one feed.
	Last feedID     `json:"last,omitzero"`
	Owed *childPlan `json:"owed,omitzero"`
	// Resumes counts the ticks that have resumed Last. While that fails, ticks before NotBefore pass.
	Resumes   int       `json:"resumes,omitzero"`
	NotBefore time.Time `json:"not_before,omitzero"`
	Error     string    `json:"error,omitzero"`
}

func scheduleKey(name string) string   { return "schedule/" + name }
func scheduleJob(name string) grid.Ref { return grid.Ref{Key: "schedule:" + name} }

// arm adds to a change in the pipeline's home what has its schedule job look again, and exist if it is needed.
func arm(c grid.Change, name string, scheduled bool) grid.Change {
	ref := scheduleJob(name)
	if c.Wake = append(c.Wake, ref); scheduled {
		c.Retry = append(c.Retry, ref)
		c.Enqueue = append(c.Enqueue, grid.Job{Kind: kindSchedule, Key: ref.Key, Payload: encode(name), MaxAttempts: persistentAttempts, Urgent: true})
	}
	return c
}

// timetable is a pipeline and its schedule, as of one read.
type timetable struct {
	*Service
	scheduleRecord
	name    string
	home    int
	version version // its def is nil if the pipeline has been deleted
	same    []grid.Check
}

func (s *Service) readTimetable(ctx context.Context, name string) (t *timetable, err error) {
	t = &timetable{Service: s, name: name}
	keys := []string{pipelinePrefix + name, scheduleKey(name)}
	if t.home, err = s.grid.Place(ctx, keys[0], ""); err != nil {
		return nil, err
	}
	view, err := s.grid.Read(ctx, t.home, grid.Query{Keys: keys})
	if err != nil {
		return nil, fmt.Errorf("read the schedule of %s: %w", name, err)
	}
	t.same = []grid.Check{{Key: keys[0], Value: view.Values[0]}, {Key: keys[1], Value: view.Values[1]}}
	if t.scheduleRecord, err = decode[scheduleRecord](view.Values[1]); err != nil || view.Values[0] == nil {
		return t, err
	}
	if t.version.pipelineRecord, err = decode[pipelineRecord](view.Values[0]); err != nil {
		return nil, err
	}
	if t.version.def, err = s.definitions.parse(name, t.version.Text, s.cfg.Connectors); err != nil {
		return nil, invalid(err)
	}
	if schedule := t.schedule(); schedule != nil && t.Times != schedule.Cron+" "+schedule.Timezone {
		t.Times, t.Due = schedule.Cron+" "+schedule.Timezone, schedule.Next(t.version.UpdatedAt)
	}
	return t, nil
}

func (t *timetable) schedule() *pipeline.Schedule {
	if t.version.def == nil {
		return nil
	}
	return t.version.def.Schedule
}

func (t *timetable) change() grid.Change {
	return grid.Change{If: t.same, Ops: []grid.KeyOp{put(scheduleKey(t.name), t.scheduleRecord)}}
}

func (s *Service) runSchedule(ctx context.Context, a *grid.Attempt) (grid.Outcome, error) {
	name, err := decode[string](a.Payload)
	if err != nil {
		return grid.Outcome{}, err
	}
	t, err := s.readTimetable(ctx, name)
	if err != nil {
		return grid.Outcome{}, err
	}
	var next grid.Next
	switch now := s.cfg.Now(); {
	case s.cfg.OnDemand:
		return waitUntil(s.grid.Now().Add(parkedFor)), nil
	case t.schedule() == nil || t.Paused:
		if t.Owed = nil; t.schedule() == nil {
			t.Times = ""
		}
		// A cancelled job, unlike one that has succeeded, can be taken up again under its key.
		outcome := grid.Outcome{Change: t.change(), Next: grid.Wait(time.Time{})}
		if outcome.Cancel = []grid.Ref{scheduleJob(name)}; t.version.def == nil {
			outcome.Ops = nil
		}
		return outcome, nil
	case t.Owed != nil:
		next, err = grid.Continue(), t.startOwed(ctx)
	case now.Before(t.Due):
		next = grid.Wait(s.grid.Now().Add(t.Due.Sub(now)))
	case t.Due.IsZero(): // the library sees no further tick
		next = grid.Wait(time.Time{})
	default:
		next, err = t.tick(ctx, now)
	}
	if errors.Is(err, grid.ErrInvalid) || errors.Is(err, grid.ErrFull) {
		s.cfg.Logger.Error("a scheduled feed could not start", "pipeline", name, "error", err)
		t.Owed, t.Error, next, err = nil, err.Error(), grid.Continue(), nil
	}
	return grid.Outcome{Change: t.change(), Next: next}, err
}

// tick acts on the tick that is due, unless that must wait for the last feed to end.
func (t *timetable) tick(ctx context.Context, now time.Time) (next grid.Next, err error) {
	var last *feed
	if t.Last != "" {
		if last, err = t.load(ctx, t.Last); errors.Is(err, grid.ErrNotFound) {
			last = nil
		} else if err != nil {
			return next, err
		}
	}
	if last != nil && !last.state().Ended() {
		return grid.Wait(t.grid.Now().Add(heldTickRecheck)), nil
	}
	t.Due = t.schedule().Next(now)
	draft, err := t.compose(t.version, t.schedule().Given(), "")
	if err != nil {
		return next, err
	}
	if last != nil && last.state() == grid.Failed && bytes.Equal(last.text, draft.text) {
		if now.Before(t.NotBefore) {
			return grid.Continue(), nil
		}
		t.backOff(now)
		if resumed, err := t.resume(ctx, last); resumed || err != nil {
			return grid.Continue(), err
		}
	} else {
		t.Resumes, t.NotBefore = 0, time.Time{}
	}
	partition, err := t.grid.Place(ctx, draft.spec.Code, "")
	t.Last, t.Owed = newFeedID(t.grid.Now(), partition), &childPlan{Params: draft.spec.Params, Code: draft.spec.Code}
	return grid.Continue(), err
}

// backOff doubles the number of ticks that pass before a failed feed is tried again.
func (t *timetable) backOff(now time.Time) {
	t.Resumes++
	t.NotBefore = t.Due
	for range 1<<min(t.Resumes, 12) - 1 {
		later := t.schedule().Next(t.NotBefore)
		if later.Sub(now) > maxTickBackoff {
			return
		}
		t.NotBefore = later
	}
}

// resume reports false for a feed that cannot go on: its source has changed, or a later feed has overtaken it.
func (t *timetable) resume(ctx context.Context, last *feed) (bool, error) {
	if err := last.bind(0); err != nil {
		return false, err
	}
	if last.spec.Fingerprint != "" && last.fingerprint(ctx) != last.spec.Fingerprint {
		return false, nil
	}
	_, err := t.retry(ctx, string(last.id), api.FeedRetry{}, false, time.Time{})
	if !errors.Is(err, grid.ErrState) {
		return true, err
	}
	_, err = last.refresh(ctx)
	return last.state() != grid.Failed, err
}

func (t *timetable) startOwed(ctx context.Context) error {
	f, err := t.composeStored(t.version, t.Owed.Params)
	if err != nil {
		return err
	}
	f.spec.Code, f.spec.Scheduled, f.spec.Fingerprint = t.Owed.Code, true, f.fingerprint(ctx)
	if err := f.checkRunnable(ctx); err != nil {
		return err
	}
	t.Owed, t.Error = nil, ""
	return f.createAs(ctx, t.Last)
}

// tellSchedule wakes a tick that waits for this feed to end.
func (f *feed) tellSchedule(ctx context.Context) error {
	if !f.spec.Scheduled {
		return nil
	}
	home, err := f.grid.Place(ctx, pipelinePrefix+f.spec.Pipeline, "")
	if err == nil {
		_, err = f.grid.Commit(ctx, home, arm(grid.Change{}, f.spec.Pipeline, false))
	}
	return err
}
