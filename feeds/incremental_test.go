package feeds

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gridnode/gridnode/api"
)

// changingAPI serves its records in one page, whatever it is asked, and remembers the last query.
type changingAPI struct {
	mu             sync.Mutex
	records, asked string
	url            string
}

func serveChanging(t *testing.T) *changingAPI {
	a := &changingAPI{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.asked = strings.TrimSpace(r.URL.Query().Get("since") + " " + r.URL.Query().Get("until"))
		fmt.Fprintf(w, "[%s]", a.records)
	}))
	t.Cleanup(server.Close)
	a.url = server.URL
	return a
}

func (a *changingAPI) source() string {
	return `source: {http: {url: "` + a.url + `", query: {since: "${watermark}", until: "${until}"}}}`
}

// hold replaces the records by these, each an id and a stamp as JSON. It returns the last query.
func (a *changingAPI) hold(rows ...string) (asked string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if rows != nil {
		a.records = strings.Join(stamped(rows), ",")
	}
	return a.asked
}

func stamped(rows []string) (records []string) {
	for _, row := range rows {
		id, stamp, _ := strings.Cut(row, " ")
		records = append(records, fmt.Sprintf(`{"id":%s,"at":%s}`, id, stamp))
	}
	return records
}

const idsToSink = "targets: [{sink: {}, steps: [{select: [id]}]}]"

// delivers runs a feed of p, and returns the ids that reach the sink.
func (c *cluster) delivers(req api.FeedRequest) (string, api.Feed) {
	c.t.Helper()
	before := len(c.sink.received())
	req.Pipeline = "p"
	f := c.ends(must(c.service().Submit(c.ctx(), req, "")).ID, "succeeded")
	return strings.Join(strings.Fields(strings.NewReplacer(`{"id":`, "", "}", "").Replace(c.sink.received()[before:])), " "), f
}

func (c *cluster) watermark() string {
	return orZero(must(c.service().Watermark(c.ctx(), "p", nil)).Value)
}

