package query

import (
	"context"
	"slices"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/pipeline/record"
	"github.com/gridnode/gridnode/query/engine"
)

// chunkBytes is how much of a result goes through the gate as one block.
const chunkBytes = 64 << 10

type sourceConfig struct {
	Query string `key:"query" required:"true" doc:"A SELECT over grid tables. :name is a parameter of the feed, or :watermark or :until."`
}

// Source declares the table source. service is called only when a feed runs.
func Source(service func() *Service) pipeline.Connector {
	return pipeline.DeclareSource("table", "Reads the result of a query over the grid's tables.", func(c *sourceConfig, at pipeline.At) (pipeline.Source, error) {
		at = at.Key("query")
		script, err := engine.Parse(c.Query)
		switch {
		case err != nil:
			return nil, at.Errorf("in the query at %v", err)
		case script.Writes() || script.Explain:
			return nil, at.Errorf("the query must be a SELECT")
		case script.Args > 0:
			return nil, at.Errorf("the query must name its parameters, as in :region")
		}
		return &source{service, c.Query, script}, nil
	})
}

// source reads its result as one page. No cursor could resume a query on the same
// rows, so a feed that is interrupted runs it again.
type source struct {
	service func() *Service
	sql     string
	script  *engine.Script
}

func (*source) ReadAhead() bool                                           { return true }
func (*source) Fingerprint(context.Context, pipeline.Env) (string, error) { return "", nil }

// UsesWatermark implements pipeline.Follower.
func (s *source) UsesWatermark() bool { return slices.Contains(s.script.Named, ":watermark") }

func (s *source) Open(_ context.Context, env pipeline.Env, _ pipeline.Cursor) (pipeline.Reader, error) {
	r := &result{source: s}
	for _, parameter := range s.script.Named {
		v, known := env.Params[parameter[1:]]
		switch parameter[1:] {
		case "watermark":
			v = env.Watermark
		case "until":
			v = env.Until
		default:
			if !known {
				return nil, pipeline.Permanentf("the query uses %s, which is not among the pipeline's params", parameter)
			}
		}
		r.args = append(r.args, v)
	}
	return r, nil
}

// result is the Output of a source's query.
type result struct {
	*source
	args   []record.Value
	emit   func(pipeline.Chunk) error
	schema *record.Schema
	// data holds the rows after the first sent ones.
	data       []byte
	sent, rows int64
}

func (r *result) Page(ctx context.Context, emit func(pipeline.Chunk) error) (pipeline.Page, error) {
	r.emit = emit
	_, err := r.service().run(ctx, r.script, Request{SQL: r.sql, Args: r.args}, r)
	if err == nil && r.rows > r.sent {
		err = r.flush()
	}
	return pipeline.Page{}, classify(err)
}

func (*result) Close() error { return nil }

func (r *result) Head(head api.QueryHead, _ api.QueryRoute) error {
	for i, name := range head.Columns {
		if slices.Contains(head.Columns[:i], name) {
			return engine.Invalid("the query gives two columns named %s: rename one with AS", name)
		}
	}
	r.schema = record.NewSchema(head.Columns...)
	return nil
}

func (r *result) Row(values []record.Value) error {
	if r.data, r.rows = engine.AppendValues(r.data, values), r.rows+1; len(r.data) < chunkBytes {
		return nil
	}
	return r.flush()
}

func (r *result) flush() error {
	data, row, schema := r.data, r.sent, r.schema
	r.data, r.sent = make([]byte, 0, chunkBytes+chunkBytes/8), r.rows
	return r.emit(pipeline.Chunk{Bytes: len(data), Parse: func(b *record.Block) error {
		d := record.NewDecoder(data)
		for b.Header = true; d.More(); {
			row++
			values := b.Add(schema, row)
			for i := range values {
				if values[i] = d.Next(); values[i].IsNull() {
					values[i] = record.Null()
				}
			}
		}
		return d.Err()
	}})
}
