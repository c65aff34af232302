package test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gridnode/gridnode/partition"
	"github.com/gridnode/gridnode/test/harness"
)

// quickRepair spares a test the default half minute.
const quickRepair = "--repair-after=2s"

// codeIn returns a partition code that lands in the given partition.
func codeIn(prefix string, wanted int) string {
	for i := 0; ; i++ {
		if code := fmt.Sprint(prefix, "-", i); partition.Of(code, partition.Default) == wanted {
			return code
		}
	}
}

// probeEveryPartition runs a job in each partition.
func probeEveryPartition(t *testing.T, c *harness.Cluster) {
	t.Helper()
	var jobs []harness.Submission
	for p := range partition.Default {
		jobs = append(jobs, harness.Submission{Kind: "noop", Code: codeIn("probe", p)})
	}
	for p, id := range c.SubmitBatch(jobs) {
		if job := c.WaitJob(id); job.State != "succeeded" || job.Partition != p {
			t.Fatalf("the probe of partition %d is %+v", p, job)
		}
	}
}

// park queues jobs that are not due for a day, so that partitions have something to carry.
func park(c *harness.Cluster, thousands int) (parked int) {
	jobs := make([]harness.Submission, 1000)
	for batch := range thousands {
		for i := range jobs {
			jobs[i] = harness.Submission{
				Kind: "noop", Code: fmt.Sprint("parked-", i), Payload: strings.Repeat(fmt.Sprint(batch, i), 40),
				RunAt: time.Now().Add(24 * time.Hour).Format(time.RFC3339),
			}
		}
		parked += len(c.SubmitBatch(jobs))
	}
	return parked
}

// checkOnlyParked waits until every job has succeeded, but for the parked ones.
func checkOnlyParked(t *testing.T, c *harness.Cluster, parked int) {
	t.Helper()
	harness.Eventually(t, "only the parked jobs to be left", func() error {
		if counts := c.Counts(); counts != (harness.Counts{Queued: parked, Succeeded: counts.Succeeded}) {
			return fmt.Errorf("the counts are %+v, want %d queued", counts, parked)
		}
		return nil
	})
}

// waitUntilNotReady waits until /readyz fails and names one of the given nodes.
func waitUntilNotReady(t *testing.T, node *harness.Node, waitsFor ...string) {
	t.Helper()
	harness.Eventually(t, fmt.Sprintf("%s to say that it waits for one of %v", node.Name, waitsFor), func() error {
		err := node.Get("/readyz", nil)
		var refusal *harness.StatusError
		if errors.As(err, &refusal) && slices.ContainsFunc(waitsFor, func(name string) bool { return strings.Contains(refusal.Body, name) }) {
			return nil
		}
		return errors.Join(errors.New("it does not"), err)
	})
}

func checkCopies(t *testing.T, view harness.View, want int) {
	t.Helper()
	for _, p := range view.Partitions {
		if len(p.Replicas) != want {
			t.Fatalf("partition %d has the replicas %v, want %d of them", p.ID, p.Replicas, want)
		}
	}
}

func wipe(nodes ...*harness.Node) {
	for _, node := range nodes {
		node.Wipe()
	}
}

func start(nodes ...*harness.Node) {
	for _, node := range nodes {
		node.Start()
	}
}
