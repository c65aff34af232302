package overload

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/gridnode/gridnode/test/harness"
)

// What one request past a limit may cost. The time is the processor's, which a loaded machine changes little.
const (
	mostCPU    = time.Second
	mostMemory = 256 << 20
	mostReply  = 64 << 10
)

// cheaply sends a call, and checks what it has cost the node.
func cheaply(t *testing.T, n *harness.Node, name string, c call) reply {
	t.Helper()
	harness.Must(t, n.Process().ResetPeakMemory())
	before := usage(t, n)
	var r reply
	answered := make(chan error, 1)
	go func() {
		var err error
		r, err = c.send(n)
		answered <- err
	}()
	// A node that runs away is replaced, so that the calls after this one are still tried.
	for len(answered) == 0 {
		if u := usage(t, n); u.CPU-before.CPU > 3*mostCPU || u.Memory-before.Memory > 4*mostMemory {
			t.Errorf("%s: no answer after %s and %d MiB", name, u.CPU-before.CPU, (u.Memory-before.Memory)>>20)
			harness.Kill(n)
			n.Start()
			n.WaitReady()
			return reply{}
		}
		select {
		case err := <-answered:
			answered <- err
		case <-time.After(20 * time.Millisecond):
		}
	}
	if err := <-answered; err != nil {
		t.Fatalf("%s: %.300v", name, err)
	}
	after := usage(t, n)
	cpu, memory := after.CPU-before.CPU, after.PeakMemory-before.Memory
	if cpu > mostCPU || memory > mostMemory || r.status/100 != 2 && len(r.body) > mostReply || r.status >= 500 {
		t.Errorf("%s: took %s and %d MiB, for a %d of %d bytes: %.200s", name, cpu, memory>>20, r.status, len(r.body), r.body)
	} else if cpu > mostCPU/8 {
		t.Logf("%s: %s and %d MiB", name, cpu, memory>>20)
	}
	return r
}

func definition(rest string) call {
	return call{route: "PUT /v1/pipelines/p", body: "name: p\nsource: {push: {}}\ntargets: [{table: {name: p}}]\n" + rest}
}

func expression(text string) call { return definition("steps: [{set: {a: " + quote(text) + "}}]") }
func query(text string) call      { return call{route: "POST /v1/query", body: sql(text)} }
func job(fields string) call {
	return call{route: "POST /v1/jobs", body: `{"kind":"noop",` + fields + `}`}
}
func batch(jobs string) call {
	return call{route: "POST /v1/jobs/batch", body: `{"jobs":[` + jobs + `]}`}
}

func params(object string) call {
	return call{route: "POST /v1/feeds", body: `{"pipeline":"plain","params":` + object + `}`}
}

func argument(value string) call {
	return call{route: "POST /v1/query", body: `{"sql":"SELECT ? + 1","args":[` + value + `]}`}
}

func jsonPath(text string) call {
	return call{route: "PUT /v1/pipelines/p", body: "name: p\ntargets: [{table: {name: p}}]\nsource: {http: {url: 'http://127.0.0.1:1/', records: " + quote(text) + "}}"}
}

func push(mediaType, body string) call {
	return call{"POST /v1/pipelines/pushed/records", body, http.Header{"Content-Type": {mediaType}}}
}