func TestIncrementalRuns(t *testing.T) {
	type run struct {
		add                         []string
		asked, delivered, watermark string
	}
	const ten = `"2024-01-05T10:00:00Z"`
	cases := []struct {
		name, keys string
		runs       []run
	}{
		{"a record with the stamp of the last", "incremental: {field: at}", []run{
			{[]string{"1 " + ten, "2 " + ten, "3 " + ten}, "", "1 2 3", "2024-01-05T10:00:00Z"},
			{[]string{"4 " + ten}, "2024-01-05T09:55:00Z", "4", "2024-01-05T10:00:00Z"},
		}},
		{"a late commit", `incremental: {field: at, initial: "2020-01-01T00:00:00Z"}`, []run{
			{[]string{`2 "2024-01-05T10:00:05Z"`, `9 "2019-01-01T00:00:00Z"`}, "2020-01-01T00:00:00Z", "2", "2024-01-05T10:00:05Z"},
			{[]string{"1 " + ten}, "2024-01-05T09:55:05Z", "1", "2024-01-05T10:00:05Z"},
		}},
		{"stamps without a zone", "incremental: {field: at}", []run{
			{[]string{`1 "2024-01-05 10:00:00"`}, "", "1", "2024-01-05 10:00:00"},
			{[]string{`2 "2024-01-05 10:30:00"`}, "2024-01-05 09:55:00", "2", "2024-01-05 10:30:00"},
		}},
		{"stamps in the schema's zone", "incremental: {field: at}\nschema: {at: {type: timestamp, timezone: America/Denver}}", []run{
			{[]string{`1 "2024-01-05 10:00:00"`}, "", "1", "2024-01-05 10:00:00"},
			{[]string{`2 "2024-01-05 10:30:00"`}, "2024-01-05 09:55:00", "2", "2024-01-05 10:30:00"},
		}},
		{"microseconds", "incremental: {field: at, lookback: 0s}", []run{
			{[]string{`1 "2024-01-05T10:00:00.123456Z"`}, "", "1", "2024-01-05T10:00:00.123456Z"},
			{[]string{`2 "2024-01-05T10:00:00.123789Z"`}, "2024-01-05T10:00:00.123456Z", "2", "2024-01-05T10:00:00.123789Z"},
			{nil, "2024-01-05T10:00:00.123789Z", "", "2024-01-05T10:00:00.123789Z"},
		}},
		{"null stamps", "incremental: {field: at}", []run{
			{[]string{"1 " + ten, "2 null"}, "", "1 2", "2024-01-05T10:00:00Z"},
			{[]string{"3 null"}, "2024-01-05T09:55:00Z", "3", "2024-01-05T10:00:00Z"},
			{[]string{`4 "2024-02-01T00:00:00Z"`}, "2024-01-05T09:55:00Z", "4", "2024-02-01T00:00:00Z"},
			{nil, "2024-01-31T23:55:00Z", "", "2024-02-01T00:00:00Z"},
		}},
		{"unix seconds", `incremental: {field: at, format: unix, initial: "2020-01-01"}`, []run{
			{[]string{"1 1700000000"}, "1577836800", "1", "1700000000"},
			{[]string{"2 1699999990"}, "1699999700", "2", "1700000000"},
		}},
		{"whole days", "incremental: {field: at, format: DD.MM.YYYY}", []run{
			{[]string{`1 "04.02.2024"`, `2 "01.03.2024"`}, "", "1 2", "01.03.2024"},
			{[]string{`3 "29.02.2024"`}, "29.02.2024", "3", "01.03.2024"},
			{nil, "29.02.2024", "", "01.03.2024"},
		}},
		{"numbers beyond a float", "incremental: {field: at}", []run{
			{[]string{"1 9", "2 9007199254740993", "3 9007199254740992"}, "", "1 2 3", "9007199254740993"},
			{[]string{"4 9007199254740994"}, "9007199254740993", "4", "9007199254740994"},
		}},
		{"text", "incremental: {field: at}\nschema: {at: string}", []run{
			{[]string{`1 "evt_01B"`, `2 "evt_01A"`}, "", "1 2", "evt_01B"},
			{[]string{`3 "evt_01C"`}, "evt_01B", "3", "evt_01C"},
		}},
	}
	c, source := startCluster(t, 1), serveChanging(t)
	for _, test := range cases {
		for _, kind := range []string{"http", "file"} {
			t.Run(test.name+"/"+kind, func(t *testing.T) {
				c.t = t
				c.apply(map[string]string{"http": source.source(), "file": "source: {file: {path: in.jsonl, min_age: 0s}}"}[kind], test.keys, idsToSink)
				must(c.service().ResetWatermark(c.ctx(), "p", nil))
				var rows []string
				for _, run := range test.runs {
					rows = append(rows, run.add...)
					source.hold(rows...)
					c.write("in.jsonl", strings.Join(stamped(rows), "\n"))
					ids, f := c.delivers(api.FeedRequest{})
					delivered := int64(len(strings.Fields(run.delivered)))
					equal(t, "ids", ids, run.delivered)
					equal(t, "warnings", strings.Join(f.Warnings, "; "), "")
					equal(t, "counts", f.Records, api.RecordCounts{Read: int64(len(rows)), Filtered: int64(len(rows)) - delivered, Delivered: delivered})
					equal(t, "watermark", c.watermark(), run.watermark)
					if kind == "http" {
						equal(t, "query", source.hold(), run.asked)
					}
				}
			})
		}
	}
}

func TestStampFromTheFutureHidesNoLaterRecord(t *testing.T) {
	c, source := startCluster(t, 1), serveChanging(t)
	c.apply(source.source(), "incremental: {field: at}", idsToSink)
	source.hold(`1 "2999-01-01T00:00:00Z"`)
	c.delivers(api.FeedRequest{})
	source.hold(`1 "2999-01-01T00:00:00Z"`, `2 "`+time.Now().Format(time.RFC3339)+`"`)
	ids, _ := c.delivers(api.FeedRequest{})
	equal(t, "ids", ids, "2")
}

