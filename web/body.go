package web

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"reflect"
	"sync"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humachi"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/gridnode/gridnode/grid"
)

const (
	// maxBodyBytes bounds every body but a batch's. It holds the largest job.
	maxBodyBytes = grid.MaxPayloadBytes + 1<<20
	// maxTokens is far above what the most params of a feed, or columns of a table, need.
	maxTokens = 100_000
	// maxPooledBytes keeps one huge body from pinning its buffer.
	maxPooledBytes = 1 << 20
	// largeBodyBytes is the size from which a body waits for its turn to be parsed.
	largeBodyBytes = 32 << 10
)

var (
	buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}
	strict  = json.RejectUnknownMembers(true)
	// A reply quotes users' data, which must not be able to make it unwritable.
	lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
)

func encode(w io.Writer, value any) error {
	if err := json.MarshalWrite(w, value, lenient); err != nil {
		return err
	}
	_, err := io.WriteString(w, "\n")
	return err
}

// content, embedded in a handler's input, lets it read the request's body.
type content struct {
	request *http.Request
	writer  http.ResponseWriter
}

// Resolve implements huma.Resolver.
func (c *content) Resolve(ctx huma.Context) []error {
	c.request, c.writer = humachi.Unwrap(ctx)
	return nil
}

// jsonBody describes a body that a handler decodes into a T.
func jsonBody[T any](s *server, required bool) *huma.RequestBody {
	schema := s.api.OpenAPI().Components.Schemas.Schema(reflect.TypeFor[T](), true, "")
	return &huma.RequestBody{Required: required, Content: map[string]*huma.MediaType{"application/json": {Schema: schema}}}
}

// limitedBody is a request's body, whose errors are the caller's problems.
type limitedBody struct {
	io.Reader
	limit int64
}

func (c *content) open(limit int64) (io.Reader, error) {
	if encoding := c.request.Header.Get("Content-Encoding"); encoding != "" && encoding != "identity" {
		return nil, refuse(http.StatusUnsupportedMediaType, "Content-Encoding is %.40q; send the body uncompressed", encoding)
	}
	body := limitedBody{http.MaxBytesReader(c.writer, c.request.Body, limit), limit}
	if c.request.ContentLength > limit {
		return nil, body.tooLarge()
	}
	return body, nil
}

func (b limitedBody) tooLarge() error {
	return refuse(http.StatusRequestEntityTooLarge, "the body is larger than %d MiB, the limit of this call", b.limit>>20)
}

func (b limitedBody) Read(into []byte) (int, error) {
	n, err := b.Reader.Read(into)
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return n, b.tooLarge()
	} else if p, refused := errors.AsType[*problem](err); refused {
		return n, p
	} else if err != nil && !errors.Is(err, io.EOF) {
		return n, refuse(http.StatusBadRequest, "read the body: %v", err)
	}
	return n, err
}

func (c *content) read(into *bytes.Buffer, limit int64) error {
	body, err := c.open(limit)
	if err == nil {
		_, err = into.ReadFrom(body)
	}
	return err
}

// decode parses the body as JSON, whatever its Content-Type, since `curl -d`
// labels everything a form. An empty body leaves the value as it is.
func (c *content) decode(value any, limit int64) error {
	return c.parse(limit, func(text []byte) error { return json.Unmarshal(text, value, strict) })
}

// decodeFew is decode for a value that is dear to build, whose tokens are counted first.
func (c *content) decodeFew(value any) error {
	return c.parse(maxBodyBytes, func(text []byte) error {
		decoder := jsontext.NewDecoder(bytes.NewBuffer(text), lenient)
		for range maxTokens + 1 {
			if _, err := decoder.ReadToken(); err != nil {
				return json.Unmarshal(text, value, strict)
			}
		}
		return invalid("body", "it has more than %d names, values and brackets", maxTokens)
	})
}

func (c *content) parse(limit int64, unmarshal func([]byte) error) error {
	buffer := buffers.Get().(*bytes.Buffer)
	defer func() {
		if buffer.Cap() <= maxPooledBytes {
			buffer.Reset()
			buffers.Put(buffer)
		}
	}()
	if err := c.read(buffer, limit); err != nil || buffer.Len() == 0 {
		return err
	}
	if buffer.Len() > largeBodyBytes {
		decoding <- struct{}{}
		defer func() { <-decoding }()
	}
	if err := unmarshal(bytes.TrimPrefix(buffer.Bytes(), []byte("\ufeff"))); err != nil {
		return explain(err)
	}
	return nil
}