func TestARequestPastALimitIsRefusedCheaply(t *testing.T) {
	repeat, long := strings.Repeat, strings.Repeat("x", 4<<20+1)
	aliases := "params:\n  a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := range 30 {
		aliases += fmt.Sprintf("  a%d: &a%[1]d [%s]\n", i+1, repeat(fmt.Sprintf("*a%d, ", i), 9))
	}
	compressed := push("text/csv", "\x1f\x8b")
	compressed.header.Set("Content-Encoding", "gzip")
	n := start(t, 1).Any()
	for _, test := range []struct {
		name string
		call call
	}{
		{"YAML aliases", definition(aliases)},
		{"YAML brackets", definition("params: " + repeat("[", 1_000_000))},
		{"YAML braces", definition("params: " + repeat("{a: ", 250_000))},
		{"YAML dashes", definition("params:\n" + repeat("- ", 500_000))},
		{"YAML empty items", definition("params:\n" + repeat("-\n", 500_000))},
		{"YAML items within the signs", definition("params:\n" + repeat("- a\n", 199_000))},
		{"YAML tags", definition("params: " + repeat("!a ", 300_000))},
		{"YAML anchors", definition("params: " + repeat("&a ", 25_000))},
		{"YAML keys", definition(numbered("k%d: 1", "\n", 90_000))},
		{"YAML documents", definition(repeat("---\n", 250_000))},
		{"YAML quotes", definition("params: [" + repeat(`"",`, 300_000))},
		{"YAML long key", definition(long[:1_000_000] + ": 1")},
		{"YAML blank lines", definition("x: |\n" + repeat("\n", 1_000_000))},
		{"YAML size", definition("#" + long)},
		{"references", definition("partition_code: " + repeat("${params.x}", 90_000))},
		{"cron", definition("schedule: {cron: '" + repeat("1,", 400_000) + "61 * * * *'}")},
		{"expression brackets", expression(nested("(", "1", ")", 30_000) + "+")},
		{"expression lists", expression(nested("[", "1", "]", 30_000))},
		{"expression signs", expression(repeat("- ", 30_000) + "a")},
		{"expression length", expression(repeat("a+", 400_000) + "a")},
		{"expression exponent", expression("1e999999999")},
		{"regular expression", expression(`a matches "` + nested("(", "a", "{1000})", 4) + `"`)},
		{"wide regular expressions", definition("steps:\n" + numbered(`- filter: a matches "%d`+repeat("[a-z]{1000}", 1000)+`"`, "\n", 80) + "\n- unknown")},
		{"JSONPath brackets", jsonPath("$[?" + nested("(", "@", ")", 450_000) + "]")},
		{"JSONPath filters", jsonPath("$" + nested("[?@", "", "]", 200_000))},
		{"payload brackets", job(`"payload":` + repeat("[", 4<<20))},
		{"payload size", job(`"payload":"` + long + `"`)},
		{"code size", job(`"partition_code":"` + long + `"`)},
		{"field name", job(`"` + long + `":1`)},
		{"duration", job(`"backoff":"` + repeat("9", 4<<20) + `s"`)},
		{"headers of an http job", call{route: "POST /v1/jobs", body: `{"kind":"http","payload":{"url":"","headers":{` + numbered(`"h%d":""`, ",", 300_000) + `}}}`}},
		{"batch length", batch(repeat("{},", 10_000_000) + "{}")},
		{"batch size", batch(repeat(`{"kind":"noop","payload":"`+long[:1<<20]+`"},`, 33) + "{}")},
		{"param brackets", params(`{"p":` + nested("[", "", "]", 2_000_000) + `}`)},
		{"param list", params(`{"p":[` + repeat("{},", 1_500_000) + `1]}`)},
		{"param count", params("{" + numbered(`"p%d":1`, ",", 350_000) + "}")},
		{"param name", params(`{"` + long + `":1}`)},
		{"pipeline name", call{route: "POST /v1/feeds", body: `{"pipeline":"` + long + `"}`}},
		{"SQL brackets", query("SELECT " + nested("(", "1", ")", 500_000))},
		{"SQL signs", query("SELECT " + repeat("~", 1_000_000) + "1")},
		{"SQL chain", query("SELECT 1" + repeat("+1", 500_000))},
		{"SQL subqueries", query(nested("SELECT (", "1", ")", 100_000))},
		{"SQL joins", query("SELECT 1 FROM t" + repeat(",t", 400_000))},
		{"SQL columns", query("SELECT 1" + repeat(",1", 500_000))},
		{"SQL stars", query("SELECT *" + repeat(",*", 500_000) + " FROM jobs")},
		{"SQL order", query("SELECT k FROM t ORDER BY " + numbered("k+%d", ",", 100_000))},
		{"SQL groups", query("SELECT 1 FROM t GROUP BY " + numbered("k+%d", ",", 100_000))},
		{"SQL aggregates", query("SELECT coalesce(" + numbered("sum(k+%d)", ",", 70_000) + "), missing FROM t")},
		{"SQL named parameters", query("SELECT 1 IN (" + numbered(":p%d", ",", 110_000) + ")")},
		{"SQL parameter number", query("SELECT ?2000000000")},
		{"SQL list", query("SELECT 1 FROM t WHERE k IN (" + numbered("%d", ",", 500_000) + ")")},
		{"SQL list within the size", query("SELECT 1 FROM t WHERE k IN (" + numbered("%d", ",", 150_000) + ") AND missing")},
		{"SQL zeroblob", query("SELECT zeroblob(2000000000)")},
		{"SQL printf", query("SELECT length(printf('%.*c', 2000000000, 'x'))")},
		{"SQL replace", query("SELECT " + nested("replace(", "'x'", ", 'x', 'xxxxxxxxxxxxxxxx')", 20))},
		{"SQL wide row", query("SELECT " + numbered("zeroblob(4000000 + %d)", ",", 1000))},
		{"SQL exponent", query("SELECT CAST('1e999999999' AS decimal)")},
		{"SQL pattern", query("SELECT 'a' LIKE '" + repeat("%a", 100_000) + "'")},
		{"argument count", argument(repeat("1,", 2_500_000) + "1")},
		{"argument exponent", argument("1e999999999")},
		{"argument digits", argument(repeat("9", 4<<20))},
		{"table columns", call{route: "PUT /v1/tables/wide", body: `{"schema":{` + numbered(`"c%d":"int"`, ",", 300_000) + `}}`}},
		{"table key", call{route: "PUT /v1/tables/wide", body: `{"schema":{"a":"int"},"key":[` + repeat(`"a",`, 1_000_000) + `"a"]}`}},
		{"compressed push", compressed},
	} {
		if r := cheaply(t, n, test.name, test.call); r.status/100 != 4 {
			t.Errorf("%s: got %d %.200s", test.name, r.status, r.body)
		}
	}
}

