// Package file is the source that reads a file, or the files of a glob in name order.
//
// A page is a slice of those files, cut at a record boundary. It promises that a feed reads one
// version of each file: it waits for a file to be still, and fails if it changes afterwards.
package file

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"

	"github.com/gridnode/gridnode/connect/files"
	"github.com/gridnode/gridnode/formats"
	"github.com/gridnode/gridnode/pipeline"
)

const (
	// chunkBytes is about a thousand typical rows: a full gate stays small, and a block stays in a core's cache.
	chunkBytes = 128 << 10
	// pageBytes spreads the cost of a commit over many chunks, and bounds the work that a crash repeats.
	pageBytes = 4 << 20
	// leastPatience is how long a file may keep changing before the feed gives up on it.
	leastPatience = 10 * time.Second
)

// Connector declares the source.
var Connector = pipeline.DeclareSource("file", "Reads a CSV, TSV, JSON or JSON Lines file, or all that match a glob.", build)

type config struct {
	Path      pipeline.Template `key:"path" required:"true" doc:"A file, or a glob whose files are read in name order."`
	Format    string            `key:"format" enum:"csv,tsv,json,jsonl" doc:"By default, each file's extension says."`
	Records   *formats.Path     `key:"records" doc:"Where the records of a JSON file are, such as $.data."`
	Delimiter string            `key:"delimiter" doc:"The character between cells, or tab. By default, the one that yields the schema's fields or a regular table."`
	Decimal   string            `key:"decimal" doc:"The decimal mark, a point or a comma, for numbers such as 1.200. By default, the one that the column's other cells show."`
	SkipRows  *int              `key:"skip_rows" min:"0" doc:"The number of lines above the header. By default, the header is found."`
	Encoding  string            `key:"encoding" doc:"The file's encoding, such as windows-1252. UTF-8, and UTF-16 with its byte order mark, need none."`
	MinAge    time.Duration     `key:"min_age" default:"500ms" doc:"How long a file must have been still before it is read."`
}

func build(c *config, at pipeline.At) (pipeline.Source, error) {
	s := &source{
		path: c.Path, format: c.Format, minAge: c.MinAge, patience: max(leastPatience, 10*c.MinAge),
		options:    formats.Options{SkipRows: c.SkipRows, Records: c.Records},
		chunkBytes: chunkBytes, pageBytes: pageBytes,
	}
	var problems []error
	check := func(key string, err error) {
		if err != nil {
			problems = append(problems, at.Key(key).Errorf("%v", err))
		}
	}
	check("path", c.checkPath())
	check("delimiter", s.setDelimiter(c.Delimiter))
	check("decimal", s.setDecimal(c.Decimal))
	check("encoding", s.setEncoding(c.Encoding))
	if format, err := formats.Choose(c.Format, c.Path.String()); err == nil {
		for _, key := range []string{"records", "delimiter", "decimal", "skip_rows"} {
			if at.Has(key) && !slices.Contains(format.Keys, key) {
				check(key, fmt.Errorf("%s does not apply to the format %s", key, format.Name))
			}
		}
	}
	return s, errors.Join(problems...)
}

func (c *config) checkPath() error {
	if c.Path.Uses("secrets") {
		return errors.New("a path is shown in violations and errors, so it cannot hold a secret")
	}
	if err := files.CheckPath(c.Path.String()); err != nil {
		return err
	}
	if name, fixed := c.Path.Literal(); fixed && files.Literal(name) == name {
		_, err := formats.Choose(c.Format, name)
		return err
	}
	return nil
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
