package engine

import (
	"errors"
	"testing"

	"github.com/gridnode/gridnode/grid"
	"github.com/gridnode/gridnode/pipeline/record"
)

// Memory has no check here: a short statement may rightly build values of megabytes, within its own limits.
func FuzzPlanner(f *testing.F) {
	for _, seed := range []string{
		"SELECT s, count(*), sum(DISTINCT d) FROM t WHERE k IN (1, 2) AND s LIKE 'a%' GROUP BY 1 HAVING max(d) > 1.5 ORDER BY 2 DESC LIMIT 3 OFFSET 1",
		"SELECT DISTINCT a.*, CASE WHEN b.d IS NULL THEN -a.k ELSE CAST(b.s AS int) END x FROM t a LEFT JOIN t b USING (k) WHERE a.k BETWEEN 1 AND ?",
		"EXPLAIN SELECT round(d / 3, 2), s ->> '$.a', coalesce(s, x'00') || substr(s, 2) FROM t WHERE (k, s) > (1, 'a')",
		"INSERT INTO t (k, d) VALUES (1, 2.5), (?1, NULL) ON CONFLICT (k) DO UPDATE SET d = excluded.d + d; DELETE FROM t WHERE k = 1",
		"UPDATE t SET d = d * 2, s = upper(s) WHERE k = 1 AND NOT s GLOB '*' RETURNING *",
	} {
		f.Add(seed)
	}
	rt := NewRuntime(f.TempDir(), Limits{})
	table := &Table{Name: "t", Key: []int{0}, PartitionBy: []int{0}, Columns: []Column{
		{Name: "k", Kind: record.KindInt}, {Name: "d", Kind: record.KindDecimal}, {Name: "s", Kind: record.KindString},
	}}
	f.Fuzz(func(t *testing.T, sql string) {
		script, err := Parse(sql)
		if err == nil {
			env := &Env{
				Context: t.Context(), Runtime: rt, Partitions: 4, Known: map[int][]byte{},
				Table: func(string) (*Table, error) { return table, nil },
				Run:   func(int, func(*Select) error, func([]record.Value) error) error { return Invalid("no subquery is run") },
			}
			for range script.Args + len(script.Named) {
				env.Args = append(env.Args, record.Int(1))
			}
			if script.Writes() {
				_, err = script.Transaction(env)
			} else if q, failed := script.Select(env, 0); failed == nil {
				q.Steps()
				if len(q.Types()) != len(q.Names) {
					t.Fatalf("%s has the columns %q and the types %q", sql, q.Names, q.Types())
				}
			} else {
				err = failed
			}
		}
		if err != nil && !errors.Is(err, grid.ErrInvalid) {
			t.Fatalf("%s is not answered with a 422: %v", sql, err)
		}
	})
}
