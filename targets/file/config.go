// Package file is the target that writes a feed's records to one file.
//
// It promises that the file appears whole or not at all, with no record twice, after a crash at any
// point, and that a former owner who wakes from a pause can neither change nor replace it.
package file

import (
	"github.com/gridnode/gridnode/connect/files"
	"github.com/gridnode/gridnode/formats"
	"github.com/gridnode/gridnode/pipeline"
)

// Connector declares the target.
var Connector = pipeline.DeclareTarget("file", "Writes a JSON Lines, CSV, TSV or JSON file, which appears when the feed has succeeded.", build)

type config struct {
	Path   pipeline.Template `key:"path" required:"true" doc:"The file to write. Its folders are created, and a file that is there is replaced."`
	Format string            `key:"format" enum:"csv,tsv,json,jsonl" doc:"By default, the extension says."`
}

func build(c *config, at pipeline.At) (pipeline.Target, error) {
	if c.Path.Uses("secrets") {
		return nil, at.Key("path").Errorf("a path is shown in errors, so it cannot hold a secret")
	}
	if err := files.CheckPath(c.Path.String()); err != nil {
		return nil, at.Key("path").Errorf("%v", err)
	}
	format, err := formats.Choose(c.Format, c.Path.String())
	if err != nil {
		return nil, at.Key("path").Errorf("%v", err)
	}
	return &target{Writer: format.Writer, format: format, path: c.Path, place: at.Errorf("").Error()}, nil
}
