package overload

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gridnode/gridnode/test/harness"
)

// open sends text on a new connection, and leaves it open.
func open(t *testing.T, n *harness.Node, text string) net.Conn {
	t.Helper()
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", n.HTTP)
	harness.Must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	harness.Must(t, conn.SetDeadline(time.Now().Add(harness.Patience)))
	// A node that has refused a body reads it only for a while, and then hangs up.
	if _, err = conn.Write([]byte(text)); !errors.Is(err, syscall.ECONNRESET) && !errors.Is(err, syscall.EPIPE) {
		harness.Must(t, err)
	}
	return conn
}

func announce(route string, length int) string {
	return fmt.Sprintf("%s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n", route, length)
}

func TestBodiesThatAreOnlyAnnouncedKeepNobodyOut(t *testing.T) {
	c := harness.Start(t, 1)
	for range 200 {
		open(t, c.Any(), announce("POST /v1/jobs/batch", 30<<20)+"{")
	}
	c.WaitJob(c.Submit(harness.Submission{Kind: "noop"}).ID)
}

func TestAFullRoomRefusesItsOwnClassOnly(t *testing.T) {
	c := harness.Start(t, 1)
	n, spare := c.Any(), c.Submit(harness.Submission{Kind: "noop", RunAt: "2999-01-01T00:00:00Z"})
	var stalled []net.Conn
	harness.Eventually(t, "a submission to be refused", func() error {
		stalled = append(stalled, open(t, n, announce("POST /v1/jobs/batch", 8<<20)+strings.Repeat(" ", 8<<20-1)))
		r, err := job(`"payload":"` + strings.Repeat("x", 4<<20-2) + `","max_attempts":0`).send(n)
		if err == nil && (r.status != http.StatusTooManyRequests || r.header.Get("Retry-After") == "") {
			err = fmt.Errorf("got %d %s", r.status, r.body)
		}
		if len(stalled) > 40 {
			t.Fatalf("%d bodies of 8 MiB were let in: %v", len(stalled), err)
		}
		// Bodies that fill the room to the brim leave none for this one.
		stalled = append(stalled, open(t, n, announce("POST /v1/jobs/batch", 1<<20)+strings.Repeat(" ", 1<<20-1)))
		return err
	})
	harness.Must(t, n.Post("/v1/query", sql("SELECT 1"), nil))
	harness.Must(t, n.Get("/v1/stats", nil))
	harness.Must(t, n.Post("/v1/jobs/"+spare.ID+"/cancel", nil, nil))
	for _, conn := range stalled {
		_ = conn.Close()
	}
	harness.Eventually(t, "the room to be given back", func() error {
		return n.Post("/v1/jobs", harness.Submission{Kind: "noop", Payload: strings.Repeat("x", 4<<20-2)}, nil)
	})
}
