package httpsource_test

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/sources/sourcetest"
)

const byCursor = "records: $.data, paginate: {by: cursor, from: $.next, param: cursor}"

// Each case must make exactly its requests, in order, and pass the shared suite.
func TestPagination(t *testing.T) {
	for _, c := range []struct {
		name, path, keys string
		exchanges        []exchange
		want             []string
	}{
		{"an empty page in the middle is not the end", "/i", byCursor, []exchange{
			{"/i", `{"data":[{"id":1}],"next":"a"}`},
			{"/i?cursor=a", `{"data":[],"next":"b"}`},
			{"/i?cursor=b", `{"data":[{"id":2}],"next":null}`},
		}, ids(1, 2)},
		{"an empty page that echoes its cursor is the end", "/i", byCursor, []exchange{
			{"/i", `{"data":[{"id":1}],"next":"a"}`},
			{"/i?cursor=a", `{"data":[],"next":"a"}`},
		}, ids(1)},
		{"a cursor keeps its digits and is escaped", "/i?z=1", byCursor, []exchange{
			{"/i?z=1", `{"next":9007199254740993,"data":[{"id":1}]}`},
			{"/i?z=1&cursor=9007199254740993", `{"next":"a+b&c=/","data":[]}`},
			{"/i?z=1&cursor=a%2Bb%26c%3D%2F", `{"next":"","data":[{"id":2}]}`},
		}, ids(1, 2)},
		{"a cursor from a header goes into the query", "/i", `query: {after: "${cursor}", tag: [a, b]}, paginate: {by: cursor, from: headers.x-next}`, []exchange{
			{"/i?tag=a&tag=b", "X-Next: k\n" + `[{"id":1}]`},
			{"/i?after=k&tag=a&tag=b", `[{"id":2}]`},
		}, ids(1, 2)},
		{"the last id is the cursor while there is more", "/i", `records: $.data, paginate: {by: cursor, from: "$.data[-1].id", param: starting_after, while: body.has_more}`, []exchange{
			{"/i", `{"data":[{"id":1},{"id":2}],"has_more":true}`},
			{"/i?starting_after=2", `{"data":[{"id":3}],"has_more":false}`},
		}, ids(1, 2, 3)},
		{"a GraphQL cursor is typed in the body", "/q", `body: {query: q, variables: {after: "${cursor}"}}, records: "$.data.edges[*].node",
    paginate: {by: cursor, from: $.data.pageInfo.end, while: body.data.pageInfo.hasNextPage}`, []exchange{
			{`/q {"query":"q","variables":{"after":null}}`, `{"data":{"edges":[{"node":{"id":1}}],"pageInfo":{"end":"a\"b","hasNextPage":true}}}`},
			{`/q {"query":"q","variables":{"after":"a\"b"}}`, `{"data":{"edges":[],"pageInfo":{"end":[1.50,"x"],"hasNextPage":true}}}`},
			{`/q {"query":"q","variables":{"after":[1.50,"x"]}}`, `{"data":{"edges":[{"node":{"id":2}}],"pageInfo":{"end":"z","hasNextPage":false}}}`},
		}, ids(1, 2)},
		{"a form carries the cursor", "/i", `headers: {Content-Type: application/x-www-form-urlencoded}, body: {n: 5, c: "${cursor}"}, records: $.data, paginate: {by: cursor, from: $.next}`, []exchange{
			{"/i n=5", `{"data":[{"id":1}],"next":"a&b"}`},
			{"/i c=a%26b&n=5", `{"data":[]}`},
		}, ids(1)},
		{"a short page of offsets is not the end", "/i", "query: {limit: 100}, paginate: {by: offset, param: offset}", []exchange{
			{"/i?limit=100&offset=0", `[{"id":1},{"id":2}]`},
			{"/i?limit=100&offset=2", `[{"id":3},{"id":4}]`},
			{"/i?limit=100&offset=4", `[{"id":5}]`},
			{"/i?limit=100&offset=5", `[]`},
		}, ids(1, 2, 3, 4, 5)},
		{"a total saves the empty page", "/i", "records: $.data, paginate: {by: page, param: p, start: 0, total: $.count}", []exchange{
			{"/i?p=0", `{"count":3,"data":[{"id":1},{"id":2}]}`},
			{"/i?p=1", `{"count":"3","data":[{"id":3}]}`},
		}, ids(1, 2, 3)},
		{"a total that counts pages loses nothing", "/i", "paginate: {by: page, total: headers.X-Pages}", []exchange{
			{"/i?page=1", "X-Pages: 2\n" + `[{"id":1},{"id":2},{"id":3}]`},
			{"/i?page=2", "X-Pages: 2\n" + `[{"id":4}]`},
			{"/i?page=3", "204\n"},
		}, ids(1, 2, 3, 4)},
		{"a page number goes where the cursor is named", "/i/${cursor}", "paginate: {by: page}, on_response: [{when: status == 404, do: skip}]", []exchange{
			{"/i/1", `[{"id":1}]`},
			{"/i/2", "404\nno such page"},
		}, ids(1)},
		{"a next URL is taken as it is, with auth", "/v1/items", "query: {region: eu}, auth: {api_key: {query: k, value: open}}, records: $.data, paginate: {by: next_url, from: $.links.next}", []exchange{
			{"/v1/items?region=eu&k=open", `{"data":[{"id":1}],"links":{"next":"?region=eu&p=2"}}`},
			{"/v1/items?region=eu&p=2&k=open", `{"data":[{"id":2}],"links":{"next":"http://HOST/v2/a b?k=open&$filter=x eq é#top"}}`},
			{"/v2/a%20b?$filter=x%20eq%20%C3%A9&k=open", `{"data":[{"id":3}],"links":{}}`},
		}, ids(1, 2, 3)},
		{"a relative URL starts from where a redirect led", "/old", "records: $.data, paginate: {by: next_url, from: $.next}", []exchange{
			{"/old", "301\nLocation: /new/i\n"},
			{"/new/i", `{"data":[{"id":1}],"next":"j"}`},
			{"/new/j", `{"data":[]}`},
		}, ids(1)},
		{"Link headers are followed by default", "/i", "", []exchange{
			{"/i", `Link: </i?p=1>; rel=prev; title="a, b", </i?ids=3,4&p=3>; rel="next"` + "\n" + `[{"id":1}]`},
			{"/i?ids=3,4&p=3", `Link: </i?p=1>; rel=prev; title="a, b"` + "\n" + `Link: </i?p=4>;REL="last Next"` + "\n" + `[{"id":2}]`},
			{"/i?p=4", `Link: </i?p=1>; title="x\", </trap>; rel=next"; rel=first, </i?p=9>; rel=next-archive` + "\n" + `[{"id":3}]`},
		}, ids(1, 2, 3)},
		{"none reads one page whatever it announces", "/i", "records: $.data, paginate: {by: none}", []exchange{
			{"/i", "Link: </j>; rel=next\n" + `{"data":[{"id":1}],"next":"a"}`},
		}, ids(1)},
		{"a body that announces nothing needs no paginate", "/i", "records: $.data", []exchange{
			{"/i", `{"data":[{"next":"field"}],"next":null,"meta":{"next_cursor":"z","has_more":false}}`},
		}, []string{`{"next":"field"}`}},
		{"one object can be the record", "/i", "records: $", []exchange{{"/i", `{"id":1,"next":2}`}}, []string{`{"id":1,"next":2}`}},
		{"lists in groups are joined", "/i", `records: "$[*].items"`, []exchange{
			{"/i", `[{"items":[{"id":1}]},{"items":[]},{"items":[{"id":2}]}]`},
		}, ids(1, 2)},
		{"digits and order survive a byte order mark and spaces", "/i", "", []exchange{
			{"/i", "\uFEFF" + ` [ {"z": 1.10, "a": 12345678901234567890123, "m": {"b": 1e3, "a": [ ]}} ]`},
		}, []string{`{"z":1.10,"a":12345678901234567890123,"m":{"b":1e3,"a":[]}}`}},
	} {
		t.Run(c.name, func(t *testing.T) {
			server := script(t, c.exchanges...)
			source := server.source(t, c.path, c.keys)
			succeeds(t, source, c.want)
			var want []string
			for _, e := range c.exchanges {
				want = append(want, e.request)
			}
			equal(t, "requests", server.requests(), want)
			sourcetest.Run(t, sourcetest.Case{Source: source, Env: testEnv(), Want: c.want})
		})
	}
}

