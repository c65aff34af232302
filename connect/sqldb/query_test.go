package sqldb

import (
	"strings"
	"testing"
)

func TestScanKnowsQuotesAndComments(t *testing.T) {
	for _, test := range []struct {
		dialect    *Dialect
		text, want string
	}{
		{Postgres, `x::int, :id::int, '12:30', "a:b", a[1:n], d ? 'k'`, `x::int, $1::int, '12:30', "a:b", a[1:n], d ? 'k'`},
		{Postgres, `E'\':a', '\', :b, $q$ :c ' $q$, $$:d$$`, `E'\':a', '\', $1, $q$ :c ' $q$, $$:d$$`},
		{Postgres, "/* /* :a */ :b */ :c -- it's :d\n=:e", "/* /* :a */ :b */ $1 -- it's :d\n=$2"},
		{Postgres, ":a IS NULL OR x > ${watermark}; -- end", "CAST($1 AS text) IS NULL OR x > $2"},
		{MySQL, "'\\':a', `:b`, @v:=1, 1--:c # :d", "'\\':a', `:b`, @v:=1, 1--? # :d"},
		{SQLite, `[:a], 'it''s :b', :c`, `[:a], 'it''s :b', ?`},
		{SQLServer, `[a]]:b], :c, :c`, `[a]]:b], @p1, @p2`},
		{Postgres, "SELECT\n'open", "the quote or comment that opens on line 2 of the query is never closed"},
	} {
		var got string
		if q, err := test.dialect.Scan(test.text); err != nil {
			got = err.Error()
		} else {
			got = strings.TrimSpace(test.dialect.SQL().AddQuery(q, make([]any, len(q.Params))).String())
		}
		if got != test.want {
			t.Errorf("%s: %s became %s, not %s", test.dialect.Name, test.text, got, test.want)
		}
	}
}
