package query_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
)

// shape is a generated table. Column names say their type: i int, f float, d decimal, s string.
type shape struct {
	name, columns, key, partitionBy string
	rows                            int
}

var shapes = []shape{
	{"orders", "ik i1 i2 f1 d1 s1 s2", "ik i1", "ik", 120},
	{"customers", "ik i1 s1 d1", "ik", "", 14},
	{"few", "s1 i1 f1", "s1", "", 3},
	{"events", "ik i1 s1", "", "ik", 25},
	{"heap", "i1 s1 d1", "", "", 25},
	{"empty", "ik i1 s1", "ik", "", 0},
	{"regions", "s1 i1 f1", "s1", "global", 7},
	{"sizes", "i1 s2", "", "global", 6},
}

// generator writes SQL that has one right answer. Its fractions are quarters,
// which floats hold exactly, so that SQLite agrees with decimals.
type generator struct {
	*rand.Rand
	// columns are those in scope.
	columns []string
	// distributable is set if the last FROM is sure to be of a kind that must be answered.
	distributable bool
}

func (g *generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }
func (g *generator) chance(percent int) bool       { return g.IntN(100) < percent }

func (g *generator) literal(kind byte) string {
	switch kind {
	case 'i':
		return strconv.Itoa(g.IntN(16) - 3)
	case 's':
		return "'" + g.pick("", "a", "A", "ab", "b", "é", "it''s", "1", "10", "2", " 3", "2.5", "-1", "7x") + "'"
	}
	return strconv.FormatFloat(float64(g.IntN(40)-12)/4, 'f', 2, 64)
}

func kindOf(column string) byte { return column[strings.IndexByte(column, '.')+1] }

func (g *generator) column(kinds string) string {
	for range 20 {
		if c := g.pick(g.columns...); strings.IndexByte(kinds, kindOf(c)) >= 0 {
			return c
		}
	}
	return g.literal(kinds[0])
}

// fill replaces each of the marks $i (a whole number), $n (any number), $s (text), $b (a condition) and $a (any).
func (g *generator) fill(depth int, forms ...string) string {
	parts := strings.Split(g.pick(forms...), "$")
	for i, part := range parts[1:] {
		parts[i+1] = g.expr(part[0], depth-1) + part[1:]
	}
	return strings.Join(parts, "")
}

func (g *generator) expr(kind byte, depth int) string {
	if kind == 'a' {
		kind = "inns"[g.IntN(4)]
	}
	if kinds := map[byte]string{'i': "i", 'n': "dfi", 's': "s"}[kind]; kind != 'b' && (depth <= 0 || g.chance(45)) {
		switch {
		case g.chance(3):
			return "NULL"
		case g.chance(25):
			return "(" + g.literal(kinds[g.IntN(len(kinds))]) + ")"
		}
		return g.column(kinds)
	}
	switch kind {
	case 'i':
		return g.fill(depth, "($i + $i)", "($i - $i)", "($i * $i)", "($i / $i)", "($i % $i)", "(- $i)", "abs($i)", "length($s)", "coalesce($i, $i)",
			"nullif($i, $i)", "($b)", "CAST($a AS INTEGER)", "CASE WHEN $b THEN $i ELSE $i END", "CASE $a WHEN $a THEN $i END", "($i & $i)", "instr($s, $s)")
	case 'n':
		return g.fill(depth, "($n + $n)", "($n - $n)", "($n * $n)", "($n / 2.0)", "abs($n)", "round($n)", "ifnull($n, $n)", "min($n, $n)", "max($n, $n, $n)",
			"iif($b, $n, $n)", "($s + $n)", "CAST($a AS REAL)", "floor($n)", "ceil($n)", "($n % $i)", "(+ $n)")
	case 's':
		return g.fill(depth, "($s || $s)", "($s || $i)", "lower($s)", "upper($s)", "substr($s, $i)", "trim($s)", "coalesce($s, $s)", "CAST($i AS TEXT)",
			"replace($s, 'a', $s)", "max($s, $s)")
	}
	comparison := g.pick(" = ", " <> ", " < ", " <= ", " > ", " >= ", " IS ", " IS NOT ", " IS DISTINCT FROM ")
	if depth <= 0 || g.chance(35) {
		c := g.pick(g.columns...)
		constant := func() string { return g.literal(g.pick(string(kindOf(c)), string(kindOf(c)), "i", "s")[0]) }
		return g.pick(c+comparison+constant(), constant()+comparison+c, c+" = "+constant(), c+" IN ("+constant()+", "+constant()+", "+constant()+")",
			c+" BETWEEN "+constant()+" AND "+constant(), "("+c+" = "+constant()+" OR "+c+" = "+constant()+")")
	}
	return g.fill(depth, "$n"+comparison+"$n", "$s"+comparison+"$s", "$i"+comparison+"$s", "$s"+comparison+"$i", "($b AND $b)", "($b OR $b)", "(NOT ($b))",
		"$a IS NULL", "$a NOT NULL", "$i IN ($i, $i, $s)", "$s NOT IN ($s, $i)", "$i IN ()", "$n NOT BETWEEN $n AND $n", "$s LIKE 'a%'", "$s NOT GLOB '*1*'",
		"$n IS TRUE", "$a IS NOT FALSE", "$a", "$i IN (SELECT i1 FROM customers WHERE ik > 3)", "$s NOT IN (SELECT ik FROM customers)",
		"$n > (SELECT max(i1) - 6 FROM orders)", "EXISTS (SELECT 1 FROM few WHERE i1 > 4)")
}

func (g *generator) scope(s shape, alias string) {
	for name := range strings.FieldsSeq(s.columns) {
		g.columns = append(g.columns, alias+"."+name)
	}
}

