package metrics

import (
	"github.com/gridnode/gridnode/feeds"
	"github.com/gridnode/gridnode/grid"
	"github.com/gridnode/gridnode/ha"
	"github.com/gridnode/gridnode/ha/disk"
)

func (s scrape) cluster(v ha.Vitals) {
	s.gauge("partitions", "Partitions in the cluster; 0 until the node has joined one.", float64(v.Partitions))
	s.gauge("partitions_stalled", "Partitions that no node can serve, as this node sees the cluster.", float64(v.Stalled))
	s.gauge("partitions_owned", "Partitions that this node owns and can serve.", float64(len(v.Owned)))
	s.gauge("partitions_moving", "Owned partitions that are not yet where the plan puts them.", float64(v.Moving))
	s.gauge("partitions_under_replicated", "Owned partitions with fewer live copies than planned.", float64(v.UnderReplicated))
	for state, n := range v.Nodes {
		s.gauge("nodes", "Nodes by state, as this node sees the cluster.", float64(n), "state", state)
	}
	s.counter("elections_total", "Times that this node became a partition's owner, by election or hand-over.", float64(v.Elections))
	s.gauge("log_bytes", "Size of the replicated log on this node.", float64(v.LogBytes))
	s.histogram("log_sync_duration_seconds", "Time to write and sync a batch of the log.", &v.LogSyncs)
}

func (s scrape) jobs(v grid.Vitals) {
	s.gauge("jobs_runnable", "Jobs of owned partitions that wait only for a worker: not delayed, waiting or behind their code.", float64(v.Runnable))
	s.gauge("jobs_backlog_bytes", "Size of the unfinished jobs of owned partitions.", float64(v.BacklogBytes))
	s.gauge("workers", "How many jobs this node may run at once.", float64(v.Workers))
	s.gauge("workers_busy", "Workers that are running a job.", float64(v.Busy))
	for kind, k := range v.Kinds {
		for state := grid.Queued; state <= grid.Cancelled; state++ {
			s.gauge("jobs", "Stored jobs of owned partitions.", float64(k.Jobs[state]), "kind", kind, "state", state.String())
		}
		for i, outcome := range grid.Outcomes {
			s.counter("job_attempts_total", "Attempts that have ended on this node.", float64(k.Attempts[i]), "kind", kind, "outcome", outcome)
		}
		s.counter("job_failures_total", "Jobs that have failed for good.", float64(k.Failures), "kind", kind)
		s.histogram("job_attempt_duration_seconds", "Time that an attempt's handler ran.", &k.Durations, "kind", kind)
	}
}

// measures has the metric of each measure, and the label of its detail if it has one.
var measures = [...]struct{ name, detail, help string }{
	feeds.FeedsEnded:        {"feeds_ended_total", "state", "Feeds that have ended. One that is retried ends again."},
	feeds.Pages:             {"pages_total", "", "Pages that have been committed."},
	feeds.Records:           {"records_total", "outcome", "Records by outcome; delivered and refused count once for each target."},
	feeds.Violations:        {"violations_total", "rule", "Violations that have been stored."},
	feeds.SourceRequests:    {"source_requests_total", "", "Requests to HTTP sources."},
	feeds.SourceFailures:    {"source_failures_total", "", "Failed tries to read a page."},
	feeds.SourceWaitSeconds: {"source_wait_seconds_total", "", "Time that feeds were told to wait, by a server or by rate_limit."},
	feeds.TargetFailures:    {"target_failures_total", "target", "Failed calls to targets, by the target's kind."},
}

func (s scrape) activity(counts map[feeds.Series]float64) {
	for series, n := range counts {
		m, labels := measures[series.Measure], []string{"pipeline", series.Pipeline}
		if m.detail != "" {
			labels = append(labels, m.detail, series.Detail)
		}
		s.counter(m.name, m.help, n, labels...)
	}
}

func (s scrape) freshness(pipelines []feeds.Freshness) {
	for _, p := range pipelines {
		s.gauge("pipeline_last_success_timestamp_seconds", "When a feed of the pipeline last succeeded; 0 if none has.",
			float64(max(p.LastSuccess.Unix(), 0)), "pipeline", p.Pipeline)
		if !p.Due.IsZero() {
			s.gauge("pipeline_due_timestamp_seconds", "The first tick of the pipeline's schedule after its last success, edit or pause.",
				float64(p.Due.Unix()), "pipeline", p.Pipeline)
		}
	}
}

func truth(is bool) float64 {
	if is {
		return 1
	}
	return 0
}

func (s scrape) disk(dir string, guard *disk.Guard) {
	s.gauge("disk_low", "1 if free space is under --disk-floor, so that new work is refused.", truth(guard.Low()))
	if free, size, err := disk.Space(dir); err == nil {
		s.gauge("disk_free_bytes", "Space left to this process on the data folder's file system.", float64(free))
		s.gauge("disk_size_bytes", "Size of the data folder's file system.", float64(size))
	}
}
