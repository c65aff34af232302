// Package metrics serves a node's numbers to Prometheus.
//
// It promises that a scrape asks no other node, that what is stored is reported
// by its partition's owner alone, so that sums hold for the cluster, that labels
// are bounded, and that a node which is never scraped builds no registry.
package metrics

import (
	"context"
	"log/slog"
	"net/http"
	"runtime"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/gridnode/gridnode/feeds"
	"github.com/gridnode/gridnode/grid"
	"github.com/gridnode/gridnode/ha"
	"github.com/gridnode/gridnode/telemetry"
)

const (
	// scrapePatience is half of Prometheus's default timeout.
	scrapePatience = 5 * time.Second
	maxScrapes     = 16
)

// Config is what is measured.
type Config struct {
	Node  *ha.Node
	Grid  *grid.Grid
	Feeds *feeds.Service
	// Ready returns nil if the node is able to serve.
	Ready            func() error
	DataDir, Version string
	Logger           *slog.Logger
}

// Metrics is the handler of /metrics, and counts the API's requests.
type Metrics struct {
	cfg      Config
	requests requests
	handler  func() http.Handler
}

// New returns the metrics of one node, which share nothing with another's in the process.
func New(cfg Config) *Metrics {
	m := &Metrics{cfg: cfg}
	m.handler = sync.OnceValue(func() http.Handler {
		registry := prometheus.NewRegistry()
		registry.MustRegister(collector{m}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
		return promhttp.HandlerFor(registry, promhttp.HandlerOpts{
			ErrorLog: slog.NewLogLogger(cfg.Logger.Handler(), slog.LevelWarn), ErrorHandling: promhttp.ContinueOnError,
			MaxRequestsInFlight: maxScrapes,
		})
	})
	return m
}

func (m *Metrics) ServeHTTP(w http.ResponseWriter, r *http.Request) { m.handler().ServeHTTP(w, r) }

// collector describes nothing beforehand, which the client allows.
type collector struct{ *Metrics }

func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	s := scrape{out}
	ctx, cancel := context.WithTimeout(context.Background(), scrapePatience)
	defer cancel()
	s.gauge("build_info", "Always 1.", 1, "version", c.cfg.Version, "go_version", runtime.Version(), "node", c.cfg.Node.Self().Name)
	c.requests.report(s)
	s.disk(c.cfg.DataDir, c.cfg.Node.Disk())
	s.activity(c.cfg.Feeds.Activity())
	vitals, err := c.cfg.Node.Vitals(ctx)
	s.gauge("ready", "1 if /readyz answers 200.", truth(err == nil && c.cfg.Ready() == nil))
	if err != nil {
		return // The node is stopping or stuck, and a zero would pass for an empty queue.
	}
	s.cluster(vitals)
	s.jobs(c.cfg.Grid.Vitals(vitals.Owned))
	for _, partition := range vitals.Owned {
		s.freshness(c.cfg.Feeds.Freshness(partition))
	}
}

// scrape takes the samples of one scrape. Labels are given as names and values in turn.
type scrape struct{ out chan<- prometheus.Metric }

func describe(name, help string, labels []string) (*prometheus.Desc, []string) {
	var names, values []string
	for i := 0; i < len(labels); i += 2 {
		names, values = append(names, labels[i]), append(values, labels[i+1])
	}
	return prometheus.NewDesc("gridnode_"+name, help, names, nil), values
}

func (s scrape) gauge(name, help string, value float64, labels ...string) {
	s.sample(prometheus.GaugeValue, name, help, value, labels)
}

func (s scrape) counter(name, help string, value float64, labels ...string) {
	s.sample(prometheus.CounterValue, name, help, value, labels)
}

func (s scrape) sample(kind prometheus.ValueType, name, help string, value float64, labels []string) {
	desc, values := describe(name, help, labels)
	metric, err := prometheus.NewConstMetric(desc, kind, value, values...)
	s.send(desc, metric, err)
}

func (s scrape) histogram(name, help string, h *telemetry.Histogram, labels ...string) {
	buckets, count := map[float64]uint64{}, uint64(0)
	for i, bound := range telemetry.Bounds {
		count += h.Buckets[i]
		buckets[bound.Seconds()] = count
	}
	desc, values := describe(name, help, labels)
	metric, err := prometheus.NewConstHistogram(desc, count+h.Buckets[len(telemetry.Bounds)], h.Seconds, buckets, values...)
	s.send(desc, metric, err)
}

// send lets a label that is not UTF-8 cost one sample and a log line, and not the scrape.
func (s scrape) send(desc *prometheus.Desc, metric prometheus.Metric, err error) {
	if err != nil {
		metric = prometheus.NewInvalidMetric(desc, err)
	}
	s.out <- metric
}
