package httpsource

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/gridnode/gridnode/connect/httpcall"
	"github.com/gridnode/gridnode/connect/httpclient"
	"github.com/gridnode/gridnode/pipeline/record"
)

// page is a reply as it is being read.
type page struct {
	*httpcall.Response
	asked   httpclient.Request
	body    *document
	records []record.Value
	// blank is set if the reply stands for an empty page, whatever its body.
	blank bool
	// single is set if the records key names one object.
	single bool
}

// readRecords finds the records. A reply without them is retried: gateways and
// busy servers answer 200 with an error or a sign-in page, and taking that for an
// empty page would end the feed as a success.
func (r *reader) readRecords(p *page) error {
	root, err := p.JSON()
	p.body = newDocument(root)
	if p.blank = p.Skipped || p.Status == http.StatusNoContent; p.blank {
		return nil
	}
	where := r.Records
	if where == nil {
		where = &path{text: "$"}
	}
	if err != nil {
		return p.lacks(where, p.notJSON(err))
	}
	matches, found := p.body.find(where)
	switch {
	case !found:
	case !where.singular():
		p.records = p.body.flatten(matches, !isWildcard(where.steps[len(where.steps)-1]))
		return nil
	case matches[0].IsArray():
		p.records = p.body.flatten(matches, true)
		return nil
	case matches[0].IsObject() && r.Records != nil && r.at.Pages == 0 && (r.Paginate.implied || r.Paginate.By == byNone):
		p.records, p.single = matches, true
		return nil
	}
	came := "the reply is " + p.Excerpt()
	if list := p.body.firstList(); list != "" {
		came += fmt.Sprintf("; if they are in its list, set `records: %s`", p.Secrets().Excerpt([]byte(list)))
	} else if r.Records == nil && root.IsObject() {
		came += "; to read it as one record, set `records: $`"
	}
	return p.lacks(where, came)
}

func (p *page) lacks(where *path, came string) error {
	return p.Unusable(httpclient.Retry, fmt.Sprintf("expected a list of records at %s, but %s", where.text, came))
}

// notJSON says what is wrong with the body. The parser's own message can quote
// any part of it, so it passes through the same filter.
func (p *page) notJSON(err error) string {
	if len(bytes.TrimSpace(p.Body)) == 0 {
		return "the reply is empty"
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok && syntax.ByteOffset > 0 {
		return fmt.Sprintf("the reply is not JSON (%s at byte %d): %s", p.Secrets().Excerpt([]byte(syntax.Err.Error())), syntax.ByteOffset, p.Excerpt())
	}
	return "the reply is not JSON: " + p.Excerpt()
}

// lookUp returns the value at a locator, or absent.
func (p *page) lookUp(l *locator) record.Value {
	if l.header != "" {
		if values := p.Header.Values(l.header); len(values) > 0 {
			return record.String(strings.ToValidUTF8(values[0], "?"))
		}
	} else if matches, found := p.body.find(&l.path); found {
		return matches[0]
	}
	return record.Value{}
}

// count returns the whole number at a locator, or -1.
func (p *page) count(l *locator) int64 {
	if l != nil {
		if n, err := strconv.ParseInt(p.lookUp(l).String(), 10, 64); err == nil {
			return n
		}
	}
	return -1
}
