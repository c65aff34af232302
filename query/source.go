package query

import (
	"context"
	"encoding/json"
	"iter"
	"slices"
	"strings"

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
		return &source{service: service, sql: c.Query, script: script}, nil
	})
}

// source reads a result in pages if another run of the query can go on where one
// stopped, whatever was written meanwhile. Any other result is one page.
type source struct {
	service func() *Service
	sql     string
	script  *engine.Script
	// written are the names of the tables that its pipeline writes.
	written []pipeline.Template
}

// Notice implements pipeline.Wary.
func (s *source) Notice(t pipeline.Target) {
	if table, ok := t.(*target); ok {
		s.written = append(s.written, table.name)
	}
}

func (r *result) isWritten(t *engine.Table) bool {
	return slices.ContainsFunc(r.written, func(template pipeline.Template) bool {
		name, err := template.Text(r.env)
		return err != nil || strings.EqualFold(name, t.Name)
	})
}

func (*source) ReadAhead() bool                                           { return true }
func (*source) Fingerprint(context.Context, pipeline.Env) (string, error) { return "", nil }

// UsesWatermark implements pipeline.Follower.
func (s *source) UsesWatermark() bool { return slices.Contains(s.script.Named, ":watermark") }

func (s *source) Open(ctx context.Context, env pipeline.Env, cursor pipeline.Cursor) (pipeline.Reader, error) {
	r := &result{source: s, env: env}
	if len(cursor) > 0 {
		if err := json.Unmarshal(cursor, &r.at); err != nil {
			return nil, pipeline.Permanentf("decode the cursor of a table source: %v", err)
		}
	}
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
	ctx, r.cancel = context.WithCancel(context.WithoutCancel(ctx))
	r.next, r.stop = iter.Pull2(r.pages(ctx))
	return r, nil
}

// result is the Output of a source's query, which runs as a coroutine of Page.
type result struct {
	*source
	env    pipeline.Env
	args   []record.Value
	schema *record.Schema
	// at counts the rows that have been emitted, and data holds the further ones.
	at        position
	data      []byte
	held      int64
	pageBytes int

	emit    func(pipeline.Chunk) error
	endPage func(pipeline.Page, error) bool
	next    func() (pipeline.Page, error, bool)
	stop    func()
	cancel  context.CancelFunc
}

// pages runs the query.
func (r *result) pages(ctx context.Context) iter.Seq2[pipeline.Page, error] {
	return func(yield func(pipeline.Page, error) bool) {
		r.endPage = yield
		_, err := r.service().run(ctx, r.script, Request{SQL: r.sql, Args: r.args}, r)
		if err == nil {
			err = r.flush()
		}
		if r.endPage != nil {
			yield(pipeline.Page{}, classify(err))
		}
	}
}

func (r *result) Page(ctx context.Context, emit func(pipeline.Chunk) error) (pipeline.Page, error) {
	if err := ctx.Err(); err != nil {
		return pipeline.Page{}, err
	}
	defer context.AfterFunc(ctx, r.cancel)()
	r.emit = emit
	page, err, _ := r.next()
	return page, err
}

func (r *result) Close() error {
	r.cancel()
	r.stop()
	return nil
}

// endFullPage may be called only where the query can go on from r.at. It returns when the next page is wanted.
func (r *result) endFullPage() error {
	if r.pageBytes < r.service().cfg.SourcePage {
		return nil
	}
	if err := r.flush(); err != nil {
		return err
	}
	cursor, err := json.Marshal(r.at)
	if r.pageBytes = 0; err == nil && !r.endPage(pipeline.Page{Next: cursor, More: true}, nil) {
		r.endPage, err = nil, context.Canceled
	}
	return err
}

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
	before := len(r.data)
	r.data, r.held = engine.AppendValues(r.data, values), r.held+1
	if r.pageBytes += len(r.data) - before; len(r.data) < chunkBytes {
		return nil
	}
	return r.flush()
}

func (r *result) flush() error {
	if r.held == 0 {
		return nil
	}
	data, row, schema := r.data, r.at.Rows, r.schema
	r.data, r.at.Rows, r.held = make([]byte, 0, chunkBytes+chunkBytes/8), row+r.held, 0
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
