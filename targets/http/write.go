package httptarget

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/gridnode/gridnode/connect/httpcall"
	"github.com/gridnode/gridnode/connect/httpclient"
	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/pipeline/record"
)

// replyPeek is enough of a reply for a message.
const replyPeek = 64 << 10

// place is the target's state: the block in work, and how many of its records have been sent.
type place struct {
	Block uint64 `json:"block"`
	Sent  int    `json:"sent"`
}

func (p place) state() pipeline.State {
	state, _ := json.Marshal(p) // two numbers
	return state
}

// Write cuts each block into batches by itself. A block is the same on every
// rerun, while a delivery is whatever had been committed at the time.
func (t *target) Write(ctx context.Context, env pipeline.Env, d pipeline.Delivery, s pipeline.State) (pipeline.State, []pipeline.Violation, error) {
	var at place
	if len(s) > 0 {
		if err := json.Unmarshal(s, &at); err != nil {
			return s, nil, pipeline.Permanentf("the target's state is damaged: %w", err)
		}
	}
	var refused []pipeline.Violation
	var block record.Block
	began, progressed := time.Now(), false
	for _, encoded := range d.Blocks {
		if encoded.Seq < at.Block {
			continue
		}
		if encoded.Seq > at.Block {
			at = place{Block: encoded.Seq}
		}
		if err := block.Decode(encoded.Data); err != nil {
			return s, nil, pipeline.Permanent(err)
		}
		for batch := range slices.Chunk(block.Records[at.Sent:], t.Batch) {
			if progressed && time.Since(began) >= t.stint {
				return at.state(), refused, pipeline.ErrPartial
			}
			reply, err := t.send(ctx, env, at, batch)
			switch {
			case err != nil && progressed:
				return at.state(), refused, pipeline.Partial(err)
			case err != nil:
				return s, nil, err
			case reply.Skipped:
				refused = appendSkipped(refused, &block, batch, reply)
			}
			at.Sent, progressed = at.Sent+len(batch), true
		}
	}
	return at.state(), refused, nil
}

func (t *target) send(ctx context.Context, env pipeline.Env, at place, batch []record.Record) (*httpcall.Response, error) {
	body := []byte{'['}
	for _, r := range batch {
		body = append(r.AppendJSON(body), ',')
	}
	body[len(body)-1] = ']'
	req, err := t.Request(env, func(_ pipeline.Env, req *httpclient.Request) error {
		req.Method, req.Body = t.Method, body
		if req.Header.Get("Content-Type") == "" {
			req.Header.Set("Content-Type", "application/json")
		}
		if len(t.OnResponse) == 0 {
			req.Peek = replyPeek
		}
		req.Header.Set(keyHeader, t.key(env, at, body))
		return nil
	})
	if err != nil {
		return nil, err
	}
	return t.Call(ctx, t.client, env, req)
}

// key tells equal records at two places apart, and two targets of one feed too.
// It takes the URL as written, which neither holds a secret nor changes with one.
func (t *target) key(env pipeline.Env, at place, body []byte) string {
	hash := sha256.New()
	_, _ = fmt.Fprintf(hash, "%q %s %q %d %d ", cmp.Or(env.Work, env.FeedID), t.Method, t.URL, at.Block, at.Sent)
	hash.Write(body)
	return hex.EncodeToString(hash.Sum(nil)[:16])
}

func appendSkipped(refused []pipeline.Violation, b *record.Block, batch []record.Record, reply *httpcall.Response) []pipeline.Violation {
	message := reply.Reject(httpclient.Fail, time.Time{}).Error()
	for _, r := range batch {
		refused = append(refused, pipeline.Violation{
			Rule: pipeline.RuleTarget, Message: message, Record: r.AppendJSON(nil),
			Position: pipeline.Position{File: b.File, Page: b.Page, Row: r.Row},
		})
	}
	return refused
}