func TestEveryRouteBoundsWhatItReads(t *testing.T) {
	n := start(t, 1).Any()
	var spec struct {
		Paths map[string]map[string]struct {
			Body       any `json:"requestBody"`
			Parameters []struct{ Name, In string }
		}
	}
	harness.Must(t, n.Get("/openapi.json", &spec))
	if len(spec.Paths) < 20 {
		t.Fatalf("the spec has only %d paths", len(spec.Paths))
	}
	variable, long, tooLong := regexp.MustCompile(`{\w+}`), strings.Repeat("x", 60<<10), strings.Repeat("x", 80<<10)
	bodies := []string{strings.Repeat("[", 1<<20), strings.Repeat(`{"a":`, 200_000), strings.Repeat("x", 6<<20)}
	for path, operations := range spec.Paths {
		for method, operation := range operations {
			name := strings.ToUpper(method) + " " + path
			route := variable.ReplaceAllString(name, "absent")
			calls := []call{{route: route + "?" + tooLong}, {route: route, header: http.Header{"Cookie": {tooLong}}}}
			if route != name {
				calls = append(calls, call{route: variable.ReplaceAllString(name, long)})
			}
			for _, body := range bodies {
				if operation.Body != nil {
					calls = append(calls, call{route: route, body: body})
				}
			}
			for i, c := range calls {
				if r := cheaply(t, n, fmt.Sprint(name, " #", i), c); r.status/100 != 4 {
					t.Errorf("%s #%d: got %d %.200s", name, i, r.status, r.body)
				}
			}
			// A filter that matches nothing may rightly get an empty list.
			for _, p := range operation.Parameters {
				if p.In == "query" {
					cheaply(t, n, name+"?"+p.Name, call{route: route + "?" + p.Name + "=" + long})
				}
			}
		}
	}
}
