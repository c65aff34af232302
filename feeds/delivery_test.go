package feeds

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/gridnode/gridnode/api"
)

func TestADeliveryThatStopsPartOfTheWayRepeatsNothingBeforeThat(t *testing.T) {
	statuses := []int{200, 422, 429, 200, 422, 400, 200, 200}
	var mu sync.Mutex
	var bodies []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		w.Header().Set("Retry-After", "0")
		body := must(io.ReadAll(r.Body))
		w.WriteHeader(statuses[len(bodies)%len(statuses)])
		bodies = append(bodies, strings.Trim(string(body), `[]{}"id:`))
	}))
	defer server.Close()
	c := startCluster(t, 1)
	c.write("in.csv", csvOf(6))
	id := c.run(fromCSV, `targets: [{http: {url: "`+server.URL+`", batch: 1, on_response: [{when: status == 422, do: skip}]}}]`)

	equal(t, "the counts of the failed feed", c.ends(id, api.Failed, "400").Targets[0].Records, api.RecordCounts{Read: 6, Pending: 6})
	c.retry(id, api.FeedRetry{})
	equal(t, "the counts", c.ends(id, api.Succeeded).Records, api.RecordCounts{Read: 6, Rejected: 2, Delivered: 4})
	equal(t, "the requests", strings.Join(bodies, " "), "1 2 3 3 4 5 5 6")
	equal(t, "the violations", c.left(id), `{"id":2}{"id":4}`)
}
