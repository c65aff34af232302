package main

import (
	"bufio"
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/gridnode/gridnode/test/fake"
	"github.com/gridnode/gridnode/test/harness"
)

func cascade(s *scope, results *table) {
	all := inTurn(s, *runs,
		contender{name: "gridnode", measure: cascadeOnGrid},
		contender{name: "a bare Go loop", isPeer: true, measure: cascadeInALoop})
	results.compare("cascade, 3 nodes", measure{figure: rate, unit: "pages/s"}, all[0], all[1:]...).aim(0.9)
}

func cascadeAPI(s *scope) *fake.API {
	return fake.NewAPI(s, fake.Pages{Count: *cascadePages, Size: 100, Delay: 10 * time.Millisecond})
}

func cascadeOnGrid(s *scope) figures {
	c, api := harness.Start(s, 3), cascadeAPI(s)
	start := time.Now()
	feed := c.WaitFeed(c.StartFeed("copy", api.Pipeline("copy", "copy.jsonl")).ID)
	elapsed := time.Since(start)
	if feed.State != "succeeded" || api.Count() != *cascadePages {
		s.Fatalf("after %d requests the feed is %+v", api.Count(), feed)
	}
	harness.Must(s, api.CheckCopy(filepath.Join(c.FilesRoot, "copy.jsonl")))
	return figures{rate: float64(*cascadePages) / elapsed.Seconds(), memory: peakMiB(s, processesOf(c))}
}

// cascadeInALoop fetches and writes, and would start over after a crash.
func cascadeInALoop(s *scope) figures {
	api, path := cascadeAPI(s), filepath.Join(s.TempDir(), "copy.jsonl")
	start := time.Now()
	file, err := os.Create(path)
	harness.Must(s, err)
	out := bufio.NewWriter(file)
	for cursor := "1"; cursor != ""; {
		request, err := http.NewRequestWithContext(s.ctx, http.MethodGet, api.URL+"/records?cursor="+cursor, nil)
		harness.Must(s, err)
		reply, err := http.DefaultClient.Do(request)
		harness.Must(s, err)
		var page struct {
			Data []json.RawMessage
			Next string
		}
		harness.Must(s, json.NewDecoder(reply.Body).Decode(&page))
		harness.Must(s, reply.Body.Close())
		for _, record := range page.Data {
			_, _ = out.Write(append(record, '\n')) // Flush reports an error
		}
		cursor = page.Next
	}
	harness.Must(s, out.Flush())
	harness.Must(s, file.Close())
	elapsed := time.Since(start)
	harness.Must(s, api.CheckCopy(path))
	return figures{rate: float64(*cascadePages) / elapsed.Seconds()}
}
