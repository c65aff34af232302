package gridnode

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gridnode/gridnode/ha"
)

const (
	// rootMarker holds a random text, so nodes that read the same one see the same folder.
	rootMarker   = ".gridnode-root"
	markerMethod = "files.marker"
	// noMarker is the answer for a root that has none and cannot be written to.
	noMarker = "none"

	markerTimeout = 2 * time.Second
	// agreementLasts spares a burst of submissions a call to every node for each.
	agreementLasts = 2 * time.Second
)

// filesRoot checks that the nodes which run feeds share their files root. It touches
// the folder only when a feed with a local path is submitted to several nodes.
type filesRoot struct {
	node *ha.Node
	dir  string
	// runsFeeds is false on a node that serves only the API.
	runsFeeds bool
	agreed    atomic.Pointer[agreement]
}

type agreement struct {
	nodes int
	at    time.Time
}

func newFilesRoot(node *ha.Node, dir string, runsFeeds bool) *filesRoot {
	r := &filesRoot{node: node, dir: dir, runsFeeds: runsFeeds}
	node.Handle(markerMethod, func(context.Context, []byte) ([]byte, error) { return []byte(r.marker()), nil })
	return r
}

// marker returns the root's marker, which it makes if there is none.
func (r *filesRoot) marker() string {
	if !r.runsFeeds {
		return ""
	}
	path := filepath.Join(r.dir, rootMarker)
	if _, err := os.Stat(path); err != nil && os.MkdirAll(r.dir, 0o777) == nil {
		if file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666); err == nil {
			_, _ = file.WriteString(rand.Text()) // what counts is what is read back
			_ = file.Close()
		}
	}
	if text, err := os.ReadFile(path); err == nil && len(text) > 0 {
		return string(text)
	}
	return noMarker
}

func (r *filesRoot) check(ctx context.Context) error {
	nodes := r.node.Holders()
	if last := r.agreed.Load(); len(nodes) < 2 || last != nil && last.nodes == len(nodes) && time.Since(last.at) < agreementLasts {
		return nil
	}
	// In the first round a node may look while another is still writing the marker.
	if r.compare(ctx, nodes) != nil {
		if err := r.compare(ctx, nodes); err != nil {
			return err
		}
	}
	r.agreed.Store(&agreement{len(nodes), time.Now()})
	return nil
}

// compare passes over a node that does not answer: it runs no feed meanwhile.
func (r *filesRoot) compare(ctx context.Context, nodes []ha.Holder) error {
	ctx, cancel := context.WithTimeout(ctx, markerTimeout)
	defer cancel()
	markers := make([][]byte, len(nodes))
	var calls sync.WaitGroup
	for i, node := range nodes {
		calls.Go(func() { markers[i], _ = r.node.Call(ctx, node.ID, markerMethod, nil) })
	}
	calls.Wait()
	first := -1
	for i, marker := range markers {
		switch {
		case len(marker) == 0:
		case first < 0:
			first = i
		case string(marker) != string(markers[first]):
			return fmt.Errorf("the nodes %s and %s do not share their --files-root (its file %s differs): "+
				"a feed may move to any node, so mount the same storage there on all of them, or use s3:// or sftp://",
				nodes[first].Name, nodes[i].Name, rootMarker)
		}
	}
	return nil
}
