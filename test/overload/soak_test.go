//go:build soak

package overload

import (
	"bufio"
	"flag"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/gridnode/gridnode/test/harness"
)

var length = flag.Duration("length", 10*time.Second, "how long each flood lasts")

func loads() []load {
	return []load{
		{"single jobs", job(`"payload":1`), 8000, 1},
		batches(),
		{"large payloads", job(`"payload":"` + strings.Repeat("x", 2<<20) + `"`), 400, 1},
		{"pushes", push("text/csv", "a,b\n"+numbered("%d,some text", "\n", 20_000)), 2000, 0},
		{"feeds", call{route: "POST /v1/feeds", body: `{"pipeline":"plain","partition_code":"none"}`}, 4000, 0},
		{"queries", query("SELECT sum(length(printf('%.*c', 1000000 + k, 'x'))) FROM t WHERE k < 5"), 2500, 0},
	}
}

// How many are refused depends on the machine: a node may answer small requests as fast as this process makes them.
func TestSoakFloods(t *testing.T) {
	for _, nodes := range []int{1, 3} {
		for _, l := range loads() {
			t.Run(fmt.Sprint(l.name, " on ", nodes), func(t *testing.T) { survive(t, nodes, l, *length) })
		}
	}
}

func TestSoakAStalledBodyIsDropped(t *testing.T) {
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
