package feeds

import (
	"io"
	"strings"
	"testing"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/grid"
)

// slowPush begins a push, and returns the function that ends its upload.
func (c *cluster) slowPush() (finish func(rest string) string) {
	body, upload := io.Pipe()
	accepted := make(chan string, 1)
	go func() { accepted <- must(c.push("", "csv", body)).ID }()
	must(io.WriteString(upload, "id\n"))
	return func(rest string) string {
		must(io.WriteString(upload, rest))
		_ = upload.Close()
		return receive(c.t, accepted)
	}
}

func TestASlowPushOvertakesTheFeedsAcceptedDuringItsUpload(t *testing.T) {
	t.Parallel()
	for state, records := range map[string]string{"succeeded": "1\n", "failed": "x\n"} {
		c := startCluster(t, 1)
		c.apply("source: {push: {}}", "schema: {id: int}", toSink, "limits: {max_violations: 0}")
		finish := c.slowPush()
		var earlier []string
		for range 2 * firstSiblings {
			earlier = append(earlier, c.ends(must(c.push("", "csv", strings.NewReader("id\nx\n"))).ID, "failed").ID)
		}
		slow := c.ends(finish(records), state).ID
		_, err := c.service().Retry(c.ctx(), earlier[len(earlier)-1], api.FeedRetry{})
		refused(t, err, grid.ErrState, slow)
		if state == "failed" {
			c.retry(slow, api.FeedRetry{})
		}
	}
}
