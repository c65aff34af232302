package client

import (
	"context"
	"io"
	"net/http"

	"github.com/gridnode/gridnode/api"
)

// ExportViolations returns a feed's violations as a csv, xlsx or jsonl file, as it
// comes; close it. A read fails if the file breaks off.
func (c *Client) ExportViolations(ctx context.Context, id, format string) (file io.ReadCloser, err error) {
	m := &message{request: request{method: http.MethodGet, path: feedPath(id) + "/violations/export" + query("format", format)}}
	err = c.send(ctx, route{}, m, func(resp *http.Response) error {
		file = resp.Body
		return nil
	})
	return file, err
}

// Replay says what to replay. The zero value is all of a feed's violations, as they are.
type Replay struct {
	// File is a corrected export in Format, which is csv, xlsx or jsonl. Only its rows are replayed.
	File             []byte
	Format, Encoding string
	// Force replays what a cancelled replay may have delivered already.
	Force bool
	// IdempotencyKey makes a repeat return the first replay.
	IdempotencyKey string
}

// ReplayFeed takes a feed's violations through the newest version of its pipeline, and returns the new feed.
func (c *Client) ReplayFeed(ctx context.Context, id string, r Replay) (feed api.Feed, err error) {
	force := ""
	if r.Force {
		force = "true"
	}
	m := &message{content: r.File, contentType: api.ExportTypes[r.Format], request: request{
		method: http.MethodPost, idempotencyKey: keyOr(r.IdempotencyKey),
		path: feedPath(id) + "/replay" + query("format", r.Format, "encoding", r.Encoding, "force", force),
	}}
	err = c.send(ctx, route{}, m, into(&feed))
	return feed, err
}
