//go:build soak

package overload

import (
	"bufio"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gridnode/gridnode/test/harness"
)

var length = flag.Duration("length", 4*time.Second, "how long each flood lasts after its first 429")

// slowServer takes a quarter of a second for each request while slow is set.
func slowServer(t *testing.T) (url string, slow *atomic.Bool) {
	slow = new(atomic.Bool)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		if slow.Load() {
			time.Sleep(250 * time.Millisecond)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL, slow
}

func TestSoakFloods(t *testing.T) {
	t.Parallel()
	url, slow := slowServer(t)
	slowJob := `{"kind":"http","partition_code":"c","payload":{"method":"POST","url":"` + url + `","body":"` + strings.Repeat("x", 2<<20) + `"}}`
	loads := []load{
		batches(),
		{name: "queries", call: query("SELECT sum(length(printf('%.*c', 1000000 + k, 'x'))) FROM t WHERE k < 4")},
		{name: "slow jobs", call: call{route: "POST /v1/jobs", body: slowJob}, jobs: 1, slow: slow},
		{name: "pushes", call: push("text/csv", "a,b\n"+numbered("%d,some text", "\n", 1000)), buffered: true, slow: slow},
		{name: "feeds", call: call{route: "POST /v1/feeds", body: `{"pipeline":"plain","partition_code":"none"}`}, cheap: true},
		{name: "single jobs", call: job(`"payload":1`), jobs: 1, cheap: true},
	}
	for _, nodes := range []int{1, 3} {
		for _, l := range loads {
			t.Run(fmt.Sprint(l.name, " on ", nodes), func(t *testing.T) {
				c := start(t, nodes)
				harness.Must(t, c.Any().PutPipeline("pushed", "name: pushed\nsource: {push: {}}\ntargets: [{http: {url: '"+url+"', batch: 1000}}]\n"))
				survive(t, c, l, *length)
			})
		}
	}
}

func TestSoakAStalledBodyIsDropped(t *testing.T) {
	t.Parallel()
	conn := open(t, harness.Start(t, 1).Any(), announce("POST /v1/jobs", 100)+"{")
	if status, err := statusOn(conn); status != http.StatusRequestTimeout {
		t.Errorf("got %d, %v", status, err)
	}
}

func statusOn(conn net.Conn) (int, error) {
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return 0, err
	}
	return response.StatusCode, response.Body.Close()
}
