package feeds

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/connect/httpclient"
	"github.com/gridnode/gridnode/grid"
	"github.com/gridnode/gridnode/grid/gridtest"
	"github.com/gridnode/gridnode/pipeline"
	filesource "github.com/gridnode/gridnode/sources/file"
	httpsource "github.com/gridnode/gridnode/sources/http"
	filetarget "github.com/gridnode/gridnode/targets/file"
	httptarget "github.com/gridnode/gridnode/targets/http"
)

// patience bounds every wait in these tests. None takes near it unless it fails.
const patience = time.Minute

// cluster is a grid with a Service on each node, one files root and one sink.
type cluster struct {
	*gridtest.Cluster
	t    testing.TB
	root string
	sink *sink

	mu       sync.Mutex
	services map[int]*Service
	via      int // the node that calls go to
}

func startCluster(t testing.TB, nodes int, options ...func(*Config)) *cluster {
	return startClusterWith(t, nodes, grid.Config{}, options...)
}

func startClusterWith(t testing.TB, nodes int, settings grid.Config, options ...func(*Config)) *cluster {
	c := &cluster{t: t, root: t.TempDir(), sink: &sink{}, services: map[int]*Service{}}
	c.Cluster = gridtest.StartWith(t, nodes, settings, func(i int, g *grid.Grid) {
		client := httpclient.New(httpclient.LinkLocal())
		t.Cleanup(client.Close)
		connectors := pipeline.NewRegistry(httpsource.Connector(client), filesource.Connector(httpclient.New(nil)), filetarget.Connector(httpclient.New(nil)), httptarget.Connector(client),
			PushSource, FeedTarget, c.sink.connector())
		secrets := map[string]string{"NODE": "node-" + strconv.Itoa(i), "TOKEN": secretToken}
		cfg := Config{Connectors: connectors, Env: pipeline.Env{
			FilesRoot: c.root,
			Secret:    func(name string) (string, error) { return secrets[name], nil },
		}}
		for _, option := range options {
			option(&cfg)
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		c.services[i] = New(cfg, g)
	})
	return c
}

func (c *cluster) node(i int) *Service {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.services[i]
}

func (c *cluster) service() *Service { return c.node(c.via) }

func (c *cluster) ctx() context.Context { return c.t.Context() }

// crash kills a node, and sends later calls to another if there is one.
func (c *cluster) crash(node int) {
	c.Kill(node)
	c.via = (node + 1) % len(c.services)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// apply stores a pipeline named p.
func (c *cluster) apply(lines ...string) api.Pipeline {
	c.t.Helper()
	stored, err := c.service().PutPipeline(c.ctx(), "", "p.yaml", []byte("name: p\n"+strings.Join(lines, "\n")))
	if err != nil {
		c.t.Fatal(err)
	}
	return stored
}

func (c *cluster) submit() string {
	return must(c.service().Submit(c.ctx(), api.FeedRequest{Pipeline: "p"}, "")).ID
}

func (c *cluster) run(lines ...string) string {
	c.t.Helper()
	c.apply(lines...)
	return c.submit()
}

func (c *cluster) feed(id string) api.Feed { return must(c.service().Feed(c.ctx(), id, 0)) }

func (c *cluster) retry(id string, opts api.FeedRetry) { must(c.service().Retry(c.ctx(), id, opts)) }

// ends waits for the feed to end in the state, with each of the texts in its error.
func (c *cluster) ends(id, state string, texts ...string) api.Feed {
	c.t.Helper()
	f := must(c.service().Feed(c.ctx(), id, patience))
	if f.State != state {
		c.t.Fatalf("the feed is not %s: %s", state, encode(f))
	}
	for _, text := range texts {
		if f.Error == nil || !strings.Contains(*f.Error, text) {
			c.t.Fatalf("the error lacks %q: %s", text, encode(f))
		}
	}
	return f
}

// until watches the feed until it meets the condition.
func (c *cluster) until(id string, met func(api.Feed) bool) api.Feed {
	c.t.Helper()
	for deadline := time.Now().Add(patience); ; {
		f := must(c.service().Feed(c.ctx(), id, 5*time.Millisecond))
		if met(f) {
			return f
		}
		if time.Now().After(deadline) {
			c.t.Fatalf("the feed stays at %s", encode(f))
		}
	}
}

func (c *cluster) stored(prefix string) []grid.Row {
	return must(c.service().grid.Scan(c.ctx(), grid.Range{Prefix: prefix, Limit: 10_000, MaxBytes: 64 << 20})).Rows
}

// vanishes waits for the background deletion of the keys with a prefix.
func (c *cluster) vanishes(prefix string) {
	c.t.Helper()
	tick, deadline := time.Tick(10*time.Millisecond), time.After(patience)
	for rows := c.stored(prefix); len(rows) > 0; rows = c.stored(prefix) {
		select {
		case <-tick:
		case <-deadline:
			c.t.Fatalf("%d keys remain, such as %s", len(rows), rows[0].Key)
		}
	}
}

func (c *cluster) holdsNoBlocks(id string) {
	c.t.Helper()
	c.vanishes(feedID(id).blocksPrefix())
	equal(c.t, "undelivered counters", len(c.stored(undeliveredKey)), 0)
}

func (c *cluster) write(name, content string) {
	if err := os.WriteFile(filepath.Join(c.root, name), []byte(content), 0o600); err != nil {
		c.t.Fatal(err)
	}
}

func (c *cluster) read(name string) string {
	return string(must(os.ReadFile(filepath.Join(c.root, name))))
}

// files lists the files root, hidden files too.
func (c *cluster) files() string {
	var names []string
	for _, entry := range must(os.ReadDir(c.root)) {
		names = append(names, entry.Name())
	}
	return strings.Join(names, " ")
}

const (
	fromCSV = "source: {file: {path: in.csv, min_age: 0s}}\nschema: {id: int}"
	toFile  = "targets: [{file: {path: out.jsonl}}]"
	toSink  = "targets: [{sink: {}}]"
	toBoth  = "targets: [{sink: {}}, {file: {path: out.jsonl}}]"
)

// numbered repeats a format for each id from 1 to n.
func numbered(format string, n int) string {
	var text []byte
	for id := 1; id <= n; id++ {
		text = fmt.Appendf(text, format, id)
	}
	return string(text)
}

func csvOf(n int) string   { return "id\n" + numbered("%d\n", n) }
func linesOf(n int) string { return numbered(`{"id":%d}`+"\n", n) }

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %.300s, want %.300s", what, fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want))
	}
}

func receive[T any](t testing.TB, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(patience):
		t.Fatal("nothing came")
	}
	return value
}
