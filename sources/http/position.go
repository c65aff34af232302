package httpsource

import (
	"net/url"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/gridnode/gridnode/connect/httpclient"
	"github.com/gridnode/gridnode/formats"
	"github.com/gridnode/gridnode/pipeline"
)

var errDamagedPosition = pipeline.Permanentf("the stored position does not fit this source; start a new feed")

// position is where the next page begins. It is the source's pipeline.Cursor.
type position struct {
	// Pages and Records count what came before.
	Pages   int64 `json:"pages"`
	Records int64 `json:"records"`
	// Next is the cursor as JSON, or the URL. It is empty for a first or a counted page.
	Next masked `json:"next,omitzero"`
	// Content is the hash of the last page's records, where pages are counted.
	Content uint64 `json:"content,omitzero"`
	Trail   trail  `json:"trail,omitzero"`
	// Signs settles "1.200" on a page that shows no decimal mark of its own.
	Signs formats.DecimalSigns `json:"signs,omitzero"`
}

func decodePosition(cursor pipeline.Cursor) (at position, err error) {
	if len(cursor) > 0 && json.Unmarshal(cursor, &at) != nil {
		return at, errDamagedPosition
	}
	return at, nil
}

func (at position) encode() (pipeline.Cursor, error) { return json.Marshal(at) }

// masked is text with references in place of secrets. APIs echo the caller's key
// in their next URLs, and positions are stored. A reference is a number between
// two NULs, which neither JSON nor a URL can hold.
type masked string

const maskMark = "\x00"

var encodings = [...]func(string) string{func(s string) string { return s }, url.PathEscape, url.QueryEscape}

func mask(text string, secrets httpclient.Secrets) masked {
	var out strings.Builder
	done := 0
	for _, match := range secrets.Find(text) {
		encoding := encodingOf(text[match.Start:match.End], secrets[match.Index])
		if match.Start < done || encoding < 0 {
			continue
		}
		out.WriteString(text[done:match.Start] + maskMark + strconv.Itoa(match.Index*len(encodings)+encoding) + maskMark)
		done = match.End
	}
	return masked(out.String() + text[done:])
}

// encodingOf is the encoding that gives the spelling of a secret, or one that a
// server reads alike, or -1.
func encodingOf(spelling, secret string) int {
	for i, encode := range encodings {
		if encode(secret) == spelling {
			return i
		}
	}
	if plain, err := url.QueryUnescape(spelling); err == nil && plain == secret {
		return len(encodings) - 1
	}
	return -1
}

func (m masked) reveal(secrets httpclient.Secrets) (string, error) {
	pieces := strings.Split(string(m), maskMark)
	for i := 1; i < len(pieces); i += 2 {
		reference, err := strconv.Atoi(pieces[i])
		if err != nil || reference < 0 || reference/len(encodings) >= len(secrets) {
			return "", errDamagedPosition
		}
		pieces[i] = encodings[reference%len(encodings)](secrets[reference/len(encodings)])
	}
	return strings.Join(pieces, ""), nil
}
