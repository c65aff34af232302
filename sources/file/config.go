// Package file is the source that reads a file, or the files of a glob in name order.
//
// A page is a slice of those files, cut at a record boundary. It promises that a feed reads one
// version of each file: it waits for a file to be still, and fails if it changes afterwards.
package file

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"

	"github.com/gridnode/gridnode/connect/files"
	"github.com/gridnode/gridnode/connect/httpclient"
	"github.com/gridnode/gridnode/formats"
	"github.com/gridnode/gridnode/pipeline"
)

const (
	// chunkBytes is some hundreds of typical rows: a full gate stays small, and a block stays in a core's cache.
	chunkBytes = 64 << 10
	// pageBytes spreads the cost of a commit over many chunks, and bounds the work that a crash repeats.
	pageBytes = 4 << 20
	// leastPatience is how long a file may keep changing before the feed gives up on it.
	leastPatience = 10 * time.Second
)

// Connector declares the source. Its connections keep to the client's deny list.
func Connector(client *httpclient.Client) pipeline.Connector {
	return pipeline.DeclareSource("file", "Reads a CSV, TSV, JSON, JSON Lines, XML, xlsx or Parquet file, or all that match a glob.",
		func(c *config, at pipeline.At) (pipeline.Source, error) { return c.build(client, at) })
}

type config struct {
	Path      pipeline.Template `key:"path" required:"true" doc:"A file, or a glob whose files are read in name order: local, https://, s3:// or sftp://."`
	Auth      *files.Auth       `key:"auth" doc:"s3 or sftp, as the path is; for a URL, one of bearer, basic, api_key and oauth2."`
	Format    string            `key:"format" doc:"csv, tsv, json, jsonl, xml, xlsx or parquet; the first five also with .gz or .zst. By default, each file's extension says."`
	Records   *formats.Path     `key:"records" doc:"Where the records are: $.data in JSON, /orders/order in XML."`
	Sheet     string            `key:"sheet" doc:"The name of a workbook's sheet. By default, the one that has the schema's fields, or the only one with cells."`
	Split     partCount         `key:"split" doc:"The number of parts to read at once over the cluster, or auto."`
	Delimiter string            `key:"delimiter" doc:"The character between cells, or tab. By default, the one that yields the schema's fields or a regular table."`
	Decimal   string            `key:"decimal" doc:"The decimal mark, a point or a comma, for numbers such as 1.200. By default, the one that the column's other cells show."`
	SkipRows  *int              `key:"skip_rows" min:"0" doc:"The number of lines above the header. By default, the header is found."`
	Encoding  string            `key:"encoding" doc:"The file's encoding, such as windows-1252. UTF-8, and UTF-16 with its byte order mark, need none."`
	MinAge    time.Duration     `key:"min_age" default:"500ms" doc:"How long a file must have been still before it is read."`
}

func (c *config) build(client *httpclient.Client, at pipeline.At) (pipeline.Source, error) {
	place, placeErr := files.NewPlace(client, c.Path, c.Auth, at)
	s := &source{
		place: place, parts: c.Split, format: c.Format, minAge: c.MinAge, patience: max(leastPatience, 10*c.MinAge),
		options:    formats.Options{SkipRows: c.SkipRows, Records: c.Records, Sheet: c.Sheet},
		chunkBytes: chunkBytes, pageBytes: pageBytes,
	}
	problems := []error{placeErr}
	check := func(key string, err error) {
		if err != nil {
			problems = append(problems, at.Key(key).Errorf("%v", err))
		}
	}
	check("delimiter", s.setDelimiter(c.Delimiter))
	check("decimal", s.setDecimal(c.Decimal))
	check("encoding", s.setEncoding(c.Encoding))
	if placeErr != nil {
		return nil, errors.Join(problems...)
	}
	if place.Kind == files.KindHTTP && s.Splits() {
		check("split", errors.New("a URL is downloaded whole, so it cannot be split"))
	}
	format, err := formats.Choose(c.Format, place.Name())
	if err != nil {
		// The names that a glob or a parameter gives are checked when they are known.
		if _, unknown := formats.Choose(c.Format, "any.csv"); unknown != nil {
			check("format", err)
		} else if !strings.ContainsAny(place.Name(), `*?[\$`) {
			check("path", err)
		}
		return s, errors.Join(problems...)
	}
	for _, key := range []string{"records", "delimiter", "decimal", "skip_rows", "sheet", "encoding"} {
		if at.Has(key) && !slices.Contains(format.Keys, key) {
			check(key, fmt.Errorf("%s does not apply to the format %s", key, format.Name))
		} else if key == "records" && c.Records != nil {
			check(key, c.Records.Check(format.Name))
		}
	}
	return s, errors.Join(problems...)
}

func (s *source) setDelimiter(text string) error {
	switch {
	case text == "":
	case text == "tab" || text == `\t`:
		s.options.Delimiter = '\t'
	case len(text) > 1 || text == `"` || text == "\n" || text == "\r" || text == "\x00":
		return fmt.Errorf("the delimiter must be one ASCII character other than a quote or a line end, not %q", text)
	default:
		s.options.Delimiter = text[0]
	}
	return nil
}

func (s *source) setDecimal(text string) error {
	switch text {
	case "":
	case ".", ",":
		s.options.Decimal = text[0]
	default:
		return fmt.Errorf(`the decimal mark must be "." or ",", not %q`, text)
	}
	return nil
}

func (s *source) setEncoding(name string) error {
	if name == "" {
		return nil
	}
	code, err := htmlindex.Get(name)
	if err != nil {
		return fmt.Errorf("unknown encoding %q; common ones are windows-1252, iso-8859-2, shift_jis, gbk and utf-16le", name)
	}
	// The UTF-8 decoder would hide bad bytes behind U+FFFD.
	if code != unicode.UTF8 {
		s.options.Encoding = code
	}
	return nil
}
