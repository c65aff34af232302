package expr

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/cockroachdb/apd/v3"
	"github.com/expr-lang/expr/ast"

	"github.com/gridnode/gridnode/pipeline/record"
)

// arguments are passed by value, so that a call allocates nothing. Those not given are absent.
type arguments [3]record.Value

// function converts its arguments to the kinds that it takes, and gives null if any is null.
type function struct {
	least int
	takes []record.Kind
	run   func(*Frame, arguments) record.Value
}

const (
	anything  = record.KindAbsent
	text      = record.KindString
	whole     = record.KindInt
	timestamp = record.KindTimestamp
)

func takes(kinds ...record.Kind) []record.Kind { return kinds }

func (fn function) compile(c *compiler, nodes []ast.Node) eval {
	operands := c.compileAll(nodes)
	return func(f *Frame) record.Value {
		var args arguments
		for i, operand := range operands {
			v := operand(f)
			if kind := fn.takes[i]; kind != anything && kind != v.Kind() {
				v = f.convert(kind, v)
			}
			if v.IsNull() {
				return record.Null()
			}
			args[i] = v
		}
		return fn.run(f, args)
	}
}

var functions = map[string]function{
	"lower":      {1, takes(text), func(f *Frame, a arguments) record.Value { return f.changeCase(a[0].Str(), 'A', unicode.ToLower) }},
	"upper":      {1, takes(text), func(f *Frame, a arguments) record.Value { return f.changeCase(a[0].Str(), 'a', unicode.ToUpper) }},
	"trim":       {1, takes(text, text), trim},
	"trimPrefix": onTwoTexts(strings.TrimPrefix),
	"trimSuffix": onTwoTexts(strings.TrimSuffix),
	"replace":    {3, takes(text, text, text), replace},
	"substring":  {2, takes(text, whole, whole), substring},
	"padLeft":    {3, takes(text, whole, text), padLeft},
	"split":      {2, takes(text, text), split},
	"join":       {2, takes(anything, text), join},
	"len":        {1, takes(anything), length},
	"sha256": {1, takes(text), func(_ *Frame, a arguments) record.Value {
		sum := sha256.Sum256([]byte(a[0].Str()))
		return record.String(hex.EncodeToString(sum[:]))
	}},

	"abs":   {1, takes(anything), abs},
	"round": {1, takes(anything, whole), func(f *Frame, a arguments) record.Value { return f.round(a[0], a[1].Int(), apd.RoundHalfUp) }},
	"floor": {1, takes(anything), func(f *Frame, a arguments) record.Value { return f.round(a[0], 0, apd.RoundFloor) }},
	"ceil":  {1, takes(anything), func(f *Frame, a arguments) record.Value { return f.round(a[0], 0, apd.RoundCeiling) }},
	"min":   extreme(-1),
	"max":   extreme(1),

	"string":  {1, takes(anything), func(_ *Frame, a arguments) record.Value { return record.String(a[0].String()) }},
	"int":     conversion(record.KindInt),
	"decimal": conversion(record.KindDecimal),
	"float":   conversion(record.KindFloat),
	"bool":    conversion(record.KindBool),
	"fromJSON": {1, takes(anything), func(f *Frame, a arguments) record.Value {
		return f.convert(record.KindJSON, record.Text(a[0].String()))
	}},
	"toJSON": {1, takes(anything), func(f *Frame, a arguments) record.Value {
		if !f.afford(2 * len(a[0].Str())) {
			return record.Null()
		}
		return record.String(record.View(a[0].AppendJSON(nil)))
	}},

	"now":         {0, nil, func(f *Frame, _ arguments) record.Value { return record.Timestamp(f.Now) }},
	"today":       {0, nil, func(f *Frame, _ arguments) record.Value { return record.Date(f.Now.UTC()) }},
	"year":        timePart(time.Time.Year),
	"month":       timePart(func(t time.Time) int { return int(t.Month()) }),
	"day":         timePart(time.Time.Day),
	"hour":        timePart(time.Time.Hour),
	"weekday":     timePart(func(t time.Time) int { return (int(t.Weekday())+6)%7 + 1 }),
	"unix":        {1, takes(timestamp), func(f *Frame, a arguments) record.Value { return f.unix(a[0]) }},
	"addDays":     {2, takes(anything, whole), addDays},
	"daysBetween": {2, takes(timestamp, timestamp), daysBetween},
}

func conversion(kind record.Kind) function {
	return function{1, takes(kind), func(_ *Frame, a arguments) record.Value { return a[0] }}
}

func onTwoTexts(fn func(a, b string) string) function {
	return function{2, takes(text, text), func(_ *Frame, a arguments) record.Value { return record.String(fn(a[0].Str(), a[1].Str())) }}
}

