package httpsource_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/sources/sourcetest"
)

func classOf(err error) string {
	if _, ok := errors.AsType[*pipeline.WaitError](err); ok {
		return "wait"
	}
	if pipeline.IsPermanent(err) {
		return "fail"
	}
	return "retry"
}

func TestReplyThatIsNoPage(t *testing.T) {
	const data = "records: $.data"
	for _, c := range []struct {
		name, keys, reply, class string
		want                     []string
	}{
		{"an error with status 200", data, `{"error":"busy"}`, "retry", []string{"$.data", `{"error":"busy"}`}},
		{"a sign-in page", data, `<html>Sign in</html>`, "retry", []string{"$.data", "<html>Sign in</html>"}},
		{"null for the records", data, `{"data":null,"errors":[{"message":"no"}]}`, "retry", []string{"$.data", `"message":"no"`}},
		{"an object for a page's records", byCursor, `{"data":{"items":[{}]}}`, "retry", []string{"records: $.data.items"}},
		{"an envelope without records", "", `{"results":[{}]}`, "retry", []string{"records: $.results"}},
		{"a wildcard that finds nothing", `records: "$.edges[*].nod"`, `{"edges":[{"node":{}}]}`, "retry", []string{"$.edges[*].nod"}},
		{"JSON that stops", data, `{"data":[{"id":1},`, "retry", []string{"not JSON", "at byte"}},
		{"too many records", "", "[" + strings.Repeat("1,", 2_000_000) + "1]", "fail", []string{"more than 2000000 items"}},
		{"no body", data, ``, "retry", []string{"empty"}},
		{"a server error", data, "502\nbad", "retry", []string{"502 Bad Gateway: bad"}},
		{"a refusal", data, "404\ngone", "fail", []string{"GET http://", "/i: 404"}},
		{"throttling", data, "429\n", "wait", []string{"429"}},
		{"a wait of centuries", data, "429\nRetry-After: 8000000000\n", "fail", []string{"8000000000 seconds"}},
		{"a rule that retries", "on_response: [{when: status == 404, do: retry}]", "404\n", "retry", []string{"rule 1", "404"}},
		{"the first rule that matches", `on_response: [{when: status == 500, do: skip}, {when: 'body.ok == false', do: fail}, {when: status == 200, do: skip}]`,
			`{"ok":false}`, "fail", []string{"rule 2", `{"ok":false}`}},
		{"a rule on a text body", `on_response: [{when: body contains "quota", do: wait}]`, "403\nquota spent", "wait", []string{"quota spent"}},
		{"a rule on JSON and a gateway's page", `on_response: [{when: body.error.code == 7, do: fail}]`, "502\n<html>", "retry", []string{"502"}},
		{"a rule on a spent quota", `on_response: [{when: 'body.errors != null', do: fail}, {when: 'status == 403 && headers["x-left"] == "0"', do: wait}]`,
			"403\nX-Left: 0\n{}", "wait", []string{"rule 2"}},
		{"a wait past an hour by a rule", "on_response: [{when: status == 403, do: wait, until: 3601}]", "403\n", "fail", []string{"3601 seconds"}},
		{"an until that is no time", "on_response: [{when: status == 403, do: wait, until: body.at}]", "403\n" + `{"at":"soon"}`, "fail", []string{`"soon"`}},
	} {
		t.Run(c.name, func(t *testing.T) {
			pages, err := read(t, script(t, exchange{"/i", c.reply}).source(t, "/i", c.keys))
			mentions(t, err, c.want...)
			if classOf(err) != c.class || len(pages) > 0 {
				t.Errorf("%s after %d pages, want %s: %v", classOf(err), len(pages), c.class, err)
			}
		})
	}
}

func TestRuleSaysHowLongToWait(t *testing.T) {
	const wait = 10 * time.Minute
	at := time.Now().Add(wait)
	for _, value := range []any{600, "10m", at.Unix(), at.UnixMilli(), at.Format(time.RFC3339), at.UTC().Format(http.TimeFormat)} {
		server := script(t, exchange{"/i", fmt.Sprintf("403\nX-Reset: %v\n", value)})
		_, err := read(t, server.source(t, "/i", `on_response: [{when: status == 403, do: wait, until: 'headers["X-Reset"]'}]`))
		waiting, ok := errors.AsType[*pipeline.WaitError](err)
		if !ok || waiting.Until.Before(at.Add(-time.Second)) || waiting.Until.After(time.Now().Add(wait)) {
			t.Errorf("%v: got %#v, want a wait until %v", value, err, at)
		}
	}
}

func TestSkippedPageStillLeadsOn(t *testing.T) {
	server := script(t,
		exchange{"/i", "410\n" + `{"data":[{"id":1}],"next":"a"}`},
		exchange{"/i?cursor=a", `{"data":[{"id":2}]}`})
	succeeds(t, server.source(t, "/i", byCursor+", on_response: [{when: status == 410, do: skip}]"), ids(2))
}

// The server redirects every page and hangs up on every fifth request, which is
// when net/http would send a request again by itself.
func TestBudgetIsAHardCap(t *testing.T) {
	var served atomic.Int64
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch n := served.Add(1); {
		case n%5 == 0:
			panic(http.ErrAbortHandler)
		case r.URL.Path == "/i":
			http.Redirect(w, r, "/j", http.StatusFound)
		default:
			fmt.Fprintf(w, `{"data":[{}],"next":%d}`, n)
		}
	})
	const budget = 23
	env, left, spent := testEnv(), budget, pipeline.Permanentf("the budget is spent")
	env.Permit = func(context.Context) error {
		if left--; left < 0 {
			return spent
		}
		return nil
	}
	source := server.source(t, "/i", byCursor)
	var err error
	for !pipeline.IsPermanent(err) {
		_, err = sourcetest.Read(t.Context(), source, env, nil)
	}
	if !errors.Is(err, spent) || served.Load() != budget {
		t.Errorf("%d requests on a budget of %d: %v", served.Load(), budget, err)
	}
}

func TestPagesShareAConnection(t *testing.T) {
	var peers sync.Map
	var count atomic.Int64
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if _, known := peers.LoadOrStore(r.RemoteAddr, true); !known {
			count.Add(1)
		}
		if page := r.URL.Query().Get("page"); page != "20" {
			fmt.Fprintf(w, `[{"page":%s}]`, page)
		} else {
			fmt.Fprint(w, "[]")
		}
	})
	pages, err := sourcetest.ReadReopening(t.Context(), server.source(t, "/i", "paginate: {by: page}"), testEnv(), nil)
	if err != nil || len(pages) != 20 || count.Load() != 1 {
		t.Errorf("%d pages on %d connections: %v", len(pages), count.Load(), err)
	}
}