func TestPaginationThatWouldLoseOrRepeatRecordsFails(t *testing.T) {
	one := func(reply string) []exchange { return []exchange{{"/i", reply}} }
	for _, c := range []struct {
		name, keys string
		exchanges  []exchange
		want       []string
	}{
		{"a cursor that stays", byCursor, []exchange{
			{"/i", `{"data":[{"id":1}],"next":"a"}`}, {"/i?cursor=a", `{"data":[{"id":1}],"next":"a"}`},
		}, []string{"loop", `cursor "a"`}},
		{"a cursor that comes back", byCursor, []exchange{
			{"/i", `{"data":[],"next":"a"}`}, {"/i?cursor=a", `{"data":[],"next":"b"}`}, {"/i?cursor=b", `{"data":[],"next":"a"}`},
		}, []string{"loop", `cursor "a"`}},
		{"a link back to the first page", "", []exchange{
			{"/i", "Link: </j>; rel=next\n[{}]"}, {"/j", "Link: </i>; rel=next\n[{}]"},
		}, []string{"loop", "/i"}},
		{"a page number that is ignored", "paginate: {by: page}", []exchange{
			{"/i?page=1", `[{"id":1}]`}, {"/i?page=2", `[{"id":1}]`},
		}, []string{"page 2 has the same records"}},
		{"next without paginate", "records: $.data", one(`{"data":[],"next":"/i?p=2"}`), []string{"paginate: {by: next_url, from: $.next}"}},
		{"a nested cursor without paginate", "records: $.data", one(`{"data":[],"meta":{"nextCursor":"a"}}`), []string{"from: $.meta.nextCursor"}},
		{"has_more without paginate", "records: $.data", one(`{"data":[],"has_more":true}`), []string{"while: body.has_more"}},
		{"an OData link without paginate", "records: $.value", one(`{"value":[],"@odata.nextLink":"/j"}`), []string{`from: $["@odata.nextLink"]`}},
		{"a page taken for one record", "records: $", one(`{"data":[{}],"next":"a"}`), []string{"announces more"}},
		{"a misspelt from", byCursor, one(`{"data":[],"next_cursor":"a"}`), []string{"nothing at $.next", "$.next_cursor"}},
		{"a misspelt while", "records: $.data, paginate: {by: cursor, from: $.next, param: c, while: body.more}",
			one(`{"data":[],"next":"a"}`), []string{"body.more", "null"}},
		{"a while that is no condition", "records: $.data, paginate: {by: cursor, from: $.next, param: c, while: body.next}",
			one(`{"data":[],"next":"a"}`), []string{"true or false"}},
		{"a next URL of another kind", "records: $.data, paginate: {by: next_url, from: $.next}", one(`{"data":[],"next":"file:///x"}`), []string{"no http or https URL"}},
		{"a next URL that is a number", "records: $.data, paginate: {by: next_url, from: $.next}", one(`{"data":[],"next":2}`), []string{"is 2"}},
		{"a huge cursor", byCursor, one(`{"data":[],"next":"` + strings.Repeat("x", 65<<10) + `"}`), []string{"64 KiB"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			server := script(t, c.exchanges...)
			_, err := sourcetest.ReadReopening(t.Context(), server.source(t, "/i", c.keys), testEnv(), nil)
			mentions(t, err, c.want...)
			if got := server.requests(); !pipeline.IsPermanent(err) || len(got) != len(c.exchanges) {
				t.Errorf("permanent: %v; requests: %q", pipeline.IsPermanent(err), got)
			}
		})
	}
}