func timePart(part func(time.Time) int) function {
	return function{1, takes(timestamp), func(_ *Frame, a arguments) record.Value { return record.Int(int64(part(a[0].Time()))) }}
}

// extreme is min or max, of two or three values or of an array.
func extreme(sign int) function {
	return function{1, takes(anything, anything, anything), func(f *Frame, a arguments) record.Value {
		values := a[:]
		if a[1].IsNull() {
			values = f.items(a[0])
		}
		best := record.Null()
		for _, v := range values {
			if order, _ := f.compare(v, best); order == sign || best.IsNull() {
				best = v
			}
		}
		return best
	}}
}

// changeCase is strings.ToLower or ToUpper into the frame's memory. from is the first letter of the case to change.
func (f *Frame) changeCase(s string, from byte, change func(rune) rune) record.Value {
	start := len(f.text)
	f.text = append(f.text, s...)
	changed := f.text[start:]
	for i, c := range changed {
		if c >= utf8.RuneSelf {
			f.text = append(f.text[:start+i], strings.Map(change, s[i:])...)
			break
		}
		if c-from < 26 {
			changed[i] = c ^ ('a' - 'A')
		}
	}
	return f.keep(start)
}

func (f *Frame) concat(parts ...record.Value) record.Value {
	start := len(f.text)
	for _, part := range parts {
		if !f.afford(len(part.Str())) {
			return record.Null()
		}
		f.text = part.AppendText(f.text)
	}
	return f.keep(start)
}

func trim(_ *Frame, a arguments) record.Value {
	if a[1].IsNull() {
		return record.String(strings.TrimSpace(a[0].Str()))
	}
	return record.String(strings.Trim(a[0].Str(), a[1].Str()))
}

func replace(f *Frame, a arguments) record.Value {
	s, old, replacement := a[0].Str(), a[1].Str(), a[2].Str()
	if !f.afford(len(s) + strings.Count(s, old)*len(replacement)) {
		return record.Null()
	}
	return record.String(strings.ReplaceAll(s, old, replacement))
}

func substring(_ *Frame, a arguments) record.Value {
	letters := []rune(a[0].Str())
	size, start := int64(len(letters)), a[1].Int()
	if start < 0 {
		start += size
	}
	letters = letters[min(max(start, 0), size):]
	if !a[2].IsNull() {
		letters = letters[:min(max(a[2].Int(), 0), int64(len(letters)))]
	}
	return record.String(string(letters))
}

func padLeft(f *Frame, a arguments) record.Value {
	if utf8.RuneCountInString(a[2].Str()) != 1 {
		return f.failf("padLeft pads with one character, not %s", a[2].Excerpt())
	}
	const widest = 4096 // the length may come from the data
	if a[1].Int() > widest {
		return f.failf("padLeft pads to at most %d characters", widest)
	}
	lacking := max(int(max(a[1].Int(), 0))-utf8.RuneCountInString(a[0].Str()), 0)
	return record.String(strings.Repeat(a[2].Str(), lacking) + a[0].Str())
}

func split(f *Frame, a arguments) record.Value {
	const perItem = 32
	if a[0].Str() == "" || !f.afford(len(a[0].Str())+perItem*strings.Count(a[0].Str(), a[1].Str())) {
		return record.Array()
	}
	var items []record.Value
	for part := range strings.SplitSeq(a[0].Str(), a[1].Str()) {
		items = append(items, record.String(part))
	}
	return record.Array(items...)
}

func join(f *Frame, a arguments) record.Value {
	var parts []record.Value
	for i, item := range f.items(a[0]) {
		if i > 0 {
			parts = append(parts, a[1])
		}
		parts = append(parts, item)
	}
	return f.concat(parts...)
}

func length(_ *Frame, a arguments) record.Value {
	n := 0
	switch a[0].Kind() {
	case record.KindJSON:
		for range a[0].Members {
			n++
		}
	case record.KindBytes:
		n = len(a[0].Str())
	default:
		n = utf8.RuneCountInString(a[0].String())
	}
	return record.Int(int64(n))
}

func abs(f *Frame, a arguments) record.Value {
	if order, _ := f.compare(a[0], record.Int(0)); order < 0 {
		return f.calculate(&subtraction, record.Int(0), a[0])
	}
	return f.number(a[0])
}

const secondsPerDay = 24 * 60 * 60

func addDays(f *Frame, a arguments) record.Value {
	moved := f.shift(f.convert(timestamp, a[0]), f.calculate(&multiplication, a[1], record.Int(secondsPerDay)))
	if a[0].Kind() == record.KindDate {
		return f.convert(record.KindDate, moved)
	}
	return moved
}

func daysBetween(_ *Frame, a arguments) record.Value {
	from, to := record.Date(a[0].Time()).Time(), record.Date(a[1].Time()).Time()
	return record.Int((to.Unix() - from.Unix()) / secondsPerDay)
}
