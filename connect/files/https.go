package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/gridnode/gridnode/connect/httpcall"
	"github.com/gridnode/gridnode/connect/httpclient"
	"github.com/gridnode/gridnode/pipeline"
)

// downloads lets a feed that pauses go on without fetching its file again.
var downloads = Shelf[*download]{Life: 10 * time.Minute, Room: 16, Drop: func(d *download) { d.file.Close() }}

// webStore holds the one file of a URL. It downloads that whole, because many servers cannot send
// a part, or make the file anew for each request.
type webStore struct {
	client  *httpclient.Client
	request httpclient.Request
	key     string
	got     *download
}

// download is a temporary file that has no name.
type download struct {
	file    *os.File
	version Version
}

func (p *Place) openHTTP(env pipeline.Env) (Store, string, error) {
	endpoint := httpcall.Endpoint{URL: p.Path}
	if p.auth != nil {
		endpoint.Auth = &p.auth.Auth
	}
	request, err := endpoint.Request(env, func(pipeline.Env, *httpclient.Request) error { return nil })
	if err != nil {
		return nil, "", err
	}
	request.Method = http.MethodGet
	key := fmt.Sprint(env.FeedID, " ", env.Started.UnixNano(), " ", request.URL)
	store := &webStore{client: p.client, request: request, key: key}
	store.got, _ = downloads.Take(key)
	return store, request.Secrets.URL(request.URL), nil
}

func (w *webStore) fetch(ctx context.Context) error {
	if w.got != nil {
		return nil
	}
	file, err := os.CreateTemp("", "gridnode-download-")
	if err != nil {
		return err
	}
	sum, request := xxhash.New(), w.request
	request.Sink = io.MultiWriter(file, sum)
	var reply *httpclient.Reply
	if err = os.Remove(file.Name()); err == nil {
		reply, err = w.client.Do(ctx, request)
	}
	if err == nil {
		err = reply.Err()
	}
	size, seekErr := file.Seek(0, io.SeekCurrent)
	if err = errors.Join(err, seekErr); err != nil {
		file.Close()
		return err
	}
	w.got = &download{file, Version{Size: size, Tag: fmt.Sprintf("%016x", sum.Sum64())}}
	return nil
}

func (w *webStore) Find(ctx context.Context, name string) ([]Entry, error) {
	version, err := w.Stat(ctx, name)
	return []Entry{{name, version}}, err
}

func (w *webStore) Stat(ctx context.Context, _ string) (Version, error) {
	if err := w.fetch(ctx); err != nil {
		return Version{}, err
	}
	return w.got.version, nil
}

func (w *webStore) Open(ctx context.Context, _ string) (File, error) {
	if err := w.fetch(ctx); err != nil {
		return nil, err
	}
	return w.got, nil
}

func (*webStore) Show(name string) string { return name }

// Release frees the download, which Close would keep.
func (w *webStore) Release() {
	if w.got != nil {
		w.got.file.Close()
		w.got = nil
	}
}

func (w *webStore) Close() error {
	if w.got != nil {
		downloads.Put(w.key, w.got)
		w.got = nil
	}
	return nil
}

func (d *download) ReadAt(p []byte, offset int64) (int, error) { return d.file.ReadAt(p, offset) }
func (d *download) Version() (Version, error)                  { return d.version, nil }
func (*download) Close() error                                 { return nil }
