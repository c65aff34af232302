package harness

import (
	"fmt"
	"net/url"
)

// View returns the cluster as one of its nodes sees it.
func (c *Cluster) View() View {
	c.t.Helper()
	var view View
	Must(c.t, c.Any().Get("/v1/cluster", &view))
	return view
}

// Owner returns the node that owns a partition.
func (c *Cluster) Owner(partition int) *Node {
	c.t.Helper()
	return c.Node(c.View().Partitions[partition].Owner)
}

// Submit submits one job.
func (c *Cluster) Submit(job Submission) Job {
	c.t.Helper()
	var accepted Job
	Must(c.t, c.Any().Post("/v1/jobs", job, &accepted))
	return accepted
}

// SubmitBatch submits jobs that must all be accepted, and returns their ids.
func (c *Cluster) SubmitBatch(jobs []Submission) []string {
	c.t.Helper()
	ids, err := c.Any().SubmitBatch(c.t.Context(), jobs)
	Must(c.t, err)
	return ids
}

// Job returns a job as it stands.
func (c *Cluster) Job(id string) Job {
	c.t.Helper()
	var job Job
	Must(c.t, c.Any().Get("/v1/jobs/"+id, &job))
	return job
}

// WaitJob returns a job once it has ended.
func (c *Cluster) WaitJob(id string) Job {
	c.t.Helper()
	var job Job
	Eventually(c.t, "job "+id+" to end", func() error {
		job = Job{}
		Must(c.t, c.Any().Get("/v1/jobs/"+id+"?wait=5s", &job))
		return ended(job.State, job)
	})
	return job
}

// StartFeed stores a pipeline and submits a feed of it.
func (c *Cluster) StartFeed(pipeline, definition string) Feed {
	c.t.Helper()
	Must(c.t, c.Any().PutPipeline(pipeline, definition))
	var feed Feed
	Must(c.t, c.Any().Post("/v1/feeds", map[string]any{"pipeline": pipeline}, &feed))
	return feed
}

// Feed returns a feed as it stands.
func (c *Cluster) Feed(id string) Feed {
	c.t.Helper()
	var feed Feed
	Must(c.t, c.Any().Get("/v1/feeds/"+id, &feed))
	return feed
}

// WaitFeed returns a feed once it has ended.
func (c *Cluster) WaitFeed(id string) Feed {
	c.t.Helper()
	var feed Feed
	Eventually(c.t, "feed "+id+" to end", func() error {
		feed = Feed{}
		Must(c.t, c.Any().Get("/v1/feeds/"+id+"?wait=5s", &feed))
		return ended(feed.State, feed)
	})
	return feed
}

func ended(state string, work any) error {
	if state == "queued" || state == "running" {
		return fmt.Errorf("it is %+v", work)
	}
	return nil
}

// Counts returns the cluster's jobs in each state.
func (c *Cluster) Counts() Counts {
	c.t.Helper()
	var stats struct {
		Jobs Counts `json:"jobs"`
	}
	Must(c.t, c.Any().Get("/v1/stats", &stats))
	return stats.Jobs
}

// WaitIdle returns the counts once no job is queued or running.
func (c *Cluster) WaitIdle() Counts {
	c.t.Helper()
	var counts Counts
	Eventually(c.t, "all jobs to end", func() error {
		if counts = c.Counts(); counts.Queued+counts.Running > 0 {
			return fmt.Errorf("the counts are %+v", counts)
		}
		return nil
	})
	return counts
}

// ListAll follows a listing to its end. The path must have a query.
func ListAll[Item any](c *Cluster, path string) (items []Item) {
	c.t.Helper()
	for after := ""; ; {
		var page List[Item]
		Must(c.t, c.Any().Get(path+after, &page))
		if items = append(items, page.Items...); page.Next == "" {
			return items
		}
		after = "&after=" + url.QueryEscape(page.Next)
	}
}
