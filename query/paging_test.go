package query_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/query"
	"github.com/gridnode/gridnode/sources/sourcetest"
)

// pagedCluster has a table t of 600 rows of a kilobyte, half of them in one partition.
func pagedCluster(t *testing.T, nodes int) *cluster {
	c := start(t, nodes, query.Config{SourcePage: 100 << 10})
	c.numbers(2)
	c.create("t", "a int, id int, pad string", "a id", "a")
	values := map[int][]string{}
	for id := range 600 {
		a := id % 2 * (id % 20)
		values[a] = append(values[a], fmt.Sprintf("(%d, %d, '%01000d')", a, id, id))
	}
	for _, rows := range values {
		c.run(0, "INSERT INTO t VALUES "+strings.Join(rows, ","))
	}
	return c
}

func TestTheSourcePagesWhatItCanResume(t *testing.T) {
	c := pagedCluster(t, 3)
	for sql, paged := range map[string]bool{
		"SELECT id, pad FROM t":                                      true,
		"SELECT id, pad FROM t WHERE a IN (0, 3) AND id > 7":         true,
		"SELECT t.id, n, u.pad FROM n, t JOIN t u USING (a, id)":     true,
		"SELECT id, pad FROM t ORDER BY id DESC":                     true,
		"SELECT a, printf('%01000d', 1) p FROM t ORDER BY a":         true,
		"SELECT DISTINCT pad FROM t, n":                              true,
		"SELECT pad, count(*) c FROM t, n GROUP BY 1":                true,
		"SELECT id, pad FROM t ORDER BY pad":                         false,
		"SELECT id, pad FROM t ORDER BY id LIMIT 500":                false,
		"SELECT pad, sum(id) s FROM t GROUP BY 1 ORDER BY 2":         false,
		"SELECT DISTINCT pad, (SELECT max(id) FROM t) latest FROM t": false,
	} {
		t.Run(sql, func(t *testing.T) {
			source, want := c.source(strings.ReplaceAll(sql, "'", "''")), c.run(0, sql)
			pages, err := sourcetest.ReadReopening(t.Context(), source, sourcetest.Env(), nil)
			must(t, err)
			got, rows := pages.Records(), want.objects()
			if !strings.Contains(sql, "ORDER BY") {
				got, rows = slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(rows))
			}
			if !slices.Equal(got, rows) || len(pages) > 1 != paged {
				t.Fatalf("%d records in %d pages, for %d rows", len(got), len(pages), len(rows))
			}
			for _, page := range pages {
				if paged && len(page.Records) > 310 {
					t.Errorf("a page has %d records", len(page.Records))
				}
			}
		})
	}
}

func TestSourceSuite(t *testing.T) {
	c := pagedCluster(t, 1)
	for _, sql := range []string{"SELECT id, pad FROM t WHERE a = 0", "SELECT id, pad FROM t ORDER BY id"} {
		sourcetest.Run(t, sourcetest.Case{Source: c.source(sql), Env: sourcetest.Env(), Want: c.run(0, sql).objects(), MinPages: 3})
	}
}

func TestAResumedSourceGivesEachRowOnceThoughTheTableChanged(t *testing.T) {
	c := pagedCluster(t, 1)
	source := c.source("SELECT id, pad FROM t WHERE a = 0")
	pages, err := sourcetest.Read(t.Context(), source, sourcetest.Env(), nil)
	must(t, err)
	c.run(0, "DELETE FROM t WHERE a = 0 AND id < 50")
	c.create("t", "a int, id int, pad string, more int", "a id", "a")
	rest, err := sourcetest.Read(t.Context(), source, sourcetest.Env(), pages[0].Next)
	if must(t, err); len(pages) < 2 || !slices.Equal(rest.Records(), pages[1:].Records()) {
		t.Errorf("%d records follow the first page, want %d", len(rest.Records()), len(pages[1:].Records()))
	}
	must(t, c.on(0).DeleteTable(t.Context(), "t"))
	c.create("t", "a int, id int, pad string", "a id", "a")
	if _, err := sourcetest.Read(t.Context(), source, sourcetest.Env(), pages[0].Next); !pipeline.IsPermanent(err) {
		t.Errorf("another table of the name gives %v", err)
	}
}

func TestASourceNeverReadsWhatItsOwnFeedWrites(t *testing.T) {
	c := pagedCluster(t, 1)
	service := func() *query.Service { return c.on(0) }
	for target, paged := range map[string]bool{"other": true, "T": false} {
		text := "{name: copy, source: {table: {query: 'SELECT a, id + 1000 AS id, pad FROM t'}}, targets: [{table: {name: " + target + "}}]}"
		d, err := pipeline.Parse("copy.yaml", []byte(text), pipeline.NewRegistry(query.Source(service), query.Target(service)))
		must(t, err)
		pages, err := sourcetest.Read(t.Context(), d.Source, sourcetest.Env(), nil)
		if must(t, err); len(pages) > 1 != paged {
			t.Errorf("into %s: %d pages", target, len(pages))
		}
	}
}
