package feeds

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/grid"
)

const onlyEven = "steps: [{validate: {name: even, rule: id % 2 == 0}}]"

func (c *cluster) violations(id string, limit int) (all []api.Violation) {
	c.t.Helper()
	for after := ""; ; {
		items, next, err := c.service().Violations(c.ctx(), id, after, limit)
		if err != nil {
			c.t.Fatal(err)
		}
		if all, after = append(all, items...), next; next == "" {
			return all
		}
		equal(c.t, "a page's length", len(items), limit)
	}
}

func TestViolationsArePagedInSourceOrder(t *testing.T) {
	t.Parallel()
	c, source := startCluster(t, 1), serveAPI(t, 2*packsPerRead)
	f := c.ends(c.run(source.source(), onlyEven, toFile), "succeeded")
	equal(t, "by rule", fmt.Sprint(f.Violations), fmt.Sprint([]api.RuleCount{{Rule: "even", Count: 3 * packsPerRead}}))
	for _, limit := range []int{7, 3 * packsPerRead, maxPageSize} {
		all := c.violations(f.ID, limit)
		equal(t, "violations", len(all), 3*packsPerRead)
		for i, v := range all {
			equal(t, "record", string(v.Record), fmt.Sprintf(`{"id":%d}`, 2*i+1))
			equal(t, "page", v.Position.Page, int64(2*i/perPage+1))
		}
	}
	_, _, err := c.service().Violations(c.ctx(), f.ID, "nonsense", 0)
	refused(t, err, grid.ErrInvalid, "nonsense")
}

func TestManyViolationsTakeFewKeys(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1)
	c.write("in.csv", csvOf(200_000))
	f := c.ends(c.run(fromCSV, onlyEven, toFile), "succeeded")
	equal(t, "violations", len(c.violations(f.ID, maxPageSize)), 100_000)
	equal(t, "packed", len(c.stored(feedID(f.ID).violationsPrefix(0))) < 1000, true)
}

func TestMaxViolationsCountsFromTheLastRetry(t *testing.T) {
	t.Parallel()
	c, source := startCluster(t, 1), serveAPI(t, 6)
	id := c.run(source.source(), onlyEven, toFile, "limits: {max_violations: 4}")
	equal(t, "pages", c.ends(id, "failed", "5 records were rejected", `"even"`).Pages, 3)
	equal(t, "after a dismissal", len(must(c.service().Dismiss(c.ctx(), id)).Violations), 0)
	c.vanishes(feedID(id).violationsPrefix(0))

	c.retry(id, api.FeedRetry{})
	f := c.ends(id, "succeeded")
	equal(t, "counts", f.Records, api.RecordCounts{Read: 18, Rejected: 9, Delivered: 9})
	equal(t, "violations since the dismissal", len(c.violations(id, 10)), 4)
	equal(t, "their count", f.Violations[0].Count, 4)
	equal(t, "requests", source.requests.Load(), 6)
}

func TestAFeedWithNoGoodRecordPublishesNothing(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1)
	c.apply(fromCSV, "steps: [{validate: {name: negative, rule: id < 0}}]", toFile)
	c.write("in.csv", csvOf(allRejectedFrom-1))
	c.ends(c.submit(), "succeeded")

	c.write("out.jsonl", "yesterday's")
	c.write("in.csv", csvOf(allRejectedFrom))
	id := c.submit()
	c.ends(id, "failed", "all 100 records were rejected", `"negative"`)
	equal(t, "output", c.read("out.jsonl"), "yesterday's")

	c.retry(id, api.FeedRetry{})
	c.ends(id, "failed", "allow_empty")
	equal(t, "output", c.read("out.jsonl"), "yesterday's")

	c.write("out.jsonl", "")
	c.retry(id, api.FeedRetry{})
	c.ends(id, "succeeded")
}

func TestOnlyGoodInputEmptiesAFile(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1)
	const yesterday, none = `{"id":7}`, "steps: [{filter: id < 0}]"
	const loose = "schema: {id: int, name: string}"
	for i, test := range []struct{ file, text, keys, fault string }{
		{"in.csv", csvOf(3), "steps: [{validate: {rule: id < 0}}]", "allow_empty"},
		{"in.csv", "id\n1\nx\ny\n", none, "allow_empty"},
		{"in.csv", "", "", "allow_empty"},
		{"in.csv", "id,name\n", loose, "allow_empty"},
		{"in.jsonl", "", loose, "allow_empty"},
		{"in.json", "[]", "", "allow_empty"},
		{"in.xml", `<error code="403"/>`, loose, "allow_empty"},
		{"in.xml", `<reply><error code="403"/></reply>`, loose, "none of the schema's fields"},
		{"in.json", `{"error": "denied"}`, loose, "none of the schema's fields"},
		{"in.jsonl", `{"error": "denied"}`, loose, "none of the schema's fields"},
		{"in.json", `{"error": "denied", "trace": "` + strings.Repeat("x", 60_000) + `"}`, loose, "none of the schema's fields"},
		{"in.csv", "<html>\n<body>Sign in</body>\n</html>\n", loose, "none of the schema's fields"},
		{"in.csv", csvOf(3), none, ""},
	} {
		c.write("out.jsonl", yesterday)
		c.write(test.file, test.text)
		id := c.run("source: {file: {min_age: 0s, path: "+test.file+"}}", test.keys, toFile)
		if test.fault == "" {
			c.ends(id, "succeeded")
			equal(t, "output of a filtered feed", c.read("out.jsonl"), "")
			continue
		}
		c.ends(id, "failed", test.fault)
		equal(t, fmt.Sprint("output of case ", i), c.read("out.jsonl"), yesterday)
	}
}
