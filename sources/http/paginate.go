package httpsource

import (
	"errors"
	"slices"

	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/pipeline/record"
)

const (
	byCursor  = "cursor"
	byNextURL = "next_url"
	byLink    = "link"
	byPage    = "page"
	byOffset  = "offset"
	byNone    = "none"
)

type paginate struct {
	By    string               `key:"by" required:"true" enum:"cursor,next_url,link,page,offset,none" doc:"The kind of pagination."`
	From  *locator             `key:"from" doc:"Where the next cursor or URL is: a JSONPath, or headers.NAME."`
	Param string               `key:"param" doc:"The query parameter for the cursor, page or offset. Without it, use ${cursor}."`
	Start int64                `key:"start" min:"0" doc:"The first page (default 1) or offset (default 0)."`
	Total *locator             `key:"total" doc:"Where the number of all records is: a JSONPath, or headers.NAME."`
	While *pipeline.Expression `key:"while" vars:"status,headers,body" doc:"Go on only while this holds for the last reply."`

	// implied is set if the definition has no paginate key.
	implied bool
}

// keysOf are the keys that mean something for each kind.
var keysOf = map[string][]string{
	byCursor:  {"from", "param", "while"},
	byNextURL: {"from", "while"},
	byLink:    {"while"},
	byPage:    {"param", "start", "total", "while"},
	byOffset:  {"param", "start", "total", "while"},
	byNone:    {"while"},
}

// settle checks the keys against each other and fills in defaults.
func (p *paginate) settle(at pipeline.At, usesCursor bool) error {
	var faults []error
	for _, key := range []string{"from", "param", "start", "total"} {
		if at.Has(key) && !slices.Contains(keysOf[p.By], key) {
			faults = append(faults, at.Key(key).Errorf("%s does not go with by: %s", key, p.By))
		}
	}
	if p.From == nil && slices.Contains(keysOf[p.By], "from") {
		faults = append(faults, at.Errorf("by: %s needs from, such as from: $.next", p.By))
	}
	switch unplaced := p.Param == "" && !usesCursor; {
	case p.By == byCursor && unplaced:
		faults = append(faults, at.Errorf("the cursor is never sent: add param, or put ${cursor} in the url, query, headers or body"))
	case p.counts() && unplaced:
		p.Param = p.By
	case usesCursor && !slices.Contains(keysOf[p.By], "param"):
		faults = append(faults, at.Key("by").Errorf("${cursor} has no value with by: %s", p.By))
	}
	if p.By == byPage && !at.Has("start") {
		p.Start = 1
	}
	return errors.Join(faults...)
}

// counts reports whether the source works out the next page by itself.
func (p *paginate) counts() bool { return p.By == byPage || p.By == byOffset }

// followsURLs reports whether each reply gives the whole URL of the next page.
func (p *paginate) followsURLs() bool { return p.By == byNextURL || p.By == byLink }

// number is the page number or offset at a position. An offset counts the records
// that came, not those asked for, since servers cap the size of a page.
func (p *paginate) number(at position) record.Value {
	if p.By == byPage {
		return record.Int(p.Start + at.Pages)
	}
	return record.Int(p.Start + at.Records)
}
