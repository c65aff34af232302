package test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/gridnode/gridnode/test/harness"
)

const smallPipeline = "name: %s\nsource: {file: {path: in.csv}}\ntargets: [{file: {path: out.jsonl}}]\n"

func TestAnyNodeAnswersDuringAChangeOfOwner(t *testing.T) {
	const callers = 6
	c := harness.Start(t, 3)
	nodes := c.Nodes()

	var rounds atomic.Int64
	var stop atomic.Bool
	group, failed := errgroup.WithContext(t.Context())
	for caller := range callers {
		writer, reader := nodes[1+caller%2], nodes[2-caller%2]
		group.Go(func() error {
			for round := 0; !stop.Load(); round++ {
				if err := writeThenRead(writer, reader, fmt.Sprintf("c%d-r%d", caller, round)); err != nil {
					return err
				}
				rounds.Add(1)
			}
			return nil
		})
	}
	letCallersRun := func() {
		goal := rounds.Load() + 10*callers
		harness.Eventually(t, "the callers", func() error {
			if failed.Err() == nil && rounds.Load() < goal {
				return fmt.Errorf("%d rounds of %d", rounds.Load(), goal)
			}
			return nil
		})
	}

	letCallersRun()
	harness.Kill(nodes[0])
	letCallersRun()
	nodes[0].Start()
	c.WaitSettled()
	letCallersRun()
	stop.Store(true)
	harness.Must(t, group.Wait())

	if counts := c.WaitIdle(); counts != (harness.Counts{Succeeded: int(rounds.Load())}) {
		t.Errorf("the counts are %+v, want one job for each of the %d submissions", counts, rounds.Load())
	}
}

// writeThenRead makes each kind of call once. What one node acknowledged, the other must show.
func writeThenRead(writer, reader *harness.Node, name string) error {
	var accepted, finished harness.Job
	if err := writer.Post("/v1/jobs", harness.Submission{Kind: "noop", Code: name}, &accepted); err != nil {
		return err
	}
	var listed harness.List[harness.Job]
	if err := errors.Join(
		reader.Get("/v1/jobs?partition_code="+name, &listed),
		reader.Get("/v1/jobs/"+accepted.ID+"?wait=60s", &finished),
		writer.PutPipeline(name, fmt.Sprintf(smallPipeline, name)),
		reader.Get("/v1/pipelines/"+name, nil),
		reader.Get("/v1/stats", nil),
		reader.Get("/v1/cluster", nil),
	); err != nil {
		return err
	}
	if finished.State != "succeeded" || len(listed.Items) != 1 || listed.Items[0].ID != accepted.ID {
		return fmt.Errorf("job %s is %+v, and its code lists %+v", accepted.ID, finished, listed.Items)
	}
	return nil
}

func TestBadRequestsNameTheCauseAndChangeNothing(t *testing.T) {
	c := harness.Start(t, 1)
	node := c.Any()
	harness.Must(t, node.PutPipeline("kept", fmt.Sprintf(smallPipeline, "kept")))
	done := c.WaitJob(c.Submit(harness.Submission{Kind: "noop"}).ID)

	get := func(path string) harness.Request { return harness.Request{Method: http.MethodGet, Path: path} }
	post := func(path, body string) harness.Request {
		return harness.Request{Method: http.MethodPost, Path: path, Body: body}
	}
	put := func(definition string) harness.Request {
		return harness.Request{
			Method: http.MethodPut, Path: "/v1/pipelines/kept", Body: definition,
			Header: map[string]string{"Content-Type": "application/yaml"},
		}
	}
	for name, test := range map[string]struct {
		request  harness.Request
		mentions []string
	}{
		"JSON cut short":           {post("/v1/jobs", `{"kind": "noop"`), []string{"JSON"}},
		"no kind":                  {post("/v1/jobs", `{}`), []string{"kind"}},
		"an unknown kind":          {post("/v1/jobs", `{"kind": "nope"}`), []string{"nope"}},
		"a misspelt field":         {post("/v1/jobs", `{"kind": "noop", "partiton_code": "a"}`), []string{"partiton_code"}},
		"a wrong type":             {post("/v1/jobs", `{"kind": "noop", "max_attempts": "many"}`), []string{"max_attempts"}},
		"negative attempts":        {post("/v1/jobs", `{"kind": "noop", "max_attempts": -1}`), []string{"max_attempts"}},
		"a bad duration":           {post("/v1/jobs", `{"kind": "noop", "timeout": "soon"}`), []string{"timeout"}},
		"a bad time":               {post("/v1/jobs", `{"kind": "noop", "run_at": "tomorrow"}`), []string{"run_at"}},
		"a code over 1 KiB":        {post("/v1/jobs", `{"kind": "noop", "partition_code": "`+strings.Repeat("x", 1025)+`"}`), []string{"code"}},
		"an http job with no URL":  {post("/v1/jobs", `{"kind": "http", "payload": {}}`), []string{"url"}},
		"a batch that is no list":  {post("/v1/jobs/batch", `{"jobs": 7}`), []string{"jobs"}},
		"an unknown job":           {get("/v1/jobs/nope"), []string{"nope"}},
		"an unknown state":         {get("/v1/jobs?state=asleep"), []string{"state"}},
		"a bad wait":               {get("/v1/jobs/" + done.ID + "?wait=ages"), []string{"wait"}},
		"a retry of a success":     {post("/v1/jobs/"+done.ID+"/retry", ""), []string{"succeeded"}},
		"an unknown pipeline":      {post("/v1/feeds", `{"pipeline": "absent"}`), []string{"absent"}},
		"an undeclared param":      {post("/v1/feeds", `{"pipeline": "kept", "params": {"region": "eu"}}`), []string{"region"}},
		"an unknown feed":          {get("/v1/feeds/nope"), []string{"nope"}},
		"an unknown path":          {get("/v1/nothing"), nil},
		"a misspelt key":           {put(fmt.Sprintf(smallPipeline, "kept") + "stepz: []\n"), []string{"4:1", "stepz", "steps"}},
		"a broken expression":      {put(fmt.Sprintf(smallPipeline, "kept") + "steps: [{filter: 'a >'}]\n"), []string{":4:"}},
		"another pipeline's name":  {put(fmt.Sprintf(smallPipeline, "other")), []string{"other", "kept"}},
		"a definition with no end": {put("name: kept\nsource: {file: {path: in.csv}}\n"), []string{"targets"}},
	} {
		t.Run(name, func(t *testing.T) {
			err := node.Do(t.Context(), test.request, nil)
			var refusal *harness.StatusError
			if !errors.As(err, &refusal) || refusal.Status/100 != 4 {
				t.Fatalf("got %v, want a 4xx", err)
			}
			if kind := refusal.Header.Get("Content-Type"); !strings.HasPrefix(kind, "application/problem+json") {
				t.Errorf("the answer is %s, want a problem document", kind)
			}
			for _, word := range test.mentions {
				if !strings.Contains(refusal.Body, word) {
					t.Errorf("the answer does not mention %q: %s", word, refusal.Body)
				}
			}
		})
	}

	if counts := c.Counts(); counts != (harness.Counts{Succeeded: 1}) {
		t.Errorf("the counts are %+v, want only the one good job", counts)
	}
	var kept struct {
		Version int `json:"version"`
	}
	if err := node.Get("/v1/pipelines/kept", &kept); err != nil || kept.Version != 1 {
		t.Errorf("the pipeline has version %d (%v), want 1", kept.Version, err)
	}
}
