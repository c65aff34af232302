// Package monitoring checks metrics, logs and traces from outside, and the files in deploy/monitoring against them.
package monitoring

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/gridnode/gridnode/test/harness"
)

func TestMain(m *testing.M) {
	defer harness.RemovePrograms()
	m.Run()
}

// families are the metrics of one or more nodes.
type families map[string]*dto.MetricFamily

func scrape(t *testing.T, nodes ...*harness.Node) families {
	t.Helper()
	var urls []string
	for _, n := range nodes {
		urls = append(urls, n.URL())
	}
	return scrapeURLs(t, urls...)
}

func scrapeURLs(t *testing.T, urls ...string) families {
	t.Helper()
	all := families{}
	for _, url := range urls {
		reply, err := (&http.Client{Timeout: harness.Patience}).Get(url + "/metrics")
		harness.Must(t, err)
		parser := expfmt.NewTextParser(model.LegacyValidation)
		found, err := parser.TextToMetricFamilies(reply.Body)
		reply.Body.Close()
		harness.Must(t, err)
		for name, family := range found {
			family.Metric = append(family.Metric, all[name].GetMetric()...)
			all[name] = family
		}
	}
	return all
}

// sum adds up the series that a selector such as "jobs kind=noop" picks, and counts them. A histogram stands for its count.
func (f families) sum(selector string) (total float64, series int) {
	words := strings.Fields(selector)
	for _, m := range f["gridnode_"+words[0]].GetMetric() {
		var labels []string
		for _, label := range m.Label {
			labels = append(labels, label.GetName()+"="+label.GetValue())
		}
		if !slices.ContainsFunc(words[1:], func(want string) bool { return !slices.Contains(labels, want) }) {
			total += m.GetGauge().GetValue() + m.GetCounter().GetValue() + float64(m.GetHistogram().GetSampleCount())
			series++
		}
	}
	return total, series
}

type sums map[string]float64

func (f families) have(want sums) error {
	for selector, value := range want {
		if got, series := f.sum(selector); got != value || series == 0 {
			return fmt.Errorf("%s is %v in %d series, want %v", selector, got, series, value)
		}
	}
	return nil
}

func awaitSums(t *testing.T, c *harness.Cluster, want sums) {
	t.Helper()
	harness.Eventually(t, "the metrics", func() error { return scrape(t, c.Up()...).have(want) })
}

// collector receives OTLP over HTTP.
type collector struct {
	mu    sync.Mutex
	spans []span
	raw   strings.Builder
}

type span struct {
	*tracepb.Span
	node string
}

// collect has the processes that the test starts send their spans to a new collector.
func collect(t *testing.T) *collector {
	c := &collector{}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return // Its node was killed.
		}
		var data tracepb.TracesData
		if err := proto.Unmarshal(body, &data); err != nil || r.URL.Path != "/v1/traces" {
			t.Errorf("the collector got a request for %s: %v", r.URL.Path, err)
		}
		c.add(body, &data)
	}))
	t.Cleanup(server.Close)
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", server.URL)
	// So long that only the flush at exit sends anything.
	t.Setenv("OTEL_BSP_SCHEDULE_DELAY", "3600000")
	return c
}

func (c *collector) add(body []byte, data *tracepb.TracesData) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.raw.Write(body)
	for _, resource := range data.ResourceSpans {
		var node string
		for _, attribute := range resource.Resource.Attributes {
			if attribute.Key == "service.instance.id" {
				node = attribute.Value.GetStringValue()
			}
		}
		for _, scope := range resource.ScopeSpans {
			for _, s := range scope.Spans {
				c.spans = append(c.spans, span{s, node})
			}
		}
	}
}

// paths returns, for each chain of span names in the traces that match, the nodes of its last span.
func (c *collector) paths(traceID string) map[string][]string {
	c.mu.Lock()
	defer c.mu.Unlock()
	byID := map[string]span{}
	for _, s := range c.spans {
		if strings.HasPrefix(fmt.Sprintf("%x", s.TraceId), traceID) {
			byID[string(s.SpanId)] = s
		}
	}
	paths := map[string][]string{}
	for _, s := range byID {
		path := s.Name
		for up, ok := byID[string(s.ParentSpanId)]; ok; up, ok = byID[string(up.ParentSpanId)] {
			path = up.Name + " > " + path
		}
		paths[path] = append(paths[path], s.node)
	}
	return paths
}

func (c *collector) holds(text string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return strings.Contains(c.raw.String(), text)
}

// linesWith returns the nodes' log lines that have all the texts.
func linesWith(c *harness.Cluster, texts ...string) (lines []string) {
	for _, n := range c.Nodes() {
		for line := range strings.Lines(n.Log()) {
			if !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(line, text) }) {
				lines = append(lines, line)
			}
		}
	}
	return lines
}