func TestLongLoopIsFoundWithASmallCursor(t *testing.T) {
	const leadIn, length = 70, 200
	looping := func(w http.ResponseWriter, r *http.Request) {
		next, _ := strconv.Atoi(r.URL.Query().Get("cursor"))
		if next++; next == leadIn+length {
			next = leadIn
		}
		fmt.Fprintf(w, `{"data":[{}],"next":%d}`, next)
	}
	t.Run("one reader asks for no page twice", func(t *testing.T) {
		server := serve(t, looping)
		_, err := read(t, server.source(t, "/i", byCursor))
		mentions(t, err, "loop", "cursor 70")
		if got := len(server.requests()); got != leadIn+length {
			t.Errorf("%d requests", got)
		}
	})
	t.Run("a feed that moves after every page stops too", func(t *testing.T) {
		pages, err := sourcetest.ReadReopening(t.Context(), serve(t, looping).source(t, "/i", byCursor), testEnv(), nil)
		mentions(t, err, "loop")
		if size := len(pages[len(pages)-1].Next); len(pages) > 3*(leadIn+length) || size > 512 {
			t.Errorf("%d pages, and a cursor of %d bytes", len(pages), size)
		}
	})
}

func TestLargePageIsCutIntoBlocksAndKeepsItsRows(t *testing.T) {
	numbers := make([]int, 5000)
	for i := range numbers {
		numbers[i] = i
	}
	want := ids(numbers...)
	source := script(t, exchange{"/i", "[" + strings.Join(want, ",") + ",7]"}).source(t, "/i", "")
	page := succeeds(t, source, want)[0]
	if page.Rows[4999] != 5000 || len(page.Malformed) != 1 || page.Malformed[0].Row != 5001 {
		t.Errorf("last row %d, malformed %v", page.Rows[4999], page.Malformed)
	}
	sourcetest.Run(t, sourcetest.Case{Source: source, Env: testEnv(), Want: want})
}
