package console

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"testing"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/test/harness"
)

func (s *scene) empty(t *testing.T) {
	p := s.open(t, "")
	p.see("#verdict", "Nothing needs attention")
	p.see(".tiles", "Nodes up 3 of 3", "Partitions served 128 of 128")
	for _, section := range []string{"pipelines", "feeds", "jobs"} {
		p.open(section)
		p.see(".empty", "No "+section)
	}
}

func (s *scene) overview(t *testing.T) {
	p := s.open(t, "")
	p.see("#verdict", "The last run of 1 pipeline failed", "invoices", "invoices.csv")
	p.see("[aria-label='Failed feeds']", s.broken.ID)
	p.see("[aria-label='Failed jobs']", s.failedJob.ID, markup)
	p.count("[aria-label='Failed jobs'] tbody tr", 1)
	var owners []string
	for _, partition := range s.View().Partitions {
		owners = append(owners, partition.Owner)
	}
	if marks := eval[[]string](p, `[...document.querySelectorAll(".cell")].map((e) => e.lastChild.data)`); !slices.Equal(marks, owners) {
		t.Errorf("the cells are marked %v, but the owners are %v", marks, owners)
	}
	s.SubmitBatch(slices.Repeat([]harness.Submission{{Kind: "noop"}}, 500))
	s.SubmitBatch(slices.Repeat([]harness.Submission{{Kind: "noop", RunAt: "2999-01-01T00:00:00Z"}}, 20))
	p.see("[aria-label=Backlog]", "21 queued") // with the schedule's job
	p.until(`/at most [1-9]/.test(document.querySelector("[aria-label=Throughput] svg").ariaLabel)`)
}

// behindProxy returns a tab for which one path is answered by the test, and the rest by a node.
func (s *scene) behindProxy(t *testing.T, path string, answer http.HandlerFunc) *tab {
	mux := http.NewServeMux()
	node := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: s.Any().HTTP})
	node.ErrorLog = log.New(t.Output(), "", 0)
	mux.Handle("/", node)
	mux.Handle(path, answer)
	proxy := httptest.NewServer(mux)
	t.Cleanup(proxy.Close)
	return newTab(t, s.browser, proxy.URL)
}

// hang answers nothing until its caller gives up.
func hang(_ http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body) // Only then does the server notice a caller that has gone.
	<-r.Context().Done()
}

// anySize has a proxy describe clusters that are too large to start here.
func (s *scene) anySize(t *testing.T) {
	for _, size := range []int{1, 128} {
		var cluster api.Cluster
		for i := range size {
			cluster.Nodes = append(cluster.Nodes, api.Node{ID: fmt.Sprint(i), Name: fmt.Sprint("gridnode-", i+1), State: "alive", Weight: 1})
		}
		cluster.Nodes[size-1].Name = "z" + markup
		for id := range 128 {
			owner := cluster.Nodes[id%size].Name
			cluster.Partitions = append(cluster.Partitions, api.Partition{ID: id, Owner: api.Text(owner), Replicas: []string{owner}})
		}
		cluster.Partitions[5].Move = "copying to gridnode-9"
		cluster.Nodes[0].DiskLow = true
		p := s.behindProxy(t, "/v1/cluster", func(w http.ResponseWriter, _ *http.Request) { _ = json.NewEncoder(w).Encode(cluster) })
		p.open("partitions?id=127")
		p.see("[aria-label='Partition 127']", "Owner", markup)
		p.see("[aria-label=Moves]", "copying to gridnode-9")
		p.count(".cell.moving", 1)
		p.count(".legend a", size)
		p.until(script(`new Set([...document.querySelectorAll(".cell")].map((e) => e.lastChild.data)).size === %s`, size))
		p.picture(fmt.Sprint("nodes-", size))
		p.open("partitions?node=" + url.QueryEscape("z"+markup))
		p.count(".cell:not(.faded)", 128/size)
		p.open("")
		p.see("#verdict", "The disk is nearly full on "+cluster.Nodes[0].Name)
	}
}

func (s *scene) drainAndStall(t *testing.T) {
	n1, n2, n3 := s.Node("n1"), s.Node("n2"), s.Node("n3")
	p := s.open(t, "nodes")
	p.refusals = true
	p.see("tr", "n1", "serves this page", "alive", n1.HTTP)
	n3.Excuse()
	p.click("Drain n3")
	p.click("Drain node")
	p.see("#toast", "n3 is draining")
	n3.WaitCleanExit()
	p.see("tr", "n3", "left")
	s.WaitSettled()
	s.refusesToDrain(t, "n3")

	// Two nodes survive no crash.
	harness.Kill(n2)
	p.open("")
	p.see("#verdict", "stalled without a majority", "Waiting for n2", "gridnode recover --url "+n1.URL(), "1 node failed: n2")
	p.see(".cell.stalled", "!")
	p.picture("stalled")
	s.refusesToDrain(t, "n1")
	p.click("Feeds")
	p.see("main", "This waits for stalled partitions")

	p.open("")
	harness.Kill(n1)
	p.see("[role=alert]", "The node at "+n1.HTTP+" does not answer", "What you see is from")
	p.picture("unanswered")
	n1.Start()
	n2.Start()
	p.see("#verdict", "Nothing needs attention")
	p.count("[role=alert]", 0)
}

func (s *scene) refusesToDrain(t *testing.T, name string) {
	t.Helper()
	err := s.Any().Post("/v1/nodes/"+name+"/drain", nil, nil)
	if refusal, ok := errors.AsType[*harness.StatusError](err); !ok || refusal.Status != http.StatusConflict {
		t.Errorf("a drain of %s got %v, want 409", name, err)
	}
}