func TestStampThatCannotBeReadIsAViolationOnce(t *testing.T) {
	c, source := startCluster(t, 1), serveChanging(t)
	c.apply(source.source(), "incremental: {field: at}", idsToSink)
	source.hold(`1 "2024-01-05"`, `2 "01/02/2024"`)
	_, f := c.delivers(api.FeedRequest{})
	equal(t, "first", f.Records, api.RecordCounts{Read: 2, Rejected: 1, Delivered: 1})
	_, f = c.delivers(api.FeedRequest{})
	equal(t, "second", f.Records, api.RecordCounts{Read: 2, Filtered: 2})
	source.hold("3 1700000000")
	c.ends(c.submit(), "failed", "format: unix")
}

func TestOnlySuccessMovesTheWatermark(t *testing.T) {
	days := []string{"", "09", "03", "05"}
	source := serveAPI(t, 3, answer(2, 1, 500), func(_ *pagedAPI, w http.ResponseWriter, _ *http.Request, page, _ int) bool {
		fmt.Fprintf(w, `{"data":[{"id":%d,"at":"2024-01-%s"}],"next":%s}`, page, days[page], []string{"", "2", "3", "null"}[page])
		return true
	})
	c := startCluster(t, 1)
	id := c.run(strings.Replace(source.source(), "query: {", `query: {since: "${watermark}", `, 1), "incremental: {field: at}", idsToSink, "limits: {max_attempts: 1}")
	c.ends(id, "failed", "500")
	equal(t, "after the failure", c.watermark(), "")
	c.retry(id, api.FeedRetry{})
	c.ends(id, "succeeded")
	equal(t, "records", c.sink.received(), linesOf(3))
	equal(t, "after the retry", c.watermark(), "2024-01-09")
}

func TestBackfillSetAndReset(t *testing.T) {
	c, source := startCluster(t, 1), serveChanging(t)
	c.apply(source.source(), "incremental: {field: at}", idsToSink)
	source.hold(`1 "2024-01-01"`, `2 "2024-02-01"`, `3 "2024-03-01"`)
	expect := func(req api.FeedRequest, want, watermark string) {
		t.Helper()
		ids, _ := c.delivers(req)
		equal(t, "ids", ids, want)
		equal(t, "watermark", c.watermark(), watermark)
	}
	expect(api.FeedRequest{From: "2024-02-01", To: "2024-03-01"}, "2", "")
	equal(t, "query", source.hold(), "2024-02-01 2024-03-01")
	expect(api.FeedRequest{}, "1 2 3", "2024-03-01")
	expect(api.FeedRequest{From: "2024-02-01"}, "2 3", "2024-03-01")
	must(c.service().SetWatermark(c.ctx(), "p", nil, "2024-01-20"))
	expect(api.FeedRequest{}, "2 3", "2024-03-01")
	must(c.service().ResetWatermark(c.ctx(), "p", nil))
	c.vanishes("marks/p/" + digest("{}") + "/seen/")
	expect(api.FeedRequest{}, "1 2 3", "2024-03-01")

	for want, req := range map[string]api.FeedRequest{"is empty": {From: "2024-02-01", To: "2024-01-01"}, "from: ": {From: "soon"}, "no partition code": {PartitionCode: "x"}} {
		req.Pipeline = "p"
		if _, err := c.service().Submit(c.ctx(), req, ""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q in it", err, want)
		}
	}
}

func TestManyRecordsWithOneStampAreAllRecognised(t *testing.T) {
	const rows = 60_000
	c := startCluster(t, 1)
	c.apply(fromCSV, "incremental: {field: at}", idsToSink)
	c.write("in.csv", "id,at\n"+numbered("%d,2024-01-05T10:00:00Z\n", rows))
	c.delivers(api.FeedRequest{})
	c.write("in.csv", "id,at\n"+numbered("%d,2024-01-05T10:00:00Z\n", rows+1))
	ids, f := c.delivers(api.FeedRequest{})
	equal(t, "ids", ids, fmt.Sprint(rows+1))
	c.vanishes(feedID(f.ID).sightedPrefix())
}

