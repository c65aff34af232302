package fake

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	"github.com/gridnode/gridnode/test/harness"
)

// Batch is one request of an http target.
type Batch struct{ Key, Body string }

// Inbox is the receiving end of an http target.
type Inbox struct {
	service[Batch]
}

// NewInbox starts an inbox that lasts as long as the test.
func NewInbox(t harness.T) *Inbox {
	inbox := &Inbox{}
	inbox.listen(t, func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		inbox.admit(r, Batch{r.Header.Get("Idempotency-Key"), string(body)})
	})
	return inbox
}

// CheckCopy returns an error unless a server that takes each key once has every
// record of the API once, in order, and each repeat of a key had the same body.
func (in *Inbox) CheckCopy(api *API) error {
	bodies, count := map[string]string{}, 0
	for _, batch := range in.Requests() {
		if first, repeated := bodies[batch.Key]; repeated {
			if first != batch.Body {
				return fmt.Errorf("the key %q came with %s and then with %s", batch.Key, first, batch.Body)
			}
			continue
		}
		bodies[batch.Key] = batch.Body
		var records []record
		if err := json.Unmarshal([]byte(batch.Body), &records); err != nil {
			return err
		}
		for _, got := range records {
			if count++; got != recordWithID(count) {
				return fmt.Errorf("%+v came when record %d was due", got, count)
			}
		}
	}
	if count != api.Records() {
		return fmt.Errorf("%d records came, want %d", count, api.Records())
	}
	return nil
}
