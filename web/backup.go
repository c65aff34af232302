package web

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/backup"
)

// transferPatience bounds each read and write of a backup, in place of a bound on
// the whole. A caller that stalls would keep a frozen copy of every partition.
const transferPatience = 5 * time.Minute

func (s *server) routeBackups() {
	file := map[string]*huma.MediaType{api.BackupType: {Schema: &huma.Schema{Type: huma.TypeString, Format: "binary"}}}
	huma.Register(s.api, huma.Operation{
		Method: http.MethodPost, Path: "/v1/cluster/backup", OperationID: "backUpCluster",
		Summary:   "Download the state of the whole cluster, as of one instant",
		Responses: map[string]*huma.Response{"200": {Description: "OK", Content: file}},
	}, s.backUp)
	route(s, operation{
		method: http.MethodPost, path: "/v1/cluster/restore", id: "restoreCluster", summary: "Load a backup into an empty cluster",
		body: &huma.RequestBody{Required: true, Content: file},
	}, s.restore)
}

func (s *server) backUp(ctx context.Context, in *struct{ content }) (*huma.StreamResponse, error) {
	return &huma.StreamResponse{Body: func(huma.Context) {
		to := &download{ResponseWriter: in.writer}
		err := backup.Write(ctx, s.Grid, api.Backup{Version: s.Version, OneOff: s.Feeds.OnDemand()}, to)
		switch {
		case err == nil:
			s.Logger.Info("sent a backup", "bytes", to.sent)
		case to.sent == 0:
			s.problemOf(ctx, err).write(in.writer)
		default:
			s.Logger.Warn("a backup broke off", "error", err)
			_ = http.NewResponseController(in.writer).Flush() // The stream's last frame has the cause.
			panic(http.ErrAbortHandler)                       // so that the caller cannot take half a file for the whole
		}
	}}, nil
}

type download struct {
	http.ResponseWriter
	sent int64
}

func (d *download) Write(p []byte) (int, error) {
	if d.sent == 0 {
		d.Header().Set("Content-Type", api.BackupType)
	}
	// A caller in this process has no connection, and needs no deadline.
	control := http.NewResponseController(d.ResponseWriter)
	_ = control.SetWriteDeadline(time.Now().Add(transferPatience))
	defer control.SetWriteDeadline(time.Time{}) //nolint:errcheck // as above
	d.sent += int64(len(p))
	return d.ResponseWriter.Write(p)
}

type restoreRequest struct {
	content
	Pause bool `query:"pause_schedules" doc:"Pause every schedule, and not only those that would deliver records twice."`
}

// upload is a body of any length.
type upload struct{ content }

func (u upload) Read(p []byte) (int, error) {
	control := http.NewResponseController(u.writer)
	_ = control.SetReadDeadline(time.Now().Add(transferPatience))
	defer control.SetReadDeadline(time.Time{}) //nolint:errcheck // a caller in this process has no connection
	n, err := u.request.Body.Read(p)
	if err != nil && err != io.EOF { //nolint:errorlint // only io.EOF itself is the end
		err = refuse(http.StatusBadRequest, "the upload broke off: %v", err)
	}
	return n, err
}

func (s *server) restore(ctx context.Context, in *restoreRequest) (done api.Restored, err error) {
	beforeStart := func(ctx context.Context) (err error) {
		done.Repeating, done.Paused, err = s.Feeds.PauseRestored(ctx, in.Pause)
		return err
	}
	file, err := backup.NewReader(upload{in.content})
	if err == nil && s.Feeds.OnDemand() && !file.About().OneOff {
		return done, refuse(http.StatusConflict, "the backup is of a server, whose jobs need one: start `gridnode serve`, and restore with --url")
	}
	if err == nil {
		err = file.Restore(ctx, s.Grid, beforeStart)
	}
	if _, unusable := errors.AsType[*backup.Unusable](err); unusable {
		return done, refuse(http.StatusUnprocessableEntity, "%v", err)
	}
	if err != nil {
		return done, err
	}
	done.Backup = file.About()
	s.Logger.Info("restored a backup", "backup", done.Backup.ID, "taken_at", done.Backup.TakenAt, "paused_schedules", done.Paused)
	return done, nil
}
