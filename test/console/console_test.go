package console

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gridnode/gridnode/test/harness"
)

// markup would load an image, and so show in the page and in its requests, if it were ever taken for HTML.
const markup = `<img src=/planted onerror=alert(1)>`

const (
	orders = `name: orders
description: Orders from the shop ` + markup + `
params: {region: {default: eu, description: Where they were placed}}
source: {file: {path: orders.csv, min_age: 0s}}
schema: {id: int, quantity: int, price: decimal}
incremental: {field: id}
steps: [{validate: {name: positive_quantity, rule: quantity > 0}}]
limits: {max_violations: 100}
targets: [{table: {name: orders, key: [id]}}]
schedule: {cron: "@yearly"}
`
	ordersFile = "id,quantity,price,note\n1,2,9.50,first\n2,0,1.00,none\n3,-1,1.00,less\n4," + markup + ",1.00,odd\n" +
		"9007199254740993,1,12345678901234567890.10," + markup + "\n"
	// copier fails for as long as its file is missing.
	copier = "name: %s\nsource: {file: {path: %[1]s.csv, min_age: 0s}}\nlimits: {max_attempts: 1}\ntargets: [{file: {path: out/%[1]s.jsonl}}]\n"
	parent = "name: regions\nsource: {file: {path: regions.csv, min_age: 0s}}\ntargets: [{feed: {pipeline: region, params: {name: name}}}]\n"
	child  = "name: region\nparams: {name: {required: true}}\nsource: {file: {path: regions.csv, min_age: 0s}}\ntargets: [{file: {path: 'out/${feed.id}.jsonl'}}]\n"
)

// scene is a cluster with work in every state, and a browser.
type scene struct {
	*harness.Cluster
	browser context.Context
	// hook answers 400 to the first attempt of a job, and 200 to later ones.
	hook                   string
	orders, broken, family harness.Feed
	failedJob              harness.Job
}

func (s *scene) open(t *testing.T, place string) *tab {
	t.Helper()
	p := newTab(t, s.browser, s.Any().URL())
	p.open(place)
	return p
}

func (s *scene) write(t *testing.T, name, content string) {
	t.Helper()
	harness.Must(t, os.WriteFile(filepath.Join(s.FilesRoot, name), []byte(content), 0o644))
}

func (s *scene) failJob(code string) harness.Job {
	return s.WaitJob(s.Submit(harness.Submission{Kind: "http", Code: code, MaxAttempts: 1, Payload: map[string]string{"url": s.hook + "/" + fmt.Sprintf("%x", code)}}).ID)
}

func (s *scene) failFeed(name string) harness.Feed {
	return s.WaitFeed(s.StartFeed(name, fmt.Sprintf(copier, name)).ID)
}

func (s *scene) populate(t *testing.T) {
	seen := make(chan map[string]bool, 1)
	seen <- map[string]bool{}
	hook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		paths := <-seen
		defer func() { seen <- paths }()
		if !paths[r.URL.Path] {
			paths[r.URL.Path] = true
			http.Error(w, "no such customer "+markup, http.StatusBadRequest)
		}
	}))
	t.Cleanup(hook.Close)
	s.hook = hook.URL

	s.write(t, "orders.csv", ordersFile)
	s.write(t, "regions.csv", "name\nnorth\nsouth\n"+strings.Repeat("far", 60)+"\n")
	harness.Must(t, s.Any().PutPipeline("region", child))
	s.orders = s.WaitFeed(s.StartFeed("orders", orders).ID)
	s.family = s.WaitFeed(s.StartFeed("regions", parent).ID)
	s.broken = s.failFeed("invoices")
	s.failedJob = s.failJob(markup)
}

// The steps share one cluster, whose start takes longer than most of them. Each leaves what the next needs.
func TestConsole(t *testing.T) {
	s := &scene{Cluster: harness.Start(t, 3), browser: startBrowser(t)}
	t.Run("empty cluster", s.empty)
	s.populate(t)
	for _, step := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"overview", s.overview}, {"appearance", s.appearance}, {"any size", s.anySize}, {"headers", s.headers}, {"link from another site", s.linked},
		{"keyboard", s.keyboard}, {"polling", s.polling}, {"sql", s.sql}, {"stop a query", s.stopQuery}, {"jobs", s.jobs},
		{"pipelines", s.pipelines}, {"violations", s.violations}, {"feeds", s.feeds},
		{"running feed", s.runningFeed}, {"failed hook", s.failedHook}, {"tokens", s.tokens}, {"drain and stall", s.drainAndStall},
	} {
		t.Run(step.name, step.run)
	}
}