func (g *generator) from() (text string) {
	g.columns, g.distributable = nil, true
	var keys []string // the partition keys of the tables so far
	for i := range 1 + g.IntN(5)/2 {
		s, alias := shapes[max(g.IntN(len(shapes)+2)-2*min(1, 1-i), 0)%len(shapes)], fmt.Sprint("t", i)
		before := g.columns
		earlier, key := keys, alias+"."+cmp.Or(s.partitionBy, s.key)
		if s.partitionBy != "global" {
			keys = append(keys, key)
		}
		if g.scope(s, alias); i == 0 {
			text = s.name + " " + alias
			continue
		}
		on := g.pick(before...) + " = " + g.pick(g.columns[len(before):]...)
		if other := fmt.Sprint("t", g.IntN(i), ".ik"); strings.HasPrefix(s.columns, "ik") && strings.Contains(strings.Join(before, " "), other) && g.chance(90) {
			on = alias + ".ik = " + other
		}
		join := g.pick(" JOIN ", " JOIN ", " LEFT JOIN ")
		if s.partitionBy != "global" && (earlier != nil || join != " JOIN ") {
			g.distributable = g.distributable && slices.ContainsFunc(earlier, func(other string) bool {
				return (on == key+" = "+other || on == other+" = "+key) && kindOf(key) == kindOf(other)
			})
		}
		if g.chance(30) {
			on += " AND " + g.expr('b', 1)
		}
		text += join + s.name + " " + alias + " ON " + on
	}
	return text
}

func (g *generator) aggregate() string {
	call := g.fill(2, "count(*)", "count($a)", "count(DISTINCT $a)", "sum($n)", "sum(DISTINCT $n)", "avg($n)", "avg(DISTINCT $i)", "total($n)", "min($a)", "max($a)", "sum($s)")
	if g.chance(10) {
		call += " FILTER (WHERE " + g.expr('b', 1) + ")"
	}
	return call
}

// query returns a SELECT, and the columns of its result that are certain to be in order.
func (g *generator) query() (sql string, ordered []int) {
	from := " FROM " + g.from()
	for i := range g.IntN(3) {
		from += []string{" WHERE ", " AND "}[i] + g.expr('b', 2)
	}
	var outputs, groups []string
	aggregated := g.chance(45)
	for i := range g.IntN(3) {
		// A bare number would be taken for the place of a column.
		e := g.pick(g.pick(g.columns...), "coalesce("+g.expr('a', 2)+", NULL)")
		outputs, groups = append(outputs, e), append(groups, g.pick(e, fmt.Sprint(i+1), fmt.Sprint("c", i+1)))
	}
	for range 1 + g.IntN(2) {
		if aggregated {
			outputs = append(outputs, g.aggregate()+g.pick("", "", "", " * 2"))
		} else {
			outputs = append(outputs, g.expr('a', 2))
		}
	}
	if aggregated && groups != nil {
		if from += " GROUP BY " + strings.Join(groups, ", "); g.chance(30) {
			from += " HAVING " + g.aggregate() + g.pick(" > ", " <= ") + g.literal('i')
		}
	}
	for i := range outputs {
		outputs[i] += fmt.Sprint(" AS c", i+1)
	}
	distinct := g.pick("", "", "", "DISTINCT ")
	sql = "SELECT " + distinct + strings.Join(outputs, ", ") + from
	if g.chance(35) {
		return sql, nil
	}
	direction := func() string { return g.pick("", " DESC", " DESC NULLS FIRST", " ASC NULLS LAST") }
	var terms []string
	ordered = g.Perm(len(outputs))
	whole := g.chance(60)
	if !whole {
		ordered = ordered[:1] // Ties may come in any order.
	} else if distinct == "" && !aggregated && g.chance(40) {
		terms = append(terms, "coalesce("+g.expr('a', 1)+", NULL)"+direction())
	}
	for _, i := range ordered {
		terms = append(terms, g.pick("", "c")+fmt.Sprint(i+1)+direction())
	}
	if sql += " ORDER BY " + strings.Join(terms, ", "); whole && g.chance(70) {
		sql += fmt.Sprint(" LIMIT ", g.IntN(12)-1, g.pick("", " OFFSET 3"))
	}
	return sql, ordered
}

func (g *generator) insert(s shape) string {
	var values []string
	for name := range strings.FieldsSeq(s.columns) {
		if !strings.Contains(s.key, name) && g.chance(15) {
			values = append(values, "NULL")
		} else {
			values = append(values, g.literal(name[0]))
		}
	}
	return "INSERT OR " + g.pick("REPLACE", "IGNORE") + " INTO " + s.name + " VALUES (" + strings.Join(values, ", ") + ")"
}

// transaction returns statements on one value of the partition key of orders.
func (g *generator) transaction() string {
	g.columns = nil
	g.scope(shapes[0], "orders")
	ik := g.literal('i')
	var statements []string
	for range 1 + g.IntN(3) {
		row, where := "(ik, i1, i2) VALUES ("+ik+", "+g.literal('i')+", "+g.literal('i')+")", " WHERE ik = "+ik+" AND "+g.expr('b', 0)
		statements = append(statements, g.pick("INSERT INTO orders "+row, "INSERT INTO orders "+row+" ON CONFLICT DO NOTHING",
			"INSERT INTO orders "+row+" ON CONFLICT (ik, i1) DO UPDATE SET i2 = i2 + excluded.i2 WHERE excluded.i2 > 0",
			"UPDATE orders SET i2 = i2 + 1, d1 = d1 - 0.25, s1 = s2, s2 = s1"+where, "DELETE FROM orders"+where+" AND i1 > 8",
			"UPDATE orders SET i1 = "+g.literal('i')+" WHERE ik = "+ik+" AND i1 = "+g.literal('i')))
	}
	return strings.Join(statements, "; ")
}
