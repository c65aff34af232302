package httpsource_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/pipeline/record"
	httpsource "github.com/gridnode/gridnode/sources/http"
	"github.com/gridnode/gridnode/sources/sourcetest"
)

func TestInvalidDefinitionsAreRefused(t *testing.T) {
	const url = "url: https://shop.example/i, "
	for keys, want := range map[string]string{
		"url: shop.example/i":                                            "url must be a valid URL",
		url + "method: FETCH":                                            "method must be GET",
		url + "timeout: 0s":                                              "timeout",
		url + `headers: {"a b": c}`:                                      "not a valid header name",
		url + "records: data":                                            "such as $.data",
		url + "records: $..data":                                         "only names, indexes and *",
		url + `query: {c: "${cursor}"}`:                                  "${cursor} needs paginate",
		url + "paginate: {by: cursor, param: c}":                         "needs from",
		url + "paginate: {by: cursor, from: $.next}":                     "never sent",
		url + "paginate: {by: next_url, from: next}":                     "headers.X-Next",
		url + `paginate: {by: next_url, from: "$[*].next"}`:              "many values",
		url + "paginate: {by: link, total: $.n}":                         "total does not go with by: link",
		url + `body: {c: "${cursor}"}, paginate: {by: link}`:             "no value with by: link",
		url + "paginate: {by: page, while: bdy.more}":                    "body",
		url + "auth: {bearer: a, basic: {username: b}}":                  "exactly one",
		url + "auth: {api_key: {value: a}}":                              "either header or query",
		url + "auth: {oauth2: {token_url: here, client_id: a}}":          "token_url must be",
		url + "on_response: [{when: status == 404, do: skip, until: 5}]": "only with do: wait",
		url + "on_response: [{when: status == 404, do: ignore}]":         "skip",
	} {
		t.Run(want, func(t *testing.T) {
			_, err := sourcetest.Define(httpsource.Connector(nil), "http: {"+keys+"}")
			mentions(t, err, "test.yaml:4:", want)
		})
	}
}

func TestValuesStayValues(t *testing.T) {
	server := script(t, exchange{`/a%2F..%3Fb?q=a%2F..%3Fb {"q":"a/..?b"}`, "[]"})
	env := testEnv()
	env.Watermark = record.String("a/..?b")
	source := server.source(t, "/${watermark}", `query: {q: "${watermark}", until: "${until}"}, body: {q: "${watermark}"}`)
	if _, err := sourcetest.Read(t.Context(), source, env, nil); err != nil {
		t.Fatal(err)
	}
}

func TestRequestThatCannotBeBuiltFailsUnsent(t *testing.T) {
	server := script(t)
	env := sourcetest.Env()
	env.Watermark = record.String("a\r\nX-Other: b")
	for keys, want := range map[string]string{
		`auth: {bearer: "${secrets.K}"}`: "the secret K is not set",
		`headers: {X-A: "${watermark}"}`: "X-A holds a line break",
		`body: '{"a": 1}'`:               "without quotes",
	} {
		_, err := sourcetest.Read(t.Context(), server.source(t, "/i", keys), env, nil)
		if mentions(t, err, want); classOf(err) != "fail" {
			t.Errorf("%s: %s", keys, classOf(err))
		}
	}
}

// BenchmarkPage fetches and parses pages of 100 records over loopback.
func BenchmarkPage(b *testing.B) {
	const order = `{"id":1234567,"customer_id":4711,"email":"someone@example.com","country":"FR","status":"paid","quantity":3,` +
		`"unit_price":19.99,"currency":"EUR","created_at":"2026-05-04T10:00:00Z","note":"leave it at the door"}`
	records := []byte(`{"data":[` + strings.Repeat(order+",", 99) + order + `],"next":`)
	server := &api{Server: httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var page int
		_, _ = fmt.Sscanf(r.URL.RawQuery, "cursor=%d", &page)
		_, _ = w.Write(records)
		fmt.Fprintf(w, "%d}", page+1)
	}))}
	defer server.Close()
	reader, err := server.source(b, "/i", byCursor).Open(b.Context(), testEnv(), nil)
	if err != nil {
		b.Fatal(err)
	}
	var block record.Block
	b.SetBytes(int64(len(records)))
	b.ReportAllocs()
	for b.Loop() {
		block.Reset()
		_, err := reader.Page(b.Context(), func(chunk pipeline.Chunk) error { return chunk.Parse(&block) })
		if err != nil || len(block.Records) != 100 {
			b.Fatalf("%d records, error %v", len(block.Records), err)
		}
	}
}
