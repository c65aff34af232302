package test

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/gridnode/gridnode/test/fake"
	"github.com/gridnode/gridnode/test/harness"
)

func TestAPausedOwnersBatchIsRepeatedUnderItsKey(t *testing.T) {
	c := harness.Start(t, 3)
	api, inbox := fake.NewAPI(t, fake.Pages{Count: 20, Size: 10}), fake.NewInbox(t)
	midway := inbox.HoldFirst(func(b fake.Batch) bool { return strings.Contains(b.Body, `"id":95,`) })
	definition := api.Pipeline("send", "send.jsonl") + fmt.Sprintf("  - http: {url: %q, batch: 3, timeout: 5m}\n", inbox.URL)
	feed := c.StartFeed("send", definition)
	inFlight := harness.Receive(t, "the batch with record 95", midway.Arrived)
	owner := c.Owner(feed.Partition)

	owner.Signal(syscall.SIGSTOP)
	checkCopied(t, c, api, feed.ID, "send.jsonl")
	midway.Release()
	owner.Signal(syscall.SIGCONT)
	c.WaitSettled()
	// Once the old owner has exited, all that it was going to do is done.
	harness.Terminate(owner)

	checkCopied(t, c, api, feed.ID, "send.jsonl")
	harness.Must(t, inbox.CheckCopy(api))
	sent := 0
	for _, batch := range inbox.Requests() {
		if batch == inFlight {
			sent++
		}
	}
	if sent != 2 {
		t.Errorf("the batch in flight came %d times under its key, want once from each owner", sent)
	}
}
