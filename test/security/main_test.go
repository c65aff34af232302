// Package security checks who may call a node and what a pipeline may reach, on
// real processes. Every server that they are pointed at is the test's own.
package security

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/client"
	"github.com/gridnode/gridnode/test/harness"
)

const (
	fullToken   = "full-0123456789abcdefgh"
	submitToken = "submit-0123456789abcdefgh"
	readToken   = "read-0123456789abcdefgh"
	oldKey      = "old-key-0123456789abcdefgh"
	newKey      = "new-key-0123456789abcdefgh"
)

func TestMain(m *testing.M) {
	defer harness.RemovePrograms()
	m.Run()
}

// site is one node that has all three tokens.
type site struct {
	*harness.Node
	t             *testing.T
	full          *client.Client
	root, secrets string
}

func start(t *testing.T, flags ...string) *site {
	t.Helper()
	secrets := t.TempDir()
	c := harness.New(t, append(flags, "--partitions", "4", "--log-level", "debug", "--secrets-dir", secrets,
		"--token", fullToken, "--submit-token", submitToken, "--read-token", readToken)...)
	n := c.Grow(1)[0]
	return &site{n, t, connect(t, n.URL(), client.Token(fullToken)), c.FilesRoot, secrets}
}

func connect(t *testing.T, url string, options ...client.Option) *client.Client {
	c := client.New(url, options...)
	t.Cleanup(c.Close)
	return c
}

func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	t.Cleanup(cancel)
	return ctx
}

func write(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	harness.Must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

type reply struct {
	status int
	header http.Header
	body   string
}

// send takes a call such as "GET /healthz", and headers as pairs of name and value.
func send(t *testing.T, n *harness.Node, token, call, body string, headers ...string) reply {
	t.Helper()
	method, path, _ := strings.Cut(call, " ")
	request, err := http.NewRequestWithContext(patient(t), method, n.URL()+path, strings.NewReader(body))
	harness.Must(t, err)
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := http.DefaultClient.Do(request)
	harness.Must(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	harness.Must(t, err)
	return reply{response.StatusCode, response.Header, string(text)}
}

func (r reply) want(t *testing.T, status int, words string) {
	t.Helper()
	if r.status != status || !strings.Contains(r.body, words) {
		t.Errorf("got %d %.300s\nwant %d and %q", r.status, r.body, status, words)
	}
}

// run stores a pipeline and runs it under the submit role. A refusal is returned as a failed feed.
func (s *site) run(name, definition string, params api.Params) api.Feed {
	s.t.Helper()
	ctx := patient(s.t)
	if _, err := s.full.PutPipeline(ctx, name, []byte("name: "+name+"\n"+definition)); err != nil {
		return api.Feed{State: "failed", Error: new(err.Error())}
	}
	feed, err := connect(s.t, s.URL(), client.Token(submitToken)).SubmitFeed(ctx, api.FeedRequest{Pipeline: name, Params: params}, "")
	if err != nil {
		return api.Feed{State: "failed", Error: new(err.Error())}
	}
	feed, err = s.full.WaitFeed(ctx, feed.ID)
	harness.Must(s.t, err)
	return feed
}

func wantEnd(t *testing.T, what string, feed api.Feed, state, words string) {
	t.Helper()
	if feed.State != state || !strings.Contains(errorOf(feed), words) {
		t.Errorf("%s: %s with %q, want %s with %q", what, feed.State, errorOf(feed), state, words)
	}
}

func (s *site) httpJob(payload string) api.Job {
	s.t.Helper()
	job, err := s.full.SubmitJob(patient(s.t), api.JobRequest{Kind: "http", Payload: json.RawMessage(payload), MaxAttempts: 1})
	harness.Must(s.t, err)
	job, err = s.full.WaitJob(patient(s.t), job.ID)
	harness.Must(s.t, err)
	return job
}

func errorOf(feed api.Feed) string { return *cmp.Or(feed.Error, new("")) }
