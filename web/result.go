package web

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/formats"
	"github.com/gridnode/gridnode/pipeline/record"
)

const (
	mediaJSON   = "application/json"
	mediaNDJSON = "application/x-ndjson"
	// resultBuffer is how much of an answer is held back. An error within it still gets its own status.
	resultBuffer = 64 << 10
)

var resultMedia = []string{mediaJSON, api.MediaRows, api.MediaJSONLines, mediaNDJSON, api.MediaCSV}

// result writes the answer to a query as it comes.
type result struct {
	writer http.ResponseWriter
	media  string

	route  api.QueryRoute
	schema *record.Schema
	buffer []byte
	rows   int64
	// sent is set once the status is, and gone once a write has failed.
	sent, gone bool
}

// appendJSON appends one of the API's own values, which always marshal.
func appendJSON(dst []byte, value any) []byte {
	text, _ := json.Marshal(value)
	return append(dst, text...)
}

func (r *result) Head(head api.QueryHead, route api.QueryRoute) error {
	switch r.route = route; r.media {
	case api.MediaRows:
		r.buffer = append(appendJSON(r.buffer, head), '\n')
	case api.MediaCSV:
		var names []record.Value
		for _, name := range head.Columns {
			names = append(names, record.String(name))
		}
		if names != nil {
			r.buffer = formats.AppendCSVRow(r.buffer, names)
		}
	case api.MediaJSONLines, mediaNDJSON:
		names := slices.Clone(head.Columns)
		for i := range names {
			// An object can have a name only once.
			for n := 1; slices.Contains(names[:i], names[i]); n++ {
				names[i] = fmt.Sprint(head.Columns[i], ":", n)
			}
		}
		r.schema = record.NewSchema(names...)
	default:
		r.media, r.buffer = mediaJSON, appendJSON(r.buffer, head)
		r.buffer = append(r.buffer[:len(r.buffer)-1], `,"rows":[`...)
	}
	return nil
}

func (r *result) Row(values []record.Value) error {
	for i := range values {
		if values[i].IsNull() {
			values[i] = record.Null()
		}
	}
	switch {
	case r.media == api.MediaCSV:
		r.buffer = formats.AppendCSVRow(r.buffer, values)
	case r.schema != nil:
		r.buffer = append(record.Record{Schema: r.schema, Values: values}.AppendJSON(r.buffer), '\n')
	default:
		if r.media == mediaJSON && r.rows > 0 {
			r.buffer = append(r.buffer, ',')
		}
		r.buffer = append(r.buffer, '[')
		for _, v := range values {
			r.buffer = append(v.AppendJSON(r.buffer), ',')
		}
		r.buffer = append(r.buffer[:len(r.buffer)-1], ']', '\n')
	}
	if r.rows++; len(r.buffer) < resultBuffer {
		return nil
	}
	return r.flush()
}

func (r *result) flush() error {
	if header := r.writer.Header(); !r.sent {
		r.sent = true
		if header.Set("Content-Type", r.media); r.route != nil {
			header.Set(api.RouteHeader, string(appendJSON(nil, r.route)))
		}
	}
	_, err := r.writer.Write(r.buffer)
	r.buffer, r.gone = r.buffer[:0], err != nil
	return err
}

// finish ends the answer. Once rows have gone out, an error cannot change the
// status: it breaks the connection, so that no caller takes them for the whole.
func (r *result) finish(end api.QueryEnd) {
	switch {
	case r.gone:
		return
	case end.Error != nil && !r.sent:
		(&problem{*end.Error}).write(r.writer)
		return
	case r.media == api.MediaRows:
		r.buffer = append(appendJSON(r.buffer, end), '\n')
	case end.Error != nil:
		panic(http.ErrAbortHandler)
	case r.media == mediaJSON:
		r.buffer = append(append(append(r.buffer, "],"...), appendJSON(nil, end)[1:]...), '\n')
	}
	_ = r.flush() // The caller has gone if this fails.
}
