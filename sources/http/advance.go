package httpsource

import (
	"fmt"
	"net/url"

	"github.com/cespare/xxhash/v2"

	"github.com/gridnode/gridnode/connect/httpclient"
	"github.com/gridnode/gridnode/pipeline/record"
)

// maxCursorBytes bounds a cursor or next URL, which is committed with every page.
const maxCursorBytes = 64 << 10

// advance works out the position after a page, and whether there is a page there.
func (r *reader) advance(p *page) (next position, more bool, err error) {
	next = position{Pages: r.at.Pages + 1, Records: r.at.Records + int64(len(p.records))}
	if r.Paginate.By == byNone {
		return next, false, nil
	}
	proceed := record.Bool(true)
	if r.Paginate.While != nil {
		if proceed, err = p.Test(r.env, r.Paginate.While); err != nil {
			return next, false, err
		}
	}
	var pointer record.Value
	if r.Paginate.counts() {
		if next.Content = contentHash(p.records); len(p.records) > 0 && next.Content == r.at.Content {
			return next, false, p.fail("%s %s has the same records as the page before: the API ignores that number or repeats its last page; check paginate, or end it with total or while",
				r.Paginate.By, r.Paginate.number(r.at))
		}
		// A total that the records have passed was no count of them, and is not trusted.
		more = len(p.records) > 0 && p.count(r.Paginate.Total) != next.Records
	} else {
		pointer = r.pointer(p)
		more = !isNothing(pointer)
	}
	switch {
	case !proceed.IsNull() && !proceed.Bool():
		return next, false, nil
	case !more:
		return next, false, r.checkEnd(p, pointer)
	case proceed.IsNull() && r.at.Pages == 0 && !p.blank:
		// Later on, null is how some APIs mark the last page. Here it may be a misspelling.
		return next, false, p.fail("`while: %s` is null on the first page; correct it, or add `?? false` if that means the end", r.Paginate.While)
	case proceed.IsNull():
		return next, false, nil
	case r.Paginate.counts():
		return next, true, nil
	}
	more, err = r.follow(p, pointer, &next)
	return next, more, err
}

func (p *page) fail(format string, args ...any) error {
	return p.Unusable(httpclient.Fail, fmt.Sprintf(format, args...))
}

// pointer is the cursor or URL of the next page, as the reply has it.
func (r *reader) pointer(p *page) record.Value {
	if r.Paginate.By != byLink {
		return p.lookUp(r.Paginate.From)
	}
	if target, ok := nextLink(p.Header.Values("Link")); ok {
		return record.String(target)
	}
	return record.Value{}
}

func isNothing(v record.Value) bool {
	switch v.Kind() {
	case record.KindString:
		return v.Str() == ""
	case record.KindBool:
		return !v.Bool()
	case record.KindJSON:
		return v.Str() == "{}" || v.Str() == "[]"
	}
	return v.IsNull()
}

// checkEnd refuses to end on a page that announces more, if the definition names
// no pagination or one that the API has given no sign of.
func (r *reader) checkEnd(p *page, pointer record.Value) error {
	unproven := (r.at.Pages == 0 || r.Paginate.implied) && pointer.Kind() == record.KindAbsent && !r.Paginate.counts()
	if p.blank || !unproven {
		return nil
	}
	sign, ok := p.announcement()
	if !ok {
		return nil
	}
	missing := "there is no Link header with a next page"
	if r.Paginate.implied {
		missing = "the source has no paginate key"
	} else if r.Paginate.From != nil {
		missing = "there is nothing at " + r.Paginate.From.text
	}
	return p.fail("the reply announces more pages in %s, but %s: set `paginate: %s`, or `paginate: {by: none}` to read one page",
		p.Secrets().Redact(sign.path), missing, p.Secrets().Redact(sign.paginate()))
}

// follow puts the pointer into the next position, unless it leads back.
func (r *reader) follow(p *page, pointer record.Value, next *position) (more bool, err error) {
	current, text := r.at.Next, string(pointer.AppendJSON(nil))
	name := func() string { return "cursor " + p.Show(pointer) }
	if len(text) > maxCursorBytes {
		return false, p.fail("the next cursor or URL is longer than %d KiB", maxCursorBytes>>10)
	}
	next.Trail = r.at.Trail
	if r.Paginate.followsURLs() {
		target, err := p.URL().Parse(pointer.Str())
		if err == nil {
			_, err = httpclient.CheckURL(target.String())
		}
		if err != nil || !pointer.IsString() {
			return false, p.fail("the next URL is %s, which is no http or https URL", p.Show(pointer))
		}
		text = storedURL(target)
		name = func() string { return "URL, " + p.Secrets().URL(target) + " with its query," }
		if r.at.Pages == 0 {
			current = mask(storedURL(p.asked.URL), p.asked.Secrets)
			next.Trail, _ = r.visited.visit(next.Trail, 1, current)
		}
	}
	next.Next = mask(text, p.asked.Secrets)
	if next.Next == current && len(p.records) == 0 {
		return false, nil
	}
	var again bool
	if next.Trail, again = r.visited.visit(next.Trail, next.Pages+1, next.Next); again {
		return false, p.fail("the pages go round in a loop: the next %s was already used", name())
	}
	return true, nil
}

// storedURL is the part of a URL that names a page.
func storedURL(u *url.URL) string {
	return u.Scheme + "://" + u.Host + httpclient.Sendable(u).RequestURI()
}

func contentHash(records []record.Value) uint64 {
	digest := xxhash.New()
	for _, item := range records {
		_, _ = digest.WriteString(item.Str()) // never fails
	}
	return digest.Sum64()
}
