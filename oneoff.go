package gridnode

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"go.opentelemetry.io/otel/trace"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/feeds"
)

// What a node keeps in its data folder, beside the files of package ha.
const (
	gridFolder = "grid"
	// servedMark tells a server's data folder from a one-off node's.
	servedMark = "SERVED"
)

// IsDataDir reports whether a node has been opened in the folder.
func IsDataDir(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, gridFolder))
	return err == nil
}

// OneOff makes the node of `gridnode run`, for use with config.Local. Its
// pipelines may use any file that the user can, with relative paths starting at
// Settings.FilesRoot. Unfinished feeds in its folder run only if asked for again.
func OneOff() Option { return func(n *Node) { n.oneOff = true } }

// checkFolderUse keeps a one-off node from running a server's queued jobs, or
// waiting for peers that it has no port to reach.
func (n *Node) checkFolderUse() error {
	if _, err := os.Stat(filepath.Join(n.settings.DataDir, servedMark)); err == nil && n.oneOff {
		return fmt.Errorf("%w: %s is the data folder of a server: start that with `gridnode serve`, and use --url", ErrSettings, n.settings.DataDir)
	}
	return nil
}

func (n *Node) markFolderUse() error {
	if n.oneOff {
		return nil
	}
	return os.WriteFile(filepath.Join(n.settings.DataDir, servedMark), nil, 0o600)
}

// StartFeed stores a definition and starts a feed of it. If the last feed with
// these params was interrupted or failed, that one resumes instead, unless fresh
// is set or the definition or source has changed. The file's name labels errors.
func (n *Node) StartFeed(ctx context.Context, file string, definition []byte, params api.Params, fresh bool) (feeds.Started, error) {
	if n.tracer != nil {
		var span trace.Span
		ctx, span = n.tracer.Start(ctx, "start feed")
		defer span.End()
	}
	stored, err := n.feeds.PutPipeline(ctx, "", file, definition)
	if err != nil {
		return feeds.Started{}, err
	}
	return n.feeds.Start(ctx, api.FeedRequest{Pipeline: stored.Name, Params: params}, fresh)
}
