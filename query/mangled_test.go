package query_test

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/ncruces/go-sqlite3"

	"github.com/gridnode/gridnode/grid"
	"github.com/gridnode/gridnode/query"
)

func TestMangledStatementsAreAnsweredOrRefused(t *testing.T) {
	c, g := start(t, 1, query.Config{}), &generator{Rand: rand.New(rand.NewPCG(*seed, 0))}
	reference, err := sqlite3.Open(":memory:")
	must(t, err)
	defer reference.Close()
	for _, s := range shapes {
		createInBoth(c, reference, s)
		for range min(s.rows, 5) {
			c.run(0, g.insert(s))
		}
	}
	words := strings.Fields(`* t0.* ( ) () , ; - ~ NULL 0 1e999 1_000 0x10 99999999999999999999 x'00' '' "i1" i1 true count(*) count() min() abs()
		round(d1,99) round(1.5,NULL) random() json('[') ->> || % DISTINCT ALL NOT IN IS AS ON USING(ik) CROSS LEFT JOIN nodes jobs DEFAULT VALUES
		(SELECT(1)) CURRENT_DATE CAST(s1 DATE) ESCAPE LIMIT OFFSET HAVING EXPLAIN excluded.i1 RAISE(IGNORE) ?0 main.orders`)
	for range *queries * 3 {
		sql, _ := g.query()
		parts := strings.Fields(g.pick(sql, sql, g.transaction(), g.insert(shapes[g.IntN(len(shapes))])))
		for range 1 + g.IntN(2) {
			at := g.IntN(len(parts))
			parts = slices.Replace(parts, at, at+g.IntN(2), g.pick(g.pick(words...), g.pick(parts...), ""))
		}
		sql = strings.Join(parts, " ")
		if _, err := c.try(0, query.Request{SQL: sql}); err != nil && !errors.Is(err, grid.ErrInvalid) && !errors.Is(err, grid.ErrState) {
			t.Fatalf("seed %d: %s: %v", *seed, sql, err)
		}
	}
}
