package sqldb

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// Query is a user's SQL, cut at its parameters.
type Query struct {
	pieces []string // one more than Params
	Params []Param
}

// Param is a `:name` or `${name}` outside quotes and comments.
type Param struct {
	Name   string
	Braced bool
	// Tested says that IS NULL or IS NOT NULL follows, and Defaulted that it is the first argument of COALESCE or its like.
	Tested, Defaulted bool
}

var (
	colonParam  = regexp.MustCompile(`^:([A-Za-z_]\w*)`)
	bracedParam = regexp.MustCompile(`^\$\{\s*([^}\s]*)\s*\}`)
	dollarQuote = regexp.MustCompile(`^\$(?:[A-Za-z_]\w*)?\$`)
	nullTest    = regexp.MustCompile(`(?i)^(?:::\w+|\s+as\s+\w+\s*\))?\s+is\s+(?:not\s+)?null\b`)
	defaulting  = regexp.MustCompile(`(?i)\b(?:coalesce|ifnull|isnull)\s*\(\s*(?:cast\s*\(\s*)?$`)
)

// Scan finds the parameters of one statement.
func (d *Dialect) Scan(text string) (*Query, error) {
	q := &Query{}
	start, end := 0, len(text)
	for i := 0; i < len(text); {
		size, comment, err := d.inert(text, i)
		rest := text[i:]
		switch {
		case err != nil:
			return nil, err
		case comment || strings.IndexByte(" \t\r\n", rest[0]) >= 0:
		case rest[0] == ';':
			end = min(end, i)
		case end < i:
			return nil, errors.New("a query is one statement, but this goes on after a semicolon")
		case size > 0 && strings.Contains(rest[:size], "${"):
			return nil, fmt.Errorf("a value is bound, not pasted, so it cannot stand inside quotes as in %s; write :name without them", rest[:size])
		case size > 0:
		case strings.HasPrefix(rest, "::"):
			size = 2
		case rest[0] == '$' || rest[0] == ':' && (i == 0 || !isWord(text[i-1]) && text[i-1] != ']'):
			pattern := colonParam
			if rest[0] == '$' {
				pattern = bracedParam
			}
			if match := pattern.FindStringSubmatch(rest); match != nil {
				size = len(match[0])
				q.Params = append(q.Params, Param{match[1], rest[0] == '$', nullTest.MatchString(rest[size:]), defaulting.MatchString(text[start:i])})
				q.pieces, start = append(q.pieces, text[start:i]), i+size
			}
		}
		i += max(size, 1)
	}
	q.pieces = append(q.pieces, text[start:end])
	return q, nil
}

func isWord(c byte) bool {
	return c == '_' || c >= 0x80 || c-'0' <= 9 || c|0x20-'a' <= 'z'-'a'
}

// inert measures the quoted text or the comment that starts at i, if one does.
func (d *Dialect) inert(text string, i int) (size int, comment bool, err error) {
	rest := text[i:]
	afterWord := i > 0 && isWord(text[i-1])
	switch c := rest[0]; {
	case strings.HasPrefix(rest, "--") && (d != MySQL || len(rest) == 2 || rest[2] <= ' '), c == '#' && d == MySQL:
		line, _, _ := strings.Cut(rest, "\n")
		return len(line), true, nil
	case strings.HasPrefix(rest, "/*"):
		size, comment = commentSize(rest, d == Postgres || d == SQLServer), true
	case c == '\'' || c == '"':
		escaped := c == '\'' && afterWord && text[i-1]|0x20 == 'e' && (i == 1 || !isWord(text[i-2]))
		size = quotedSize(rest, c, d == MySQL || d == Postgres && escaped)
	case c == '`' && (d == MySQL || d == SQLite):
		size = quotedSize(rest, c, false)
	case c == '[' && (d == SQLServer || d == SQLite):
		size = quotedSize(rest, ']', false)
	case c == '$' && d == Postgres && !afterWord && dollarQuote.MatchString(rest):
		tag := dollarQuote.FindString(rest)
		if inside, _, closed := strings.Cut(rest[len(tag):], tag); closed {
			size = len(inside) + 2*len(tag)
		}
	default:
		return 0, false, nil
	}
	if size == 0 {
		return 0, false, fmt.Errorf("the quote or comment that opens on line %d of the query is never closed", 1+strings.Count(text[:i], "\n"))
	}
	return size, comment, nil
}

func quotedSize(text string, closing byte, backslashes bool) int {
	for i := 1; i < len(text); i++ {
		switch {
		case text[i] == '\\' && backslashes, text[i] == closing && i+1 < len(text) && text[i+1] == closing:
			i++
		case text[i] == closing:
			return i + 1
		}
	}
	return 0
}

func commentSize(text string, nested bool) int {
	for i, depth := 2, 1; i+1 < len(text); i++ {
		switch text[i : i+2] {
		case "*/":
			if i, depth = i+1, depth-1; depth == 0 {
				return i + 1
			}
		case "/*":
			if nested {
				i, depth = i+1, depth+1
			}
		}
	}
	return 0
}

// AddQuery appends a query with a value for each of its Params.
func (s *Statement) AddQuery(q *Query, values []any) *Statement {
	for i, param := range q.Params {
		s.Add(q.pieces[i])
		// PostgreSQL cannot tell the type of a value that is only tested for null.
		if next := q.pieces[i+1]; param.Tested && s.Dialect == Postgres && !strings.HasPrefix(next, "::") {
			s.Add("CAST(").Bind(values[i]).Add(" AS text)")
		} else {
			s.Bind(values[i])
		}
	}
	return s.Add(q.pieces[len(q.Params)], "\n") // the last line may be a comment
}
