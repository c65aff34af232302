package feeds

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/gridnode/gridnode/grid"
)

// maxPipelinesPerPartition bounds what one look at Freshness reads.
const maxPipelinesPerPartition = 1000

func successKey(name string) string { return "success/" + name }

// success is the payload of the job that tells a pipeline's home of a feed's success.
// It is a job so that a home without an owner holds up no feed.
type success struct {
	Pipeline string `json:"pipeline"`
	// At is in whole seconds, so that a thousand children cause few writes.
	At int64 `json:"at"`
}

// successJobs leaves out the feeds that do not show a pipeline to be up to date, and those that nobody can scrape.
func (f *feed) successJobs() []grid.Job {
	if f.spec.Part > 0 || f.spec.Replay != nil || f.backfills() || f.cfg.OnDemand {
		return nil
	}
	return []grid.Job{{
		Kind: kindSuccess, Payload: encode(success{f.spec.Pipeline, f.cascade.SettledAt.Unix()}),
		MaxAttempts: persistentAttempts, Urgent: true, Trace: f.spec.Trace,
	}}
}

func (s *Service) runSuccess(ctx context.Context, a *grid.Attempt) (grid.Outcome, error) {
	news, err := decode[success](a.Payload)
	if err != nil {
		return grid.Outcome{Next: grid.Fail(err)}, nil
	}
	key := successKey(news.Pipeline)
	return grid.Outcome{}, untilAgreed(func() error {
		home, stored, err := s.readAtHome(ctx, news.Pipeline, key)
		last, damaged := decode[int64](stored)
		if err = errors.Join(err, damaged); err != nil || last >= news.At {
			return err
		}
		_, err = s.grid.Commit(ctx, home, grid.Change{If: []grid.Check{{Key: key, Value: stored}}, Ops: []grid.KeyOp{put(key, news.At)}})
		return err
	})
}

// Freshness says when a pipeline last succeeded, and when it should have again.
type Freshness struct {
	Pipeline string
	// LastSuccess is zero if no feed has succeeded.
	LastSuccess time.Time
	// Due is the first tick after the last success, edit or pause. It is zero unless a schedule is in force.
	Due time.Time
}

// Freshness returns the pipelines whose home is the partition, if this node owns that. It asks no other node.
func (s *Service) Freshness(partition int) (pipelines []Freshness) {
	view, owned := s.grid.Peek(partition, grid.Query{Ranges: []grid.Range{{Prefix: pipelinePrefix, Limit: maxPipelinesPerPartition, KeysOnly: true}}})
	if !owned {
		return nil
	}
	for _, row := range view.Ranges[0].Rows {
		name := strings.TrimPrefix(row.Key, pipelinePrefix)
		view, owned := s.grid.Peek(partition, grid.Query{Keys: []string{successKey(name), scheduleKey(name), row.Key}})
		if !owned {
			return nil
		}
		p := Freshness{Pipeline: name}
		if at, _ := decode[int64](view.Values[0]); at != 0 {
			p.LastSuccess = time.Unix(at, 0)
		}
		p.Due = s.due(p, view.Values[1], view.Values[2])
		pipelines = append(pipelines, p)
	}
	return pipelines
}

// due is zero too for records that cannot be read: the schedule's own job reports those.
func (s *Service) due(p Freshness, storedSchedule, storedPipeline []byte) time.Time {
	schedule, _ := decode[scheduleRecord](storedSchedule)
	if schedule.Times == "" || schedule.Paused {
		return time.Time{}
	}
	newest, _ := decode[pipelineRecord](storedPipeline)
	def, err := s.definitions.parse(p.Pipeline, newest.Text, s.cfg.Connectors)
	if err != nil || def.Schedule == nil {
		return time.Time{}
	}
	return def.Schedule.Next(slices.MaxFunc([]time.Time{p.LastSuccess, newest.UpdatedAt, schedule.ResumedAt}, time.Time.Compare))
}
