package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/gridnode/gridnode/api"
)

// maxRouteBytes bounds the text of the queries whose routes are remembered.
const maxRouteBytes = 4 << 20

// Query runs SQL, and returns its rows as they come; close them. A text that has
// once touched a single partition goes straight to the owner from then on, so
// bind its values as arguments. Writes are applied once, however often they are sent.
func (c *Client) Query(ctx context.Context, q api.QueryRequest) (*Rows, error) {
	m, err := request{http.MethodPost, "/v1/query", &q, keyOr("")}.encode()
	if err != nil {
		return nil, err
	}
	m.accept = api.MediaRows
	var rows *Rows
	err = c.send(ctx, route{code: c.queryRoutes.code(q)}, m, func(resp *http.Response) error {
		c.queryRoutes.learn(q.SQL, resp.Header.Get(api.RouteHeader))
		rows = &Rows{body: resp.Body, decoder: jsontext.NewDecoder(resp.Body, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))}
		if err := jsonv2.UnmarshalDecode(rows.decoder, &rows.QueryHead); err != nil {
			rows.Close()
			return fmt.Errorf("read the columns of the result: %w", err)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return rows, nil
}

// Rows is the result of a query. Only one row is in memory at a time.
type Rows struct {
	api.QueryHead
	body    io.ReadCloser
	decoder *jsontext.Decoder
	row     []json.RawMessage
	end     api.QueryEnd
	err     error
}

// Next moves to the next row. Once it returns false, check Err.
func (r *Rows) Next() bool {
	if r.decoder == nil {
		return false
	}
	var err error
	if r.decoder.PeekKind() == '[' {
		if err = r.readRow(); err == nil {
			return true
		}
	} else if err = jsonv2.UnmarshalDecode(r.decoder, &r.end); err == nil {
		// Reading to the end lets the connection be used again.
		_, _ = r.decoder.ReadToken()
	}
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	if err != nil {
		r.err = fmt.Errorf("the result was cut short: %w", err)
	} else if r.end.Error != nil {
		r.err = r.end.Error
	}
	r.Close()
	return false
}

func (r *Rows) readRow() error {
	if r.row == nil {
		r.row = make([]json.RawMessage, len(r.Columns))
	}
	if _, err := r.decoder.ReadToken(); err != nil {
		return err
	}
	for i := range r.row {
		value, err := r.decoder.ReadValue()
		if err != nil {
			return err
		}
		r.row[i] = append(r.row[i][:0], value...)
	}
	if end, err := r.decoder.ReadToken(); err != nil || end.Kind() == ']' {
		return err
	}
	return errors.New("a row has more values than there are columns")
}

// Row returns a JSON value for each column. The next call of Next overwrites them.
func (r *Rows) Row() []json.RawMessage { return r.row }

// Err returns what ended the rows early, if anything did.
func (r *Rows) Err() error { return r.err }

// End returns the query's counts, once Next has returned false.
func (r *Rows) End() api.QueryEnd { return r.end }

// Close stops the query, if it still runs.
func (r *Rows) Close() {
	r.decoder = nil
	_ = r.body.Close() // Nothing was written to it.
}

// routeCache remembers how the text of a query leads to a partition.
type routeCache struct {
	mu     sync.RWMutex
	byText map[string]api.QueryRoute
	bytes  int
}

// code returns the partition code that a query's arguments make, or "".
func (rc *routeCache) code(q api.QueryRequest) string {
	rc.mu.RLock()
	parts := rc.byText[q.SQL]
	rc.mu.RUnlock()
	texts := make([]string, len(parts))
	for i, part := range parts {
		texts[i] = part.Text
		if part.Arg > 0 && part.Arg <= len(q.Args) {
			if arg := q.Args[part.Arg-1]; json.Unmarshal(arg, &texts[i]) != nil {
				texts[i] = string(arg)
			}
		}
	}
	return strings.Join(texts, "\x00")
}

func (rc *routeCache) learn(sql, header string) {
	var parts api.QueryRoute
	if header == "" || json.Unmarshal([]byte(header), &parts) != nil {
		return
	}
	rc.mu.Lock()
	defer rc.mu.Unlock()
	if rc.byText == nil || rc.bytes > maxRouteBytes {
		rc.byText, rc.bytes = map[string]api.QueryRoute{}, 0
	}
	if _, known := rc.byText[sql]; !known {
		rc.bytes += len(sql) + len(header)
	}
	rc.byText[sql] = parts
}
