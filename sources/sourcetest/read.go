// Package sourcetest holds the suite that every source passes, and the means to
// read a source in a test as a feed would.
package sourcetest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/pipeline/record"
)

// maxPages ends the reading of a source that never would.
const maxPages = 100_000

// Page is what one page held.
type Page struct {
	pipeline.Page
	// Records are JSON, and Rows are their positions.
	Records   []string
	Rows      []int64
	Malformed []record.Malformed
}

// Pages are consecutive pages.
type Pages []Page

// Records are those of all the pages.
func (ps Pages) Records() []string {
	var records []string
	for _, page := range ps {
		records = append(records, page.Records...)
	}
	return records
}

// Env returns an environment that permits every request and has no secrets.
func Env() pipeline.Env {
	return pipeline.Env{
		Pipeline: "test",
		FeedID:   "feed-1",
		Started:  time.Now(),
		Secret:   func(name string) (string, error) { return "", fmt.Errorf("the secret %s is not set", name) },
		Permit:   func(context.Context) error { return nil },
		Logger:   slog.New(slog.DiscardHandler),
	}
}

// Define parses a pipeline around the YAML of its source key, such as
// `http: {url: ...}`. More holds further top-level keys.
func Define(connector pipeline.Connector, source string, more ...string) (*pipeline.Definition, error) {
	nowhere := pipeline.DeclareTarget("nowhere", "", func(*struct{}, pipeline.At) (pipeline.Target, error) {
		return struct{ pipeline.Target }{}, nil
	})
	text := "name: test\ntargets: [{nowhere: {}}]\nsource:\n  " + strings.ReplaceAll(source, "\n", "\n  ") + "\n" + strings.Join(more, "\n")
	return pipeline.Parse("test.yaml", []byte(text), pipeline.NewRegistry(connector, nowhere))
}

// Source is the source of a definition that must be valid.
func Source(t testing.TB, connector pipeline.Connector, source string) pipeline.Source {
	t.Helper()
	definition, err := Define(connector, source)
	if err != nil {
		t.Fatal(err)
	}
	return definition.Source
}

// Read reads from the cursor to the end. With an error it returns the pages before it.
func Read(ctx context.Context, source pipeline.Source, env pipeline.Env, cursor pipeline.Cursor) (pages Pages, err error) {
	reader, err := source.Open(ctx, env, cursor)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, reader.Close()) }()
	for range maxPages {
		page, err := ReadPage(ctx, reader)
		if err != nil {
			return pages, err
		}
		if pages = append(pages, page); !page.More {
			return pages, nil
		}
	}
	return pages, fmt.Errorf("the source has not ended after %d pages", maxPages)
}

// ReadReopening is Read with a new reader for each page, as if the feed moved each time.
func ReadReopening(ctx context.Context, source pipeline.Source, env pipeline.Env, cursor pipeline.Cursor) (Pages, error) {
	var pages Pages
	for range maxPages {
		reader, err := source.Open(ctx, env, cursor)
		if err != nil {
			return pages, err
		}
		page, err := ReadPage(ctx, reader)
		if err = errors.Join(err, reader.Close()); err != nil {
			return pages, err
		}
		if pages = append(pages, page); !page.More {
			return pages, nil
		}
		cursor = page.Next
	}
	return pages, fmt.Errorf("the source has not ended after %d pages", maxPages)
}

// ReadPage reads one page and parses its chunks.
func ReadPage(ctx context.Context, reader pipeline.Reader) (Page, error) {
	var page Page
	end, err := reader.Page(ctx, page.add)
	page.Page = end
	return page, err
}

func (p *Page) add(chunk pipeline.Chunk) error {
	defer release(chunk)
	var block record.Block
	if err := chunk.Parse(&block); err != nil {
		return err
	}
	for _, r := range block.Records {
		p.Records = append(p.Records, string(r.AppendJSON(nil)))
		p.Rows = append(p.Rows, r.Row)
	}
	for _, bad := range block.Malformed {
		bad.Original = append([]byte(nil), bad.Original...)
		p.Malformed = append(p.Malformed, bad)
	}
	return nil
}

func release(chunk pipeline.Chunk) {
	if chunk.Release != nil {
		chunk.Release()
	}
}
