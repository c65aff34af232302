package client

import (
	"context"
	"io"
	"net/http"

	"github.com/gridnode/gridnode/api"
)

// Backup returns the state of the whole cluster as of one instant, as it comes;
// close it. A read fails if it breaks off.
func (c *Client) Backup(ctx context.Context) (file io.ReadCloser, err error) {
	// It changes nothing, so it may be repeated.
	m := &message{request: request{method: http.MethodPost, path: "/v1/cluster/backup"}, keyed: true}
	err = c.send(ctx, route{}, m, func(resp *http.Response) error {
		file = resp.Body
		return nil
	})
	return file, err
}

// Restore says how to restore a backup.
type Restore struct {
	// PauseSchedules pauses every schedule, and not only those that would deliver records twice.
	PauseSchedules bool
}

// Restore loads a backup into an empty cluster, through the node at the URL given.
// It is tried once. After a failure, call it again with the backup from its start.
func (c *Client) Restore(ctx context.Context, backup io.Reader, r Restore) (done api.Restored, err error) {
	m := &message{request: request{method: http.MethodPost, path: "/v1/cluster/restore"}, stream: backup, contentType: api.BackupType}
	if r.PauseSchedules {
		m.path += query("pause_schedules", "true")
	}
	err = c.try(ctx, c.given, m, into(&done))
	return done, err
}