func TestEachVersionOfAFileIsReadOnce(t *testing.T) {
	c := startCluster(t, 1)
	c.apply(`source: {file: {path: "*.csv", min_age: 0s}}`, "schema: {id: int}", "incremental: {by: file}", idsToSink)
	for _, step := range []struct{ name, content, want string }{
		{"b.csv", "id\n1\n", "1"}, {"a.csv", "id\n2\n", "2"}, {"notes.txt", "", ""}, {"b.csv", "id\n1\n3\n", "1 3"},
	} {
		c.write(step.name, step.content)
		ids, _ := c.delivers(api.FeedRequest{})
		equal(t, "after "+step.name, ids, step.want)
	}
	must(c.service().ResetWatermark(c.ctx(), "p", nil))
	ids, _ := c.delivers(api.FeedRequest{})
	equal(t, "after a reset", ids, "2 1 3")
}

func TestDefinitionsThatWouldLoseDataAreRefusedAtTheirLine(t *testing.T) {
	c := startCluster(t, 1)
	const file = "source: {file: {path: in.csv}}\n"
	for text, want := range map[string]string{
		file + "incremental: {field: at}\n" + toFile:                                      "p.yaml:4:25: an incremental feed",
		file + "incremental: {by: file}\ntargets: [{file: {path: '${feed.date}.csv'}}]":   "put ${feed.id} in the path",
		"source: {push: {}}\n" + toFile:                                                   "p.yaml:3:25: each push",
		"source: {http: {url: 'http://127.0.0.1/'}}\nincremental: {field: at}\n" + toSink: "p.yaml:3:15: the http source never uses the watermark",
		file + "incremental: {field: at}\npartition_code: none\n" + toSink:                "p.yaml:4:17: an incremental pipeline cannot lift",
		file + "incremental: {field: at, initial: soon}\n" + toSink:                       "p.yaml:3:35:",
		file + "params: {a: {required: true}}\nschedule: {cron: '@daily'}\n" + toSink:     "the param a is required",
		file + "on_failure: [{file: {path: x.csv}}]\n" + toSink:                           `unknown hook "file"`,
	} {
		if _, err := c.service().PutPipeline(c.ctx(), "", "p.yaml", []byte("name: p\n"+text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngot %v, want %q in it", text, err, want)
		}
	}
}

func TestZonelessStampsWestOfUTCHideNoRecord(t *testing.T) {
	stamp := func(ago time.Duration) string {
		return time.Now().UTC().Add(-7*time.Hour - ago).Format(`"2006-01-02 15:04:05.000000"`)
	}
	t.Run("changed during the read", func(t *testing.T) {
		var mu sync.Mutex
		pages := []string{"", "1 " + stamp(time.Hour), ""}
		source := serveAPI(t, 2, func(_ *pagedAPI, w http.ResponseWriter, _ *http.Request, page, _ int) bool {
			mu.Lock()
			defer mu.Unlock()
			if page == 2 && pages[2] == "" {
				pages[1], pages[2] = "1 "+stamp(time.Microsecond), "2 "+stamp(0)
			}
			fmt.Fprintf(w, `{"data":[%s],"next":%s}`, stamped(pages[page : page+1])[0], []string{"", "2", "null"}[page])
			return true
		})
		c := startCluster(t, 1)
		c.apply(strings.Replace(source.source(), "query: {", `query: {since: "${watermark}", `, 1), "incremental: {field: at, lookback: 0s}", idsToSink)
		for _, want := range []string{"1 2", "1", ""} {
			ids, _ := c.delivers(api.FeedRequest{})
			equal(t, "ids", ids, want)
		}
	})
	t.Run("beside a stamp from the future", func(t *testing.T) {
		c, source := startCluster(t, 1), serveChanging(t)
		c.apply(source.source(), "incremental: {field: at}", idsToSink)
		rows := []string{"1 " + stamp(time.Hour), `2 "2999-01-01 00:00:00"`}
		source.hold(rows...)
		c.delivers(api.FeedRequest{})
		source.hold(append(rows, "3 "+stamp(0))...)
		ids, _ := c.delivers(api.FeedRequest{})
		equal(t, "ids", ids, "3")
	})
}
