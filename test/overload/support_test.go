// Package overload sends real processes more than they can take: requests past
// each limit, and more requests than they have room for.
package overload

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/gridnode/gridnode/test/harness"
)

func TestMain(m *testing.M) {
	defer harness.RemovePrograms()
	m.Run()
}

const (
	pushPipeline  = "name: pushed\nsource: {push: {}}\ntargets: [{table: {name: events}}]\n"
	plainPipeline = "name: plain\nparams: {p: {default: x}}\nsource: {table: {query: SELECT 1 AS n}}\ntargets: [{table: {name: ones}}]\n"
)

// web bounds its connections, spare ones included: past a node's limit, it would close the idle ones as they are reused.
var web = &http.Client{Timeout: harness.Patience, Transport: &http.Transport{MaxIdleConnsPerHost: mostSockets, MaxConnsPerHost: mostSockets}}

// start returns a cluster with two pipelines, and a table t of a thousand rows.
func start(t *testing.T, nodes int) *harness.Cluster {
	c := harness.Start(t, nodes)
	harness.Must(t, c.Any().PutPipeline("pushed", pushPipeline))
	harness.Must(t, c.Any().PutPipeline("plain", plainPipeline))
	harness.Must(t, c.Any().Do(t.Context(), harness.Request{Method: http.MethodPut, Path: "/v1/tables/t", Body: `{"schema":{"k":"int"},"key":["k"],"global":true}`}, nil))
	harness.Must(t, c.Any().Post("/v1/query", sql("INSERT INTO t VALUES "+numbered("(%d)", ",", 1000)), nil))
	return c
}

// call is a request. Its route is a method and a path.
type call struct {
	route, body string
	header      http.Header
}

type reply struct {
	status int
	header http.Header
	body   string
}

func (c call) send(n *harness.Node) (reply, error) { return c.sendAndCount(n, new(atomic.Int64)) }

// sendAndCount adds one to sent once the request is on the wire.
func (c call) sendAndCount(n *harness.Node, sent *atomic.Int64) (reply, error) {
	ctx := httptrace.WithClientTrace(context.Background(), &httptrace.ClientTrace{WroteRequest: func(httptrace.WroteRequestInfo) { sent.Add(1) }})
	method, path, _ := strings.Cut(c.route, " ")
	request, err := http.NewRequestWithContext(ctx, method, n.URL()+path, strings.NewReader(c.body))
	if err != nil {
		return reply{}, err
	}
	if c.header != nil {
		request.Header = c.header
	}
	response, err := web.Do(request)
	if err != nil {
		return reply{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return reply{response.StatusCode, response.Header, string(body)}, err
}

func usage(t *testing.T, n *harness.Node) harness.Usage {
	t.Helper()
	u, err := n.Process().Usage()
	harness.Must(t, err)
	return u
}

func quote(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted)
}

func sql(text string) string { return `{"sql":` + quote(text) + `}` }

// numbered joins count copies of format, each with its number.
func numbered(format, separator string, count int) string {
	items := make([]string, count)
	for i := range items {
		items[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(items, separator)
}

func nested(open, inside, end string, depth int) string {
	return strings.Repeat(open, depth) + inside + strings.Repeat(end, depth)
}
