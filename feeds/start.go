package feeds

import (
	"bytes"
	"context"
	"fmt"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/grid"
)

// Started is the feed that Start set going.
type Started struct {
	Feed    api.Feed
	Resumed bool
	// Restarted says why an unfinished feed was cancelled in favour of this one.
	Restarted string
}

// Start is Submit for a process that runs one feed under OnDemand. It resumes the
// unfinished feed of the same pipeline and params, unless fresh is set or the
// definition or the source has changed. Any other feed in its way is cancelled.
func (s *Service) Start(ctx context.Context, req api.FeedRequest, fresh bool) (Started, error) {
	draft, err := s.draft(ctx, req, "")
	if err != nil {
		return Started{}, err
	}
	var started Started
	var unfinished *feed
	for f, err := range s.scan(ctx, openPrefix, "", "") {
		if err != nil {
			return Started{}, err
		}
		same := f.spec.Replay == nil && f.spec.Parent == "" && !f.backfills() && f.spec.Pipeline == draft.spec.Pipeline && bytes.Equal(f.spec.Params, draft.spec.Params)
		holdsCode := f.spec.Code != "" && f.spec.Code == draft.spec.Code && !f.state().Ended()
		if f.cancelled() || !same && !holdsCode {
			continue
		}
		reason := "another feed held its partition code"
		if same {
			reason = f.whyNotResume(ctx, draft, fresh)
		}
		if reason == "" && unfinished == nil {
			unfinished = f
			continue
		}
		started.Restarted = reason
		if _, err := s.Cancel(ctx, string(f.id)); err != nil {
			return Started{}, err
		}
	}
	if unfinished != nil {
		resumed, err := unfinished.resume(ctx)
		return Started{Feed: resumed, Resumed: true}, err
	}
	draft.spec.FilesRoot, draft.spec.Fingerprint = s.cfg.Env.FilesRoot, draft.fingerprint(ctx)
	started.Feed, err = draft.submit(ctx)
	return started, err
}

func (f *feed) whyNotResume(ctx context.Context, draft *feed, fresh bool) string {
	switch {
	case fresh:
		return "a fresh start was asked for"
	case !bytes.Equal(f.text, draft.text) || f.bind(0) != nil:
		return "the definition has changed"
	case f.env.FilesRoot != draft.env.FilesRoot:
		return "the definition has moved"
	case f.fingerprint(ctx) != f.spec.Fingerprint:
		return "the source has changed"
	}
	return ""
}

// fingerprint is empty for a source that cannot be reached: the feed will say why.
func (f *feed) fingerprint(ctx context.Context) string {
	fingerprint, _ := f.source().Fingerprint(ctx, f.env)
	return fingerprint
}

// resume opens a new round. Unlike Retry it accepts no violations, so running the
// same command twice cannot publish what the first run refused to.
func (f *feed) resume(ctx context.Context) (api.Feed, error) {
	// The grid has yet to decide on a job that was running when its process died.
	for f.job != nil && f.job.State == grid.Running {
		if _, err := f.grid.Job(ctx, f.job.ID, stopRecheck); err != nil {
			return api.Feed{}, fmt.Errorf("resume feed %s: %w", f.id, err)
		}
		if _, err := f.refresh(ctx); err != nil {
			return api.Feed{}, err
		}
	}
	_, err := f.amend(ctx, string(f.id), func(f *feed) (*grid.Change, error) {
		f.control.Accepts = false
		return f.reopen(ctx)
	})
	if err == nil {
		f.demand(f.root())
		err = f.rouseFamily(ctx)
	}
	if err != nil {
		return api.Feed{}, fmt.Errorf("resume feed %s: %w", f.id, err)
	}
	return f.Feed(ctx, string(f.id), 0)
}
